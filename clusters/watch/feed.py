"""Passes objects to one mirror. An object that the mirror fails on is skipped and reported, and the rest go on."""

import asyncio
import logging
from typing import Any

from clusters.kube.ownership import describe
from console.core.live import publish

from . import mirrors, staleness

logger = logging.getLogger("moorage.watch")


class Feed:
    def __init__(self, mirror: mirrors.Mirror) -> None:
        self.mirror = mirror
        #: Set when there is something to write.
        self.changed = asyncio.Event()
        #: The objects that the mirror failed on, and those of them that the cluster's status last named.
        self.skipped: set[str] = set()
        self._reported: set[str] | None = None

    def observe(self, source: mirrors.Source, obj: Any, *, deleted: bool) -> None:
        try:
            if self.mirror.observe(obj, deleted=deleted):
                self.changed.set()
        except Exception:
            if source.is_essential:
                raise
            if not self.skipped:
                logger.exception("Could not read %s of cluster %s", describe(obj), self.mirror.cluster_uid)
            if not deleted:
                self.skipped.add(describe(obj))
                self.changed.set()
                return
        if self.skipped and describe(obj) in self.skipped:
            self.skipped.remove(describe(obj))
            self.changed.set()

    def flush(self) -> mirrors.Write:
        self.changed.clear()
        write = self.mirror.flush()
        skipped = set(self.skipped)
        has_changed = skipped != self._reported
        self._reported = skipped

        @publish.batched()
        def write_and_report() -> None:
            write()
            if has_changed and skipped:
                staleness.mark(self.mirror.cluster_uid, type(self.mirror), staleness.describe_skipped(skipped))
            elif has_changed:
                staleness.clear(self.mirror.cluster_uid, type(self.mirror))

        return write_and_report
