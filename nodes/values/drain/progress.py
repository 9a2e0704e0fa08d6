"""The progress of a drain. It is stored on the node after each pass, so that any worker can make the next."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from django.template.defaultfilters import pluralize
from pydantic import Field

from console.core.values import nested
from console.core.values.conditions import Condition

from .options import DrainInput
from .plan import Pod, State, decide

DRAINED = "Drained"
MAX_NAMED = 10
# Allows for clock skew, and for the kubelet to report a pod that it has killed.
TERMINATION_MARGIN = timedelta(seconds=30)


class PodEviction(nested.Settings):
    uid: str
    namespace: str
    name: str
    state: State
    note: str = ""

    @property
    def title(self) -> str:
        return f"{self.namespace}/{self.name}"

    def set_state(self, state: State, note: str = "") -> None:
        self.state, self.note = state, note


class Progress(nested.Settings):
    options: DrainInput
    started_at: datetime
    #: Whether the drain is part of the node's deletion.
    leaving: bool = False
    is_planned: bool = False
    pods: list[PodEviction] = Field(default_factory=list)

    @property
    def deadline(self) -> datetime:
        return self.started_at + timedelta(seconds=self.options.timeout)

    @property
    def remaining(self) -> list[PodEviction]:
        return self.in_state(State.HELD, State.PENDING, State.STOPPING)

    @property
    def gone(self) -> list[PodEviction]:
        return self.in_state(State.GONE)

    @property
    def refused(self) -> list[PodEviction]:
        return self.in_state(State.REFUSED)

    @property
    def total(self) -> int:
        return len(self.pods) - len(self.in_state(State.SKIPPED))

    @property
    def by_urgency(self) -> list[PodEviction]:
        return [*self.refused, *self.remaining, *self.in_state(State.GONE, State.SKIPPED)]

    def in_state(self, *states: State) -> list[PodEviction]:
        return [pod for state in states for pod in self.pods if pod.state == state]

    def plan(self, pods: Iterable[Pod], daemon_sets: Collection[tuple[str, str]]) -> None:
        """Choose the pods once, as kubectl does: a pod that tolerates the cordon would keep coming back."""
        self.is_planned, self.pods = True, []
        for pod in sorted(pods, key=lambda pod: (pod.namespace, pod.name)):
            state, note = decide(pod, self.options, daemon_sets)
            self.pods.append(PodEviction(uid=pod.uid, namespace=pod.namespace, name=pod.name, state=state, note=note))

    def observe(self, pods: Iterable[Pod]) -> None:
        present = {pod.uid for pod in pods}
        for eviction in self.remaining:
            if eviction.uid not in present:
                eviction.set_state(State.GONE)

    def to_evict(self, now: datetime) -> list[PodEviction]:
        if self.refused:
            return []
        if self.leaving or now < self.deadline:
            return self.in_state(State.PENDING, State.HELD)
        return self.in_state(State.PENDING)

    def skip_stuck_pods(self, pods: Iterable[Pod], now: datetime, *, is_ready: bool, has_power: bool) -> None:
        """For a node that is being deleted, stop waiting for pods that will never be reported gone."""
        deadlines = {pod.uid: pod.deletion_deadline for pod in pods if pod.deletion_deadline}
        overdue = {uid for uid, due in deadlines.items() if now > max(due + TERMINATION_MARGIN, self.deadline)}
        for eviction in self.in_state(State.STOPPING, State.HELD):
            if not has_power:
                eviction.set_state(State.SKIPPED, "It stopped when the machine lost power.")
            elif eviction.state == State.STOPPING and not is_ready:
                eviction.set_state(State.SKIPPED, "It was evicted, and an unready node cannot report its exit.")
            elif eviction.uid in overdue:
                eviction.set_state(State.SKIPPED, "It was evicted, and its grace period is over.")

    def condition(self, now: datetime, error: str = "") -> Condition:
        """Return the condition Drained. `error` says why the last pass failed, if it did."""
        if self.refused:
            return Condition(DRAINED, False, "Refused", _listing("Nothing was evicted, because of", self.refused))
        if self.is_planned and not self.remaining:
            count = len(self.gone)
            return Condition(DRAINED, True, DRAINED, f"{count or 'No'} pod{pluralize(count)} left the node.")
        if now < self.deadline:
            activity = _summary("Waiting for", self.remaining) if self.is_planned else "Cordoning the node."
            return Condition(DRAINED, None, "InProgress", error or activity)
        late = f"Not drained within {self.options.timeout} s"
        blocked = _listing(f"{late}, because of", self.remaining) if self.remaining else f"{late}."
        return Condition(DRAINED, False, "Timeout", "\n".join(filter(None, (blocked, error))))


def _summary(lead: str, pods: list[PodEviction]) -> str:
    first, *others = pods
    more = f" and {len(others)} more" if others else ""
    return f"{lead} {first.title}{more}. {_reason(first)}"


def _listing(lead: str, pods: list[PodEviction]) -> str:
    """List the pods, one per line. The first line stands alone, because list pages show only that."""
    return "\n".join([_summary(lead, pods), *(f"{pod.title}: {_reason(pod)}" for pod in pods[1:MAX_NAMED])])


def _reason(pod: PodEviction) -> str:
    return pod.note or "It has not stopped yet."
