"""Claims a row, runs its reconciler, and records the outcome.

`due_at` says when the row next needs a run. A claim clears it, so a wake during the run sets it again and
is not lost. `lease` names the run that holds the row until `lease_until`. `halted` marks a failed row.
"""

import logging
import uuid
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import F
from django.db.models.functions import Least, Now

from console.core.db import locks
from console.core.http import unavailable
from console.core.models import Reconciled
from console.core.outcomes import Failed, Interrupted, Outcome, Retry, Wait, backoff
from console.core.resource import deletion, queue, status
from console.core.values.conditions import RECONCILED, Condition

from .run import LEASE, Run

logger = logging.getLogger("moorage.reconcile")

BUSY_SECONDS = 5

#: Returns the seconds after which to look again, or None.
Reconciler = Callable[[Any, Run], float | None]
_reconcilers: dict[type[Reconciled], Reconciler] = {}
#: Each is asked before every run, and raises Wait if the object must be left alone.
guards: list[Callable[[Reconciled, Run], None]] = []


def register(model: type[Reconciled], reconciler: Reconciler) -> None:
    _reconcilers[model] = reconciler


def claim(model: type[Reconciled], uid: uuid.UUID | str) -> Run | None:
    lease = uuid.uuid4()
    row = model.objects.filter(pk=uid)
    row.filter(queue.CLAIMABLE).update(lease=lease, lease_until=Now() + LEASE, due_at=None)
    obj = row.for_display().filter(lease=lease).first()
    return Run(obj, lease) if obj else None


def reconcile(model: type[Reconciled], uid: uuid.UUID | str) -> None:
    run = claim(model, uid)
    if run is None:
        return
    try:
        with run.renewing():
            again_in = _act(run)
    except Interrupted:
        _release(run, 0)
    except Outcome as outcome:
        _record(run, outcome)
    except Exception as error:
        _record(run, _outcome_of(run, error))
    else:
        done = [] if run.obj.halted else [Condition(RECONCILED, True, "Done")]
        _release(run, again_in, *done, attempts=0, observed_generation=run.obj.generation)


def _act(run: Run) -> float | None:
    obj = run.obj
    if obj.halted:
        return None
    for guard in guards:
        guard(obj, run)
    if not obj.deleted_at:
        return _reconcilers[type(obj)](obj, run)
    for finalizer in deletion.finalizers_of(obj):
        try:
            finalizer.act(obj, run)
        except Outcome as outcome:
            outcome.message = f"{finalizer.title}: {outcome.message}"
            raise
    if run.held.exists():
        deletion.drop(obj)
    return None


def _outcome_of(run: Run, error: Exception) -> Outcome:
    if locks.timed_out(error):
        return Wait("Busy", "Waiting for another change in the tenant, such as a large apply.", BUSY_SECONDS)
    logger.exception("Reconciling %s %s failed", run.obj.kind, run.obj)
    # Only the type is shown: an unforeseen error's text could hold anything.
    cause = unavailable.cause_of(error) or f"Unexpected {type(error).__name__}; the worker's log has details."
    return Retry("InternalError", str(cause))


def _record(run: Run, outcome: Outcome) -> None:
    if isinstance(outcome, Wait):
        _release(run, outcome.seconds, Condition(RECONCILED, None, outcome.reason, outcome.message), attempts=0)
        return
    condition = Condition(RECONCILED, False, outcome.reason, outcome.message)
    if isinstance(outcome, Failed):
        _release(run, None, condition, halt=True)
    else:
        _release(run, backoff(run.obj.attempts), condition, attempts=run.obj.attempts + 1)


def _release(run: Run, again_in: float | None, *conditions: Condition, halt: bool = False, **fields: Any) -> None:
    row = type(run.obj).objects.filter(pk=run.obj.pk)
    with transaction.atomic():
        with status.editing(run.held) as rows:
            if not rows:
                return
            [current] = rows
            # An edit made during the run may be the very cure, so it gets its turn.
            if halt and current.generation == run.obj.generation:
                fields.update(halted=True, due_at=None)
            elif current.halted:
                conditions = ()  # halted from outside during this run, with a cause that must stay
            status.assign(current, *conditions, **fields)
        due_at = F("due_at") if again_in is None else Least("due_at", Now() + timedelta(seconds=again_in))
        row.update(lease=None, lease_until=None, sent_at=None, due_at=due_at)
    if row.filter(queue.CLAIMABLE).update(sent_at=Now()):
        queue.send(type(run.obj), run.obj.pk)
