"""Mirrors: the extension point through which the watcher copies a cluster's objects into the database."""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from django.db.models import Q
from lightkube.core.resource import api_info

#: A function that the watcher runs on a database thread.
Write = Callable[[], None]


@dataclass(frozen=True, eq=False)
class Source:
    """A resource to list and watch. Mirrors that use the same Source object share one watch."""

    resource: Any
    #: For lightkube's `list` and `watch`.
    options: dict[str, Any] = field(default_factory=dict)
    #: An object that `observe` fails on is normally skipped. Set this if skipping it would look like a deletion.
    is_essential: bool = False


class Mirror(ABC):
    """Keeps a summary of some of a cluster's objects in memory, and stores it in the database.

    The watcher creates an instance each time that it lists a cluster. It calls `observe` for every listed object, then
    `flush`, and from then on `observe` for each watch event and `flush` whenever something has changed.

    These methods run on the event loop that serves all clusters, so they must not block or query the database. Only
    the Write that `flush` or `lost` returns may. It runs on a thread while events go on, so give it its own copy of
    the data. If it fails, the mirror is marked stale and the cluster is listed again.

    To add a mirror, append its class to `registered` when the app is ready. The class's name is stored as the type of
    the condition that marks it stale, so it must not change.
    """

    sources: ClassVar[tuple[Source, ...]]
    #: Writes start at least this far apart, and the changes between them are written as one batch.
    min_write_interval: ClassVar[float] = 0.5

    def __init__(self, cluster_uid: uuid.UUID) -> None:
        self.cluster_uid = cluster_uid

    @classmethod
    def subject(cls) -> str:
        """Names the mirrored objects for a message, as in "nodes and pods"."""
        plurals = list(dict.fromkeys(api_info(source.resource).plural for source in cls.sources))
        return " and ".join(plurals) if len(plurals) <= 2 else plurals[0]

    @abstractmethod
    def observe(self, obj: Any, *, deleted: bool) -> bool:
        """Takes in one object, and returns whether anything in the database would change."""

    @abstractmethod
    def flush(self) -> Write:
        """Returns a write of all changes since the last flush. The first covers everything, including deletions.

        The write may be repeated after a failure. If it wakes rows, it must do so in the transaction that stores why.
        """

    @abstractmethod
    def lost(self) -> Write:
        """Returns a write that marks the stored data as unknown, since the cluster is unreachable or the mirror failed.

        It is called on a new instance, and again from time to time while the fault lasts.
        """


class OptionalMirror(Mirror):
    """A mirror that runs only for the clusters that need it. Append its class to `optional`.

    It has a watcher of its own, so a credential that may not read its sources does not make the cluster Unavailable.
    """

    @classmethod
    @abstractmethod
    def wanted_by(cls) -> Q:
        """Returns a filter for the clusters that need this mirror."""


registered: list[type[Mirror]] = []
optional: list[type[OptionalMirror]] = []
