"""Calls from a page to an API server. Each raises Refused, in words for the user."""

import asyncio
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from asgiref.sync import async_to_sync

from clusters.kube.client import ERRORS, explain
from clusters.kube.errors import deadline
from clusters.kubectl import connections
from clusters.kubectl.rights import Acting, Refused
from console.core.net import relaying

#: Of each kind, for one page.
MAX_READ = 500
MAX_BYTES, SECONDS = 32 << 20, 20
GROUPS = {
    **dict.fromkeys(("pods", "events", "limitranges"), "api/v1"),
    **dict.fromkeys(("deployments", "statefulsets", "daemonsets", "replicasets"), "apis/apps/v1"),
    **dict.fromkeys(("jobs", "cronjobs"), "apis/batch/v1"),
}


@dataclass(frozen=True)
class Listing:
    items: list[dict[str, Any]]
    is_cut_short: bool


def target(plural: str, namespace: str = "", *below: str, **query: Any) -> bytes:
    """The caller has checked that the namespace and what is below it are names."""
    path = "/".join(("", GROUPS[plural], *("namespaces", namespace) * bool(namespace), plural, *below))
    given = {name: value for name, value in query.items() if value}
    return relaying.target(path.encode(), urlencode(given, doseq=True).encode())


def read(acting: Acting, where: bytes) -> bytes:
    return async_to_sync(_call)(acting.for_looking(), "GET", where)


def get(acting: Acting, where: bytes) -> dict[str, Any]:
    return _decoded(read(acting, where))


def lists(acting: Acting, namespace: str, queries: Mapping[str, Mapping[str, str]]) -> dict[str, Listing]:
    """By plural, all at once."""

    async def read_all() -> list[bytes]:
        targets = (target(plural, namespace, limit=MAX_READ, **query) for plural, query in queries.items())
        return await asyncio.gather(*(_call(acting.for_looking(), "GET", each) for each in targets))

    # Decoded here, since the event loop serves everyone.
    found = zip(queries, map(_decoded, async_to_sync(read_all)()), strict=True)
    return {plural: Listing(each.get("items") or [], bool(each["metadata"].get("continue"))) for plural, each in found}


def patch(acting: Acting, where: bytes, change: object) -> None:
    async_to_sync(_call)(acting, "PATCH", where, json.dumps(change).encode())


async def _call(acting: Acting, method: str, where: bytes, body: bytes | None = None) -> bytes:
    headers, content = [(b"content-type", b"application/merge-patch+json")] * bool(body), bytearray()
    try:
        async with deadline(SECONDS), connections.call(acting, method, where, headers, body) as answer:
            if not answer.is_success:
                raise await connections.refusal(answer)
            async for chunk in answer.aiter_raw():
                content += chunk
                if len(content) > MAX_BYTES:
                    raise Refused(502, f"The answer is over {MAX_BYTES >> 20} MiB. Choose a namespace or a label.")
    except ERRORS as error:
        raise Refused(502, explain(error, acting.connection)[1]) from error
    return bytes(content)


def _decoded(body: bytes) -> dict[str, Any]:
    try:
        return {"metadata": {}, **json.loads(body)}
    except (TypeError, ValueError):
        raise Refused(502, "The cluster answered, but not as a Kubernetes API server does.") from None
