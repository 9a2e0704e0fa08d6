"""Calls the management cluster. Its kinds depend on the installed providers, so their URLs come from discovery."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2 as httpx

from clusters.kube.client import FIELD_MANAGER, Api, call_api
from clusters.models import Cluster
from console.core.outcomes import Failed, Retry, Wait
from console.core.reconcile.run import Run

from .objects import GROUP, OWNER, Object, Ref, objects_at, redact, text_at, values_in

T = TypeVar("T")

#: No object has this resourceVersion. An apply with it can create an object, but never change one.
ONLY_IF_NEW = "1"


class ManagementApi:
    def __init__(self, api: Api, namespace: str, secrets: set[str], discovery_cache: dict[str, Any]) -> None:
        self.http, self.namespace, self.secrets = api.http, namespace, secrets
        self._discovery_cache = discovery_cache

    async def get(self, ref: Ref) -> Object | None:
        route = await self._route(ref.group, ref.kind)
        return await self._read(f"{route}/{quote(ref.name, safe='')}") if route else None

    async def find_all(self, group: str, kind: str, *, all_namespaces: bool = False) -> list[Object]:
        route = await self._route(group, kind, all_namespaces=all_namespaces)
        return objects_at(await self._read(route), "items") if route else []

    async def require_kind(self, obj: Object) -> str:
        """Return the URL of the object's collection, in the object's API version. Fails if that is not served."""
        group, _, version = obj["apiVersion"].rpartition("/")
        if route := await self._route(group, obj["kind"], version):
            return route
        raise Failed(
            "KindMissing",
            f"The management cluster does not serve {obj['kind']} of {obj['apiVersion']}. "
            "Install its provider, as with clusterctl init.",
        )

    async def apply(self, obj: Object, live: Object | None, *, dry_run: bool = False) -> None:
        """Apply `obj` over `live`, which was read earlier. Nothing changes if that has been replaced since."""
        ref, route = Ref.of(obj), await self.require_kind(obj)
        precondition = {"uid": live["metadata"]["uid"]} if live else {"resourceVersion": ONLY_IF_NEW}
        metadata = {key: value for key, value in obj["metadata"].items() if key != "namespace"} | precondition
        params = {"fieldManager": FIELD_MANAGER, "force": "true"}
        if dry_run:
            params["dryRun"] = "All"
        response = await self.http.patch(
            f"{route}/{ref.name}",
            params=params,
            headers={"Content-Type": "application/apply-patch+yaml"},
            content=json.dumps({**obj, "metadata": metadata}, ensure_ascii=False).encode(errors="replace"),
        )
        self._check(response, f"the {ref}", values_in(obj) - {self.namespace})

    async def delete(self, live: Object) -> None:
        ref, options = Ref.of(live), {"preconditions": {"uid": live["metadata"]["uid"]}}
        response = await self.http.request("DELETE", f"{await self.require_kind(live)}/{ref.name}", json=options)
        if response.status_code != 404:
            self._check(response, f"to delete the {ref}", set())

    async def _route(self, group: str, kind: str, version: str = "", *, all_namespaces: bool = False) -> str:
        """Find a kind's URL. Without a version all are tried, since providers that share a group differ in theirs."""
        candidates = [version or "v1"]
        if group and not version:
            served = objects_at(await self._discover(f"apis/{group}"), "versions")
            candidates = [text_at(entry, "version") for entry in served]
        for candidate in candidates:
            base = f"apis/{group}/{candidate}" if group else f"api/{candidate}"
            for resource in objects_at(await self._discover(base), "resources"):
                plural = text_at(resource, "name")
                if resource.get("kind") == kind and "/" not in plural:
                    is_namespaced = resource.get("namespaced") and not all_namespaces
                    return f"{base}/namespaces/{self.namespace}/{plural}" if is_namespaced else f"{base}/{plural}"
        return ""

    async def _discover(self, route: str) -> Any:
        if route not in self._discovery_cache:
            self._discovery_cache[route] = await self._read(route)
        return self._discovery_cache[route]

    async def _read(self, route: str) -> Any:
        response = await self.http.get(route)
        if response.status_code == 404:
            return None
        self._check(response, f"to show {route}", set())
        return response.json()

    def _check(self, response: httpx.Response, what: str, more_secrets: set[str]) -> None:
        if response.is_success or response.status_code == 401 or "json" not in response.headers.get("Content-Type", ""):
            response.raise_for_status()
            return
        message = text_at(response.json(), "message")
        # A value that does not fit the schema comes back as a 500.
        is_final = response.status_code in (400, 413, 422) or "failed to create typed patch" in message
        outcome = Failed if is_final else Retry
        message = redact(message, self.secrets | more_secrets)
        raise outcome("Refused", f"The management cluster refused {what}: {message}")


@dataclass
class ManagementCluster:
    """The management cluster, as one run of a workload cluster uses it."""

    cluster: Cluster
    run: Run
    #: The value of the label OWNER on the workload cluster's objects.
    owner: str
    namespace: str
    #: The values to remove from the server's messages.
    secrets: set[str]
    discovery_cache: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return str(self.cluster)

    def call(self, work: Callable[[ManagementApi], Awaitable[T]]) -> T:
        if self.cluster.custody:
            raise Retry("NotManaged", f"This console no longer manages the management cluster {self}.")
        connection = self.cluster.connection
        if not connection:
            raise Wait("WaitingForManagementCluster", f"The management cluster {self} is not up yet.")
        shared = (self.namespace, self.secrets, self.discovery_cache)
        try:
            return call_api(self.run, connection, lambda api: work(ManagementApi(api, *shared)))
        except (Retry, Failed) as error:
            if error.__cause__:  # a connection error, which could be mistaken for the workload cluster's
                error.message = f"Management cluster {self}: {error.message}"
            raise

    def get_cluster(self, name: str) -> Object | None:
        """Return the Cluster of this name, whoever owns it."""
        return self.call(lambda api: api.get(Ref(GROUP, "Cluster", name))) if name else None

    def is_ours(self, obj: Object) -> bool:
        return text_at(obj, "metadata", "labels", OWNER) == self.owner

    def redact(self, message: str) -> str:
        return redact(message, self.secrets)
