"""Lists the namespaces of running clusters that Rancher has put in a project. It changes nothing there."""

import asyncio
from collections.abc import Sequence
from typing import Any

from asgiref.sync import async_to_sync
from lightkube.resources.core_v1 import Namespace

from clusters.kube.client import ERRORS, Api, explain
from clusters.kube.connection import Connection
from clusters.kube.errors import deadline

from .export import PROJECT_ID

#: For all clusters together, since a request waits for them.
TIMEOUT_SECONDS = 10
MAX_NAMESPACES = 5000
PAGE_SIZE = 500


def list_namespaces(connections: Sequence[Connection]) -> list[list[dict[str, Any]] | str]:
    """Returns for each cluster the metadata of those namespaces, or why they could not be listed."""

    async def list_all() -> list[list[dict[str, Any]] | str]:
        return await asyncio.gather(*map(_list, connections))

    return async_to_sync(list_all)() if connections else []


async def _list(connection: Connection) -> list[dict[str, Any]] | str:
    found, count = [], 0
    try:
        async with deadline(TIMEOUT_SECONDS), Api(connection) as api:
            async for namespace in api.list(Namespace, chunk_size=PAGE_SIZE):
                count += 1
                if count > MAX_NAMESPACES:
                    return f"It has more than {MAX_NAMESPACES:,}."
                meta = namespace.metadata
                if meta and (meta.annotations or {}).get(PROJECT_ID) and not meta.deletionTimestamp:
                    found.append({"name": meta.name, "labels": meta.labels or {}, "annotations": meta.annotations})
    except ERRORS as error:
        return explain(error, connection)[1]
    return found
