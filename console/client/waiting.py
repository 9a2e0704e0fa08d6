"""Waits for objects to be ready, to be gone, or to reach a phase or a condition. It outlasts a console's restart."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from console.core.values.problems import suggestion

from . import output
from .errors import Exit, Failure, Misuse, is_outage
from .output import dig
from .session import Session, Target
from .tables import Object, condition, message_of

FIRST_POLL_SECONDS, MAX_POLL_SECONDS = 0.2, 2
#: An object that is Failed and has not halted is being tried again, or has not seen the latest edit yet.
FAILURE_GRACE_SECONDS = 15
FAILED_PHASES = ("Failed", "Stopped")
#: The phases of a request that waits for a person, and of one that will never be granted.
UNDECIDED, DECLINED = "Pending", "Declined"
#: More objects of one list than this are read with the list.
MAX_SINGLE_READS = 5
MAX_REPORTED = 10
MIN_READ_SECONDS, MAX_READ_SECONDS = 5, 30
UNITS = {"h": 3600, "m": 60, "s": 1, "": 1}

#: Returns each target's object, or None if it is gone.
Reader = Callable[[Sequence[Target]], dict[Target, Object | None]]


def parse_duration(text: str) -> float:
    if not re.fullmatch(r"\d{1,9}(\.\d+)?|(\d{1,9}(\.\d+)?[hms])+", text):
        raise Misuse(f"'{text}' is no duration. Write one such as 90s, 20m or 1h30m.")
    return sum(float(number) * UNITS[unit] for number, unit in re.findall(r"([\d.]+)([hms]?)", text))


@dataclass(frozen=True)
class Goal:
    #: ready, delete, phase or condition; or plan, for an object whose worker has yet to make one.
    type: str = "ready"
    name: str = ""
    status: str = "true"

    @classmethod
    def parse(cls, text: str) -> "Goal":
        type, *rest = text.lower().split("=")
        is_condition = type == "condition" and rest[1:] in ([], ["true"], ["false"], ["unknown"])
        if (type in ("ready", "delete") and not rest) or (
            rest and rest[0] and (is_condition or (type == "phase" and len(rest) == 1))
        ):
            return cls(type, *rest)
        hint = suggestion(type, ("ready", "delete", "phase", "condition"))
        raise Misuse(f"--for takes ready, delete, phase=PHASE or condition=TYPE[=STATUS].{hint}")

    def is_met(self, obj: Object, ready_phases: Collection[str]) -> bool:
        phase = dig(obj, "status.phase") or ""
        if self.type == "plan":
            return phase != "Planning" and (phase != "Waiting" or bool(dig(obj, "status.plan.digest")))
        if self.type == "phase" and self.name == phase.lower() and phase not in ready_phases:
            return True  # a run that waits or fails does not report its generation
        if self.type == "delete" or dig(obj, "metadata.deletionTimestamp"):
            return False
        if self.type == "condition":
            has_status = condition(obj, self.name).get("status", "").lower() == self.status
            return has_status and (self.status != "true" or _is_current(obj))
        if not _is_current(obj):
            return False
        if self.type == "phase":
            return self.name == phase.lower()
        if dig(obj, "status.observedGeneration") is None:  # no worker acts on it
            return phase not in (UNDECIDED, DECLINED)
        return phase in ready_phases and not dig(obj, "status.rollout")


def _is_current(obj: Object) -> bool:
    observed = dig(obj, "status.observedGeneration")
    return observed is None or observed >= obj["metadata"]["generation"]


class Waiter:
    def __init__(
        self, read: Reader, ready_phases: Collection[str], seconds: float, note: Callable[[str], None] = output.note
    ) -> None:
        """All of one waiter's waits share the timeout."""
        self.read, self.ready_phases, self.note = read, ready_phases, note
        self.started = time.monotonic()
        self.deadline = self.started + seconds
        #: Takes secrets out of a message from the console.
        self.hide: Callable[[str], str] = str
        self._shown: dict[Target | None, str] = {}
        self._failing_since: dict[Target, float] = {}
        self._uids: dict[Target, str] = {}

    @classmethod
    def remote(cls, session: Session, seconds: float) -> "Waiter":
        session.connection.read_seconds = max(MIN_READ_SECONDS, min(seconds, MAX_READ_SECONDS))
        return cls(lambda targets: _read_all(session, targets), session.discovery["readyPhases"], seconds)

    def until(self, targets: Iterable[Target], goal: Goal) -> None:
        """Returns once all have met the goal in one round. Raises Failure."""
        everything = pending = list(targets)
        pause = FIRST_POLL_SECONDS
        while everything:
            was_whole = len(pending) == len(everything)
            pending = self._round(pending, goal)
            if not pending and (was_whole or goal.type == "delete"):
                return
            if not pending:  # the first may have changed again while the last was awaited
                pending = everything
                continue
            self.pause(pending, pause)
            pause = min(pause * 1.5, MAX_POLL_SECONDS)

    def pause(self, pending: list[Target], seconds: float = MAX_POLL_SECONDS) -> None:
        """Raises Failure, which names the pending objects, once the time is up."""
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise Failure(self._timeout_message(pending), Exit.TIMED_OUT)
        time.sleep(min(seconds, left))

    def _round(self, targets: list[Target], goal: Goal) -> list[Target]:
        try:
            objects = self.read(targets)
        except Failure as failure:
            if not is_outage(failure):
                raise
            self._report(None, f"{failure} Still waiting.")
            return targets
        self._shown.pop(None, None)
        return [target for target in targets if not self._has_arrived(target, objects[target], goal)]

    def _has_arrived(self, target: Target, obj: Object | None, goal: Goal) -> bool:
        if obj and obj["metadata"]["uid"] != self._uids.setdefault(target, target.uid or obj["metadata"]["uid"]):
            obj = None
        if obj is None:
            if goal.type == "delete":
                return True
            if target.uid or target in self._uids:
                raise Failure(f"{target} was deleted.")
            raise Failure(f"There is no {target}.", Exit.NOT_FOUND)
        is_met = goal.is_met(obj, self.ready_phases)
        if not is_met or target in self._shown:
            self._report(target, f"{target}: {self.hide(self._state(obj))}")
        if not is_met:
            self._check_not_failed(target, obj, goal)
        return is_met

    def _check_not_failed(self, target: Target, obj: Object, goal: Goal) -> None:
        is_deleting = bool(dig(obj, "metadata.deletionTimestamp"))
        if is_deleting and goal.type != "delete":
            raise Failure(f"{target} is being deleted.")
        if goal.type == "delete" and not is_deleting:
            return
        if goal.type != "delete" and (decider := dig(obj, "status.decidedBy")):  # a request has only one answer
            answer = f"{target} was {obj['status']['phase'].lower()} by {decider}. {dig(obj, 'status.comment') or ''}"
            raise Failure(answer.strip())
        outcome = condition(obj, "Reconciled")
        cause = dig(obj, "status.rollout.failure") or dig(obj, "status.failure") or outcome.get("message")
        is_failing = dig(obj, "status.phase") in FAILED_PHASES or dig(obj, "status.hold") == "Stopped"
        drained = condition(obj, "Drained")
        if goal.name == "drained" and drained.get("status") == "False":
            is_failing, cause = True, drained["message"]
        if not (is_failing or outcome.get("reason") == "Blocked" or dig(obj, "status.halted")):
            self._failing_since.pop(target, None)
            return
        seconds = time.monotonic() - self._failing_since.setdefault(target, time.monotonic())
        if dig(obj, "status.halted") or seconds >= FAILURE_GRACE_SECONDS:
            raise Failure(f"{target} has failed. {self.hide(cause or message_of(obj))}".strip())

    def _state(self, obj: Object) -> str:
        phase, detail = dig(obj, "status.phase"), message_of(obj)
        steps: list[Any] = dig(obj, "status.steps") or []
        if dig(obj, "status.rollout.awaitsApproval") or (phase == "AwaitingApproval" and not detail):
            detail = "Its plan waits for approval."
        elif clusters := [each for each in dig(obj, "status.plan.clusters") or () if each["wave"]]:
            done = sum(each["state"] == "Done" for each in clusters)
            detail = f"{done} of {len(clusters)} clusters done. {detail}".strip()
        elif dig(obj, "status.hold"):
            detail = f"Its plan is {obj['status']['hold'].lower()}."
        elif running := [step["name"] for step in steps if step.get("state") == "Running" and "name" in step]:
            done = sum(step["state"] == "Done" for step in steps)
            detail = f"{', '.join(running)} ({done} of {len(steps)} steps done)"
        elif not detail and phase in self.ready_phases and not _is_current(obj):
            detail = "The last change has not been acted on yet."
        return f"{phase}. {detail}" if detail else str(phase)

    def _report(self, key: Target | None, text: str) -> None:
        if self._shown.get(key) != text:
            self._shown[key] = text
            minutes, seconds = divmod(int(time.monotonic() - self.started), 60)
            self.note(f"[{minutes}:{seconds:02}] {text}")

    def _timeout_message(self, pending: list[Target]) -> str:
        keys: list[Target | None] = [*pending[:MAX_REPORTED], None]
        lines = [self._shown.get(key, str(key)) for key in keys if key or None in self._shown]
        if len(pending) > MAX_REPORTED:
            lines.append(f"and {len(pending) - MAX_REPORTED} more")
        return "\n  ".join(["Timed out. The console goes on with its work.", *lines])


def _read_all(session: Session, targets: Sequence[Target]) -> dict[Target, Object | None]:
    by_list = defaultdict(list)
    for target in targets:
        by_list[target.collection].append(target)
    found: dict[Target, Object | None] = {}
    for collection, members in by_list.items():
        listed = {}
        if len(members) > MAX_SINGLE_READS:
            listed = {obj["metadata"]["uid"]: obj for obj in _unless_gone(list, session.items(collection)) or ()}
        for target in members:  # one that the list lacks may only have moved between its pages
            found[target] = listed.get(target.uid) or _unless_gone(session.read, target)
    return found


def _unless_gone(read: Callable[[Any], Any], argument: Any) -> Any:
    try:
        return read(argument)
    except Failure as failure:
        if failure.code != Exit.NOT_FOUND:
            raise
        return None
