"""Hands objects to one mirror, so that one which it cannot take affects only itself."""

import asyncio
import logging
from typing import Any

from clusters.kube.ownership import described
from console.core.live import publish

from . import mirrors, staleness

logger = logging.getLogger("moorage.watch")


class Feed:
    def __init__(self, mirror: mirrors.Mirror) -> None:
        self.mirror = mirror
        #: Set when there is something to write.
        self.changed = asyncio.Event()
        self.unread: set[str] = set()
        self._noted: set[str] | None = None

    def observe(self, source: mirrors.Source, obj: Any, *, deleted: bool) -> None:
        try:
            if self.mirror.observe(obj, deleted=deleted):
                self.changed.set()
        except Exception:
            if source.is_essential:
                raise
            if not self.unread:
                logger.exception("Could not read %s of cluster %s", described(obj), self.mirror.cluster_uid)
            if not deleted:
                self.unread.add(described(obj))
                self.changed.set()
                return
        if self.unread and described(obj) in self.unread:
            self.unread.remove(described(obj))
            self.changed.set()

    def flush(self) -> mirrors.Write:
        self.changed.clear()
        write, unread, kind = self.mirror.flush(), set(self.unread), type(self.mirror)
        is_news, self._noted = unread != self._noted, unread

        @publish.together()
        def write_and_note() -> None:
            write()
            if is_news and unread:
                staleness.mark(self.mirror.cluster_uid, kind, staleness.unread_cause(unread))
            elif is_news:
                staleness.clear(self.mirror.cluster_uid, kind)

        return write_and_note
