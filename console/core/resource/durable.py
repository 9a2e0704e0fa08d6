"""Calls that follow a commit, and are still made if the process dies in between.

A wake of other rows often cannot be part of the transaction that causes it, since it would lock them in the opposite
order to an edit. So the transaction stores the call, and the leading watcher makes any that is left over.
"""

import logging
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models.functions import Now

from console.core.db import locks
from console.core.models.pending import PendingCall

logger = logging.getLogger("moorage.reconcile")

LEFT_OVER_AFTER = timedelta(seconds=5)
MAX_PER_REPLAY = 100

_calls: dict[str, Callable[..., object]] = {}


class Durable:
    """`work` takes JSON values, and can run twice. The name is stored, so it should outlast a renaming of the code."""

    def __init__(self, name: str, work: Callable[..., object]) -> None:
        self.name, _calls[name] = name, work

    def after_commit(self, *arguments: Any, shortcut: Callable[[], object] | None = None) -> None:
        """`shortcut` does the same from what this process has in memory."""
        pending = PendingCall.objects.create(name=self.name, arguments=arguments)
        transaction.on_commit(partial(_make, pending, shortcut or partial(_calls[self.name], *arguments)))


def replay() -> None:
    left_over = PendingCall.objects.filter(created_at__lt=Now() - LEFT_OVER_AFTER).order_by("created_at")
    for pending in left_over[:MAX_PER_REPLAY]:
        if work := _calls.get(pending.name):
            _make(pending, partial(work, *pending.arguments))
        else:
            pending.delete()  # another release's, which the resync makes up for


def _make(pending: PendingCall, work: Callable[[], object]) -> None:
    """What has been committed stands, so a failure here is not the caller's."""
    row = PendingCall.objects.filter(pk=pending.pk)
    try:
        work()
    except Exception as error:
        if not locks.timed_out(error):
            logger.exception("The call %s failed, and will be made again", pending.name)
        row.update(created_at=Now())
    else:
        row.delete()
