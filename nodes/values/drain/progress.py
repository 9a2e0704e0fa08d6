"""How far a drain has come. It is stored on the node after each pass, so any worker can make the next. Pure."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from pydantic import Field

from console.core.values import nested
from console.core.values.conditions import Condition

from .options import DrainInput
from .plan import Pod, State, decide

DRAINED = "Drained"
MAX_NAMED = 10
# For clocks that differ, and for the kubelet to report a pod that it has killed.
CONFIRMATION = timedelta(seconds=30)


class Departure(nested.Settings):
    uid: str
    namespace: str
    name: str
    state: State
    note: str = ""

    @property
    def title(self) -> str:
        return f"{self.namespace}/{self.name}"

    def become(self, state: State, note: str = "") -> None:
        self.state, self.note = state, note


class Progress(nested.Settings):
    options: DrainInput
    started_at: datetime
    #: The first step of the node's deletion, and not asked for by itself.
    leaving: bool = False
    is_planned: bool = False
    pods: list[Departure] = Field(default_factory=list)

    @property
    def deadline(self) -> datetime:
        return self.started_at + timedelta(seconds=self.options.timeout)

    @property
    def remaining(self) -> list[Departure]:
        return self.having(State.HELD, State.PENDING, State.STOPPING)

    @property
    def gone(self) -> list[Departure]:
        return self.having(State.GONE)

    @property
    def refused(self) -> list[Departure]:
        return self.having(State.REFUSED)

    @property
    def total(self) -> int:
        return len(self.pods) - len(self.having(State.SKIPPED))

    @property
    def by_urgency(self) -> list[Departure]:
        return [*self.refused, *self.remaining, *self.having(State.GONE, State.SKIPPED)]

    def having(self, *states: State) -> list[Departure]:
        return [pod for state in states for pod in self.pods if pod.state == state]

    def plan(self, pods: Iterable[Pod], daemon_sets: Collection[tuple[str, str]]) -> None:
        """As in kubectl, later arrivals are not followed: a pod that tolerates the cordon would return for ever."""
        self.is_planned, self.pods = True, []
        for pod in sorted(pods, key=lambda pod: (pod.namespace, pod.name)):
            state, note = decide(pod, self.options, daemon_sets)
            self.pods.append(Departure(uid=pod.uid, namespace=pod.namespace, name=pod.name, state=state, note=note))

    def observe(self, pods: Iterable[Pod]) -> None:
        present = {pod.uid for pod in pods}
        for each in self.remaining:
            if each.uid not in present:
                each.become(State.GONE)

    def to_evict(self, now: datetime) -> list[Departure]:
        if self.refused:
            return []
        goes_on = self.leaving or now < self.deadline
        return self.having(State.PENDING, State.HELD) if goes_on else self.having(State.PENDING)

    def write_off(self, pods: Iterable[Pod], now: datetime, *, is_ready: bool, has_power: bool) -> None:
        """For a node that is leaving: stop waiting for what will never happen."""
        overdue = {pod.uid for pod in pods if pod.due and now > max(pod.due + CONFIRMATION, self.deadline)}
        for each in self.having(State.STOPPING, State.HELD):
            if not has_power:
                each.become(State.SKIPPED, "It stopped when the machine lost power.")
            elif each.state == State.STOPPING and not is_ready:
                each.become(State.SKIPPED, "It was evicted, and a node that is not ready cannot confirm its end.")
            elif each.uid in overdue:
                each.become(State.SKIPPED, "It was evicted, and its grace period is over.")

    def verdict(self, now: datetime, trouble: str = "") -> Condition:
        """`trouble` says why the last pass could not be made."""
        if self.refused:
            return Condition(DRAINED, False, "Refused", _listing("Nothing was evicted, because of", self.refused))
        if self.is_planned and not self.remaining:
            count = len(self.gone)
            return Condition(DRAINED, True, DRAINED, f"{count or 'No'} pod{'s' * (count != 1)} left the node.")
        if now < self.deadline:
            doing = _summary("Waiting for", self.remaining) if self.is_planned else "Cordoning the node."
            return Condition(DRAINED, None, "InProgress", trouble or doing)
        late = f"Not drained within {self.options.timeout} s"
        held = _listing(f"{late}, because of", self.remaining) if self.remaining else f"{late}."
        return Condition(DRAINED, False, "Timeout", "\n".join(filter(None, (held, trouble))))


def _summary(lead: str, pods: list[Departure]) -> str:
    first, *others = pods
    return f"{lead} {first.title}{f' and {len(others)} more' if others else ''}. {_why(first)}"


def _listing(lead: str, pods: list[Departure]) -> str:
    """The first line is whole by itself, since lists show no more."""
    return "\n".join([_summary(lead, pods), *(f"{pod.title}: {_why(pod)}" for pod in pods[1:MAX_NAMED])])


def _why(pod: Departure) -> str:
    return pod.note or "It has not stopped yet."
