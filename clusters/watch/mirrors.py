"""What the watcher mirrors. Higher layers register their own."""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from django.db.models import Q
from lightkube.core.resource import api_info

#: Runs in a thread, with the database.
Write = Callable[[], None]


@dataclass(frozen=True, eq=False)
class Source:
    resource: Any
    #: For lightkube's `list` and `watch`.
    options: dict[str, Any] = field(default_factory=dict)
    #: An object that a mirror cannot take is left out, unless its absence would be taken for its deletion.
    is_essential: bool = False


class Mirror(ABC):
    """Holds a digest of some of a cluster's objects. A new one is made each time the watcher lists afresh."""

    sources: ClassVar[tuple[Source, ...]]
    #: Its writes begin at least this far apart, and what changes between them is written as one batch.
    seconds_apart: ClassVar[float] = 0.5

    def __init__(self, cluster_uid: uuid.UUID) -> None:
        self.cluster_uid = cluster_uid

    @classmethod
    def subject(cls) -> str:
        """What it keeps, for a message."""
        plurals = list(dict.fromkeys(api_info(source.resource).plural for source in cls.sources))
        return " and ".join(plurals) if len(plurals) <= 2 else plurals[0]

    @abstractmethod
    def observe(self, obj: Any, *, deleted: bool) -> bool:
        """Take in one object, and say whether anything stored would change."""

    @abstractmethod
    def flush(self) -> Write:
        """Hand over what changed since the last flush. The first flush covers everything.

        The write may be run again after it failed. It wakes rows in the transaction that stores the cause.
        """

    @abstractmethod
    def lost(self) -> Write:
        """The cluster cannot be reached or the mirror has failed, so what is stored may no longer be true."""


class OptionalMirror(Mirror):
    """Followed only where it is needed, and apart, so that a right which it lacks does not fail the cluster."""

    @classmethod
    @abstractmethod
    def wanted_by(cls) -> Q:
        """Selects the clusters that need it."""


registered: list[type[Mirror]] = []
optional: list[type[OptionalMirror]] = []
