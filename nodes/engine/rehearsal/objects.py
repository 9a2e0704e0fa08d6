"""Reads every stored object back through the copy's API server, and finds the APIs that it no longer serves."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from typing import Any
from urllib.parse import urlencode

import msgspec
from prometheus_client.parser import text_string_to_metric_families

from nodes.values.rehearsal import Problem

from .workspace import Result

Kubectl = Callable[..., Awaitable[Result]]
PAGE_SIZE = 200
DEFINITIONS = "customresourcedefinitions.apiextensions.k8s.io"
#: The resources whose folder in etcd has another name, and the folders that hold no resource.
RESOURCE_OF_FOLDER = {"controllers": "replicationcontrollers", "ingress": "ingresses"}
INTERNAL_FOLDERS = ("masterleases", "peerserverleases", "ranges", "health")
DEPRECATED_METRIC = "apiserver_requested_deprecated_apis"
DISCOVERY_ATTEMPTS = 3


class Reader:
    def __init__(self, kubectl: Kubectl, version: str) -> None:
        self.kubectl, self.version = kubectl, version
        self.count = 0
        self.problems: list[Problem] = []
        self.notes: list[str] = []

    async def read_all(self, stored: Mapping[str, int]) -> None:
        """`stored` has the number of objects of each resource, as the snapshot's verification counted them."""
        definitions = await self._read(DEFINITIONS, "apiextensions.k8s.io/v1") if DEFINITIONS in stored else []
        custom = dict(map(_stored_version, definitions))
        names = {RESOURCE_OF_FOLDER.get(name, name): count for name, count in stored.items()}
        built_in = [name for name in names if name not in (*INTERNAL_FOLDERS, DEFINITIONS, *custom)]
        served = await self._served([name for name in built_in if "." not in name], custom)
        for name in built_in:
            if name in served:
                await self._read(name, served[name])
            elif "." not in name:
                message = f"Kubernetes {self.version} does not serve {name}, of which the cluster stores {names[name]}."
                self.problems.append(Problem(reason="RemovedAPI", subject=name, message=message))
        for name, api_version in custom.items():
            if name in names and api_version:
                await self._read(name, api_version)

    async def check_requested(self, requested: Iterable[tuple[str, str]]) -> None:
        """`requested` has the API version and the resource of each deprecated API that clients have called."""
        for api_version, resource in sorted(set(requested)):
            if "NotFound" in (await self.kubectl("get", "--raw", f"{_path(resource, api_version)}?limit=1")).errors:
                subject = f"{resource} in {api_version}"
                message = f"A client still asks for {subject}, which Kubernetes {self.version} does not serve."
                remedy = "The cluster's audit log names it, under k8s.io/deprecated."
                self.problems.append(Problem(reason="RemovedAPI", subject=subject, message=f"{message} {remedy}"))

    async def _served(self, wanted: Collection[str], custom: Collection[str]) -> dict[str, str]:
        """Return the API version of each built-in resource. Discovery lags a little behind the server's start."""
        served: dict[str, str] = {}
        for attempt in range(DISCOVERY_ATTEMPTS):
            await asyncio.sleep(attempt)
            listing = await self.kubectl("api-resources", "--verbs=list", "--no-headers")
            for name, *_, api_version, _, _ in map(str.split, listing.output.decode().splitlines()):
                full_name = f"{name}.{api_version.partition('/')[0]}"
                if full_name not in custom:
                    served[full_name] = api_version
                    served.setdefault(name, api_version)
            if set(wanted) <= served.keys():
                break
        return served

    async def _read(self, name: str, api_version: str) -> list[Any]:
        """Only definitions are returned, since the other objects may be many."""
        kept: list[Any] = []
        token = ""
        while True:
            query = urlencode({"limit": PAGE_SIZE, "continue": token})
            result = await self.kubectl("get", "--raw", f"{_path(name.partition('.')[0], api_version)}?{query}")
            if not result.succeeded:
                self._report(name, " ".join(result.errors.split())[:600])
                return kept
            page = msgspec.json.decode(result.output)
            self.count += len(page.get("items") or ())
            kept += page["items"] if name == DEFINITIONS else ()
            if not (token := page["metadata"].get("continue")):
                return kept

    def _report(self, name: str, error: str) -> None:
        if "conversion webhook" in error:
            self.notes.append(f"{name} were not read, since they need their conversion webhook.")
        else:
            message = f"Kubernetes {self.version} cannot read the stored {name}. {error}"
            self.problems.append(Problem(reason="Undecodable", subject=name, message=message))


def deprecated_in(metrics: str) -> list[tuple[str, str]]:
    """Return the API version and the resource of each deprecated API that an API server was asked for."""
    lines = "".join(f"{line}\n" for line in metrics.splitlines() if line.startswith(DEPRECATED_METRIC))
    labels = (sample.labels for family in text_string_to_metric_families(lines) for sample in family.samples)
    return [("/".join(filter(None, (each["group"], each["version"]))), each["resource"]) for each in labels]


def _stored_version(definition: Mapping[str, Any]) -> tuple[str, str]:
    """The version in which objects are stored needs no conversion. It is "" if no version is served."""
    served = [version for version in definition["spec"]["versions"] if version["served"]]
    best = max(served, key=lambda version: bool(version["storage"]), default=None)
    return definition["metadata"]["name"], f"{definition['spec']['group']}/{best['name']}" if best else ""


def _path(resource: str, api_version: str) -> str:
    return f"/{'apis' if '/' in api_version else 'api'}/{api_version}/{resource}"
