"""Calls to the management cluster, for kinds that only its discovery knows."""

import json
from typing import Any
from urllib.parse import quote

import httpx2 as httpx

from clusters.kube.client import FIELD_MANAGER, Api
from console.core.outcomes import Failed, Retry

from . import redaction
from .objects import Object, Ref, entries, text

#: No object has this resourceVersion. So an apply that states it can create, but never change what is there.
ONLY_IF_NEW = "1"


class Management:
    def __init__(self, api: Api, namespace: str, hidden: set[str], discovered: dict[str, Any]) -> None:
        self.http, self.namespace, self.hidden, self._discovered = api.http, namespace, hidden, discovered

    async def get(self, ref: Ref) -> Object | None:
        route = await self._route(ref.group, ref.kind)
        return await self._read(f"{route}/{quote(ref.name, safe='')}") if route else None

    async def find_all(self, group: str, kind: str, *, everywhere: bool = False) -> list[Object]:
        route = await self._route(group, kind, everywhere=everywhere)
        return entries(await self._read(route), "items") if route else []

    async def require_kind(self, obj: Object) -> str:
        """The route of the object's collection, in its own version."""
        group, _, version = obj["apiVersion"].rpartition("/")
        if route := await self._route(group, obj["kind"], version):
            return route
        raise Failed(
            "KindMissing",
            f"The management cluster does not serve {obj['kind']} of {obj['apiVersion']}. "
            "Install its provider, as with clusterctl init.",
        )

    async def apply(self, obj: Object, live: Object | None, *, dry_run: bool = False) -> None:
        """`live` is what was found under its name. If that has been replaced since, nothing is changed."""
        ref, route = Ref.of(obj), await self.require_kind(obj)
        condition = {"uid": live["metadata"]["uid"]} if live else {"resourceVersion": ONLY_IF_NEW}
        metadata = {key: value for key, value in obj["metadata"].items() if key != "namespace"} | condition
        answer = await self.http.patch(
            f"{route}/{ref.name}",
            params={"fieldManager": FIELD_MANAGER, "force": "true", **({"dryRun": "All"} if dry_run else {})},
            headers={"Content-Type": "application/apply-patch+yaml"},
            content=json.dumps({**obj, "metadata": metadata}, ensure_ascii=False).encode(errors="replace"),
        )
        self._check(answer, f"the {ref}", redaction.values_in(obj) - {self.namespace})

    async def delete(self, live: Object) -> None:
        ref, options = Ref.of(live), {"preconditions": {"uid": live["metadata"]["uid"]}}
        answer = await self.http.request("DELETE", f"{await self.require_kind(live)}/{ref.name}", json=options)
        if answer.status_code != 404:
            self._check(answer, f"to delete the {ref}", set())

    async def _route(self, group: str, kind: str, version: str = "", *, everywhere: bool = False) -> str:
        """With no version, the first that has the kind. Providers share groups, each with versions of its own."""
        offered = [version or "v1"]
        if group and not version:
            offered = [text(each, "version") for each in entries(await self._discover(f"apis/{group}"), "versions")]
        for each in offered:
            base = f"apis/{group}/{each}" if group else f"api/{each}"
            for resource in entries(await self._discover(base), "resources"):
                if resource.get("kind") == kind and "/" not in (plural := text(resource, "name")):
                    is_within = resource.get("namespaced") and not everywhere
                    return f"{base}/namespaces/{self.namespace}/{plural}" if is_within else f"{base}/{plural}"
        return ""

    async def _discover(self, route: str) -> Any:
        if route not in self._discovered:
            self._discovered[route] = await self._read(route)
        return self._discovered[route]

    async def _read(self, route: str) -> Any:
        answer = await self.http.get(route)
        if answer.status_code == 404:
            return None
        self._check(answer, f"to show {route}", set())
        return answer.json()

    def _check(self, answer: httpx.Response, what: str, also_hidden: set[str]) -> None:
        if answer.is_success or answer.status_code == 401 or "json" not in answer.headers.get("Content-Type", ""):
            answer.raise_for_status()
            return
        said = text(answer.json(), "message")
        # A value that does not fit the schema comes back as a 500.
        is_final = answer.status_code in (400, 413, 422) or "failed to create typed patch" in said
        words = redaction.redact(said, self.hidden | also_hidden)
        raise (Failed if is_final else Retry)("Refused", f"The management cluster refused {what}: {words}")
