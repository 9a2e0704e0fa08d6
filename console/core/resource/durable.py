"""Calls that follow a commit, and are still made if the process dies in between.

A transaction often cannot wake other rows itself, since it would lock them in the opposite order to an edit. So it
stores the call, and the leading watcher replays any call that is left over.
"""

import logging
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models.functions import Now

from console.core.db import locks
from console.core.models import PendingCall

logger = logging.getLogger("moorage.reconcile")

REPLAY_AFTER = timedelta(seconds=5)
MAX_PER_REPLAY = 100

_calls: dict[str, Callable[..., object]] = {}


class Durable:
    """A named function that takes JSON values and is safe to repeat. The name is stored, so it must not change."""

    def __init__(self, name: str, work: Callable[..., object]) -> None:
        self.name, _calls[name] = name, work

    def after_commit(self, *arguments: Any, shortcut: Callable[[], object] | None = None) -> None:
        """Call the function after the commit. `shortcut` replaces the first attempt, to use objects in memory."""
        pending = PendingCall.objects.create(name=self.name, arguments=arguments)
        transaction.on_commit(partial(_call, pending, shortcut or partial(_calls[self.name], *arguments)))


def replay() -> None:
    left_over = PendingCall.objects.filter(created_at__lt=Now() - REPLAY_AFTER).order_by("created_at")
    for pending in left_over[:MAX_PER_REPLAY]:
        if work := _calls.get(pending.name):
            _call(pending, partial(work, *pending.arguments))
        else:
            pending.delete()  # stored by another release; the periodic resync makes up for it


def _call(pending: PendingCall, work: Callable[[], object]) -> None:
    """The caller's transaction is already committed, so a failure is not raised, and the call is replayed later."""
    row = PendingCall.objects.filter(pk=pending.pk)
    try:
        work()
    except Exception as error:
        if not locks.timed_out(error):
            logger.exception("The call %s failed, and will be made again", pending.name)
        row.update(created_at=Now())
    else:
        row.delete()
