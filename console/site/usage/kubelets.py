"""Reads what nodes use from their kubelets' summary API, through the API server."""

import asyncio
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Annotated
from urllib.parse import quote

import msgspec

from clusters.kube import decoding
from clusters.kube.client import ERRORS, Api, status_code
from clusters.kube.errors import BadAnswer, deadline

#: Each asker costs a connection.
MAX_ASKERS, NODES_PER_ASKER = 8, 25
NODE_SECONDS, CLUSTER_SECONDS = 5, 240
#: One asker's calls begin this far apart, so that a large cluster does not hold up what the watcher shows meanwhile.
SECONDS_APART = 0.3
MAX_BYTES = 4 << 20
Amount = Annotated[float, msgspec.Meta(ge=0, le=2.0**64)]


class _Cpu(msgspec.Struct, rename="camel"):
    usage_nano_cores: Amount


class _Memory(msgspec.Struct, rename="camel"):
    working_set_bytes: Amount


class Use(msgspec.Struct):
    cpu: _Cpu
    memory: _Memory


class _Summary(msgspec.Struct):
    node: Use


async def read(api: Api, nodes: Collection[str]) -> list[Use]:
    """Of those that answer in time."""
    found: list[Use] = []

    async def ask_each(names: Iterator[str]) -> None:
        due = 0.0
        for name in names:
            await asyncio.sleep(due - time.monotonic())
            due = time.monotonic() + SECONDS_APART
            try:
                async with deadline(NODE_SECONDS):
                    found.append(await _read_one(api, name))
            except ERRORS as error:
                if status_code(error) in (401, 403):  # as it will be for every node
                    return

    shared, askers = iter(nodes), min(MAX_ASKERS, 1 + len(nodes) // NODES_PER_ASKER)
    with suppress(TimeoutError):
        await asyncio.wait_for(asyncio.gather(*(ask_each(shared) for _ in range(askers))), CLUSTER_SECONDS)
    return found


async def _read_one(api: Api, name: str) -> Use:
    path = f"api/v1/nodes/{quote(name, safe='')}/proxy/stats/summary?only_cpu_and_memory=true"
    body = bytearray()
    async with api.http.stream("GET", path, headers={"Accept-Encoding": "identity"}) as answer:
        async for chunk in answer.aiter_raw():  # a refusal too, or its connection could not be used again
            body += chunk
            if len(body) > MAX_BYTES:
                raise BadAnswer("The summary is too long.")
    answer.raise_for_status()
    summary: _Summary = decoding.decode(body, _Summary)
    return summary.node
