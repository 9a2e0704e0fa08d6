"""Calls from a page to a cluster's API server. Each raises Refused, with a message for the user."""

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

#: How many objects of each kind one page reads.
MAX_ITEMS = 500
MAX_BYTES = 32 << 20
TIMEOUT_SECONDS = 20
GROUPS = {
    **dict.fromkeys(("pods", "events", "limitranges"), "api/v1"),
    **dict.fromkeys(("deployments", "statefulsets", "daemonsets", "replicasets"), "apis/apps/v1"),
    **dict.fromkeys(("jobs", "cronjobs"), "apis/batch/v1"),
}


@dataclass(frozen=True)
class Listing:
    items: list[dict[str, Any]]
    is_truncated: bool


def api_path(plural: str, namespace: str = "", *below: str, **query: Any) -> bytes:
    """The caller must have checked that `namespace` and `below` are valid names, since they are not escaped."""
    prefix = f"/{GROUPS[plural]}/namespaces/{namespace}" if namespace else f"/{GROUPS[plural]}"
    parameters = {name: value for name, value in query.items() if value}
    return relaying.request_target(
        "/".join((prefix, plural, *below)).encode(), urlencode(parameters, doseq=True).encode()
    )


def read(acting: Acting, path: bytes) -> bytes:
    return async_to_sync(_call)(acting.for_reading(), "GET", path)


def get(acting: Acting, path: bytes) -> dict[str, Any]:
    return _decode(read(acting, path))


def list_many(acting: Acting, namespace: str, queries: Mapping[str, Mapping[str, str]]) -> dict[str, Listing]:
    """Lists several kinds concurrently. `queries` and the result are keyed by plural."""

    async def read_all() -> list[bytes]:
        paths = (api_path(plural, namespace, limit=MAX_ITEMS, **query) for plural, query in queries.items())
        return await asyncio.gather(*(_call(acting.for_reading(), "GET", path) for path in paths))

    # The JSON is decoded in this thread, so that it does not block the event loop that all requests share.
    pages = zip(queries, map(_decode, async_to_sync(read_all)()), strict=True)
    return {plural: Listing(page.get("items") or [], bool(page["metadata"].get("continue"))) for plural, page in pages}


def patch(acting: Acting, path: bytes, change: object) -> None:
    async_to_sync(_call)(acting, "PATCH", path, json.dumps(change).encode())


async def _call(acting: Acting, method: str, path: bytes, body: bytes | None = None) -> bytes:
    headers = [(b"content-type", b"application/merge-patch+json")] if body else []
    content = bytearray()
    try:
        async with deadline(TIMEOUT_SECONDS), connections.call(acting, method, path, headers, body) as response:
            if not response.is_success:
                raise await connections.read_refusal(response)
            async for chunk in response.aiter_raw():
                content += chunk
                if len(content) > MAX_BYTES:
                    raise Refused(502, f"The answer is over {MAX_BYTES >> 20} MiB. Choose a namespace or a label.")
    except ERRORS as error:
        raise Refused(502, explain(error, acting.connection)[1]) from error
    return bytes(content)


def _decode(body: bytes) -> dict[str, Any]:
    try:
        return {"metadata": {}, **json.loads(body)}
    except (TypeError, ValueError):
        raise Refused(502, "The cluster answered, but not as a Kubernetes API server does.") from None
