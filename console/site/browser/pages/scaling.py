"""The Scale and Restart actions of a workload."""

from abc import abstractmethod

from django.utils import timezone

from clusters.kubectl.rights import Refused
from console.core.models import Event
from console.core.values.conditions import timestamp
from console.core.values.problems import Conflict
from console.site.workloads import calls
from console.site.workloads.scope import TAB

from .base import BrowserAction, ObjectPage

MAX_REPLICAS = 10_000
MAX_ATTEMPTS = 10


class WorkloadAction(BrowserAction, ObjectPage):
    """It is recorded as an event of the page's cluster or namespace, which is also its audit entry."""

    reason: str

    @abstractmethod
    def change(self) -> str:
        """Changes the workload, and returns the end of the event's message."""

    def destination(self) -> str:
        return str(self.object.url(TAB))

    def perform(self) -> None:
        detail = self.change()
        message = f"{self.reason} the {self.resource.kind} {self.namespace}/{self.name}{detail}"
        Event.record(self.object, self.reason, message, actor=self.user)

    def merge(self, change: object, *below: str) -> None:
        acting = self.workload_scope.acting(self.user, self.namespace, "change")
        path = self.resource.path(self.namespace, self.name, *below)
        calls.send(acting, calls.Request(path, "PATCH", change, "application/merge-patch+json"))


class Scale(WorkloadAction):
    """Takes `replicas`, or a `step` from the cluster's current count, which the page may not show yet."""

    reason = "Scaled"

    def change(self) -> str:
        step = self.request.POST.get("step", "").strip()
        text = self.request.POST.get("replicas", "").strip()
        if step:
            if text or step not in ("1", "-1"):
                raise Conflict("Give either the replicas, or a step of 1 or -1.")
            return f" to {self._step(int(step))}"
        if not (text.isascii() and text.isdecimal() and len(text) < 10 and int(text) <= MAX_REPLICAS):
            raise Conflict(f"Enter a whole number of replicas, from 0 to {MAX_REPLICAS:,}.")
        self.merge({"spec": {"replicas": int(text)}}, "scale")
        return f" to {int(text)}"

    def _step(self, step: int) -> int:
        for _ in range(MAX_ATTEMPTS):
            scale = self.client.get(self.resource, self.name, "scale")
            replicas: int = max(scale.get("spec", {}).get("replicas", 0) + step, 0)
            if step > 0 and replicas > MAX_REPLICAS:
                raise Conflict(f"This page scales to at most {MAX_REPLICAS:,} replicas.")
            precondition = {"resourceVersion": scale["metadata"].get("resourceVersion")}
            try:
                self.merge({"metadata": precondition, "spec": {"replicas": replicas}}, "scale")
            except Refused as refused:
                if refused.code != 409:
                    raise
            else:
                return replicas
        raise Conflict("Something else keeps changing this workload. Try again.")


class Restart(WorkloadAction):
    reason = "Restarted"

    def change(self) -> str:
        metadata = {"annotations": {"kubectl.kubernetes.io/restartedAt": timestamp(timezone.now())}}  # as kubectl does
        self.merge({"spec": {"template": {"metadata": metadata}}})
        return ""
