"""Calls from a page to a cluster's API server. Each raises Refused, with a message for the user."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from email.utils import unquote
from typing import Any
from urllib.parse import urlencode

from asgiref.sync import async_to_sync

from clusters.kube.client import ERRORS, explain
from clusters.kube.errors import deadline
from clusters.kubectl import connections
from clusters.kubectl.rights import Acting, Refused
from console.core.net import relaying

from .objects import Object

#: How many objects of each kind one page reads.
MAX_ITEMS = 500
MAX_BYTES = 32 << 20
MAX_CONCURRENT = 8
TIMEOUT_SECONDS = 20
JSON = "application/json"
GROUPS = {
    **dict.fromkeys(("pods", "events", "limitranges"), "api/v1"),
    **dict.fromkeys(("deployments", "statefulsets", "daemonsets", "replicasets"), "apis/apps/v1"),
    **dict.fromkeys(("jobs", "cronjobs"), "apis/batch/v1"),
}


@dataclass(frozen=True)
class Request:
    path: bytes
    method: str = "GET"
    body: object = None
    content_type: str = JSON
    accept: str = JSON


@dataclass(frozen=True)
class Listing:
    items: list[Object]
    is_truncated: bool


def api_path(plural: str, namespace: str = "", *below: str, **query: Any) -> bytes:
    """The caller must have checked that `namespace` and `below` are valid names, since they are not escaped."""
    prefix = f"/{GROUPS[plural]}/namespaces/{namespace}" if namespace else f"/{GROUPS[plural]}"
    parameters = {name: value for name, value in query.items() if value}
    return relaying.request_target(
        "/".join((prefix, plural, *below)).encode(), urlencode(parameters, doseq=True).encode()
    )


def read(acting: Acting, path: bytes) -> bytes:
    return async_to_sync(_call)(acting, Request(path))[0]


def send(acting: Acting, request: Request) -> tuple[Object, list[str]]:
    """Returns the answer, and the API server's warnings."""
    content, warnings = async_to_sync(_call)(acting, request)
    return _decode(content), warnings


def send_all(acting: Acting, requests: Sequence[Request]) -> list[Object | Refused]:
    """Sends several requests concurrently. A refusal takes its answer's place."""

    async def attempt(request: Request, turns: asyncio.Semaphore) -> bytes | Refused:
        try:
            async with turns:
                return (await _call(acting, request))[0]
        except Refused as refused:
            return refused

    async def attempt_all() -> list[bytes | Refused]:
        turns = asyncio.Semaphore(MAX_CONCURRENT)
        try:
            async with deadline(2 * TIMEOUT_SECONDS):
                return await asyncio.gather(*(attempt(request, turns) for request in requests))
        except ERRORS as error:
            raise Refused(502, explain(error, acting.connection)[1]) from error

    # The JSON is decoded in this thread, so that it does not block the event loop that all requests share.
    return [answer if isinstance(answer, Refused) else _decode(answer) for answer in async_to_sync(attempt_all)()]


def list_many(acting: Acting, namespace: str, queries: Mapping[str, Mapping[str, str]]) -> dict[str, Listing]:
    """Lists several kinds concurrently. `queries` and the result are keyed by plural."""
    requests = [Request(api_path(plural, namespace, limit=MAX_ITEMS, **query)) for plural, query in queries.items()]
    listings = {}
    for plural, page in zip(queries, send_all(acting, requests), strict=True):
        if isinstance(page, Refused):
            raise page
        listings[plural] = Listing(page.get("items") or [], bool(page["metadata"].get("continue")))
    return listings


async def _call(acting: Acting, request: Request) -> tuple[bytes, list[str]]:
    headers, body = [(b"accept", request.accept.encode())], None
    if request.body is not None:
        headers.append((b"content-type", request.content_type.encode()))
        body = json.dumps(request.body).encode()
    content = bytearray()
    try:
        async with (
            deadline(TIMEOUT_SECONDS),
            connections.call(acting, request.method, request.path, headers, body) as response,
        ):
            if not response.is_success:
                raise await connections.read_refusal(response)
            async for chunk in response.aiter_raw():
                content += chunk
                if len(content) > MAX_BYTES:
                    raise Refused(502, f"The answer is over {MAX_BYTES >> 20} MiB. Choose a namespace or a label.")
    except ERRORS as error:
        raise Refused(502, explain(error, acting.connection)[1]) from error
    return bytes(content), [unquote(text.split(" ", 2)[-1]) for text in response.headers.get_list("warning")]


def _decode(body: bytes) -> Object:
    try:
        return {"metadata": {}, **json.loads(body)}
    except (TypeError, ValueError, RecursionError):
        raise Refused(502, "The cluster answered, but not as a Kubernetes API server does.") from None
