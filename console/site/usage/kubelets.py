"""Reads what nodes use from their kubelets' summary API, through the API server."""

import asyncio
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Annotated
from urllib.parse import quote

import msgspec

from clusters.kube import decoding
from clusters.kube.client import ERRORS, Api, status_code
from clusters.kube.errors import BadResponse, deadline

MAX_CONNECTIONS = 8
NODES_PER_CONNECTION = 25
NODE_TIMEOUT_SECONDS = 5
CLUSTER_TIMEOUT_SECONDS = 240
#: Requests on one connection start this far apart, so that a large cluster does not delay the watcher's other work.
REQUEST_INTERVAL_SECONDS = 0.3
MAX_BYTES = 4 << 20
Amount = Annotated[float, msgspec.Meta(ge=0, le=2.0**64)]


class _Cpu(msgspec.Struct, rename="camel"):
    usage_nano_cores: Amount


class _Memory(msgspec.Struct, rename="camel"):
    working_set_bytes: Amount


class NodeUsage(msgspec.Struct):
    cpu: _Cpu
    memory: _Memory


class _Summary(msgspec.Struct):
    node: NodeUsage


async def read(api: Api, nodes: Collection[str]) -> list[NodeUsage]:
    """Returns the usage of the nodes that answer in time."""
    usages: list[NodeUsage] = []
    remaining = iter(nodes)

    async def read_remaining() -> None:
        due = 0.0
        for name in remaining:
            await asyncio.sleep(due - time.monotonic())
            due = time.monotonic() + REQUEST_INTERVAL_SECONDS
            try:
                async with deadline(NODE_TIMEOUT_SECONDS):
                    usages.append(await _read_one(api, name))
            except ERRORS as error:
                if status_code(error) in (401, 403):  # every other node would be refused too
                    return

    connections = min(MAX_CONNECTIONS, 1 + len(nodes) // NODES_PER_CONNECTION)
    with suppress(TimeoutError):
        await asyncio.wait_for(asyncio.gather(*(read_remaining() for _ in range(connections))), CLUSTER_TIMEOUT_SECONDS)
    return usages


async def _read_one(api: Api, name: str) -> NodeUsage:
    path = f"api/v1/nodes/{quote(name, safe='')}/proxy/stats/summary?only_cpu_and_memory=true"
    body = bytearray()
    async with api.http.stream("GET", path, headers={"Accept-Encoding": "identity"}) as response:
        async for chunk in response.aiter_raw():  # read an error's body too, so that the connection can be reused
            body += chunk
            if len(body) > MAX_BYTES:
                raise BadResponse("The summary is too long.")
    response.raise_for_status()
    summary: _Summary = decoding.decode(body, _Summary)
    return summary.node
