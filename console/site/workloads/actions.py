"""The Scale and Restart actions of a workload."""

from abc import abstractmethod
from typing import Any

from django.utils import timezone

from clusters.kubectl.rights import Acting, Refused
from console.core.models import Event
from console.core.pages.base import ActionPage
from console.core.values.conditions import timestamp
from console.core.values.problems import Conflict

from . import calls, objects
from .pods import NamespacedObjectPage
from .scope import TAB

MAX_REPLICAS = 10_000
MAX_ATTEMPTS = 10


class WorkloadAction(NamespacedObjectPage, ActionPage):
    reason: str

    @abstractmethod
    def change(self, acting: Acting) -> str:
        """Changes the workload, and returns the end of the event's message."""

    def destination(self) -> str:
        return str(self.object.url(TAB))

    def act(self, obj: Any) -> None:
        try:
            detail = self.change(self.acting("change"))
        except Refused as refused:
            raise Conflict(str(refused)) from None
        workload = f"{objects.KINDS[self.kwargs['plural']]} {self.kwargs['namespace']}/{self.kwargs['item']}"
        Event.record(obj, self.reason, f"{self.reason} the {workload}{detail}", actor=self.user)


class Scale(WorkloadAction):
    """Takes `replicas`, or a `step` from the cluster's current count, which the page may not show yet."""

    reason = "Scaled"

    def change(self, acting: Acting) -> str:
        path = self.api_path(self.kwargs["plural"], "scale")
        step = self.request.POST.get("step", "").strip()
        text = self.request.POST.get("replicas", "").strip()
        if step:
            if text or step not in ("1", "-1"):
                raise Conflict("Give either the replicas, or a step of 1 or -1.")
            return f" to {self._step(acting, path, int(step))}"
        if not (text.isascii() and text.isdecimal() and len(text) < 10 and int(text) <= MAX_REPLICAS):
            raise Conflict(f"Enter a whole number of replicas, from 0 to {MAX_REPLICAS:,}.")
        calls.patch(acting, path, {"spec": {"replicas": int(text)}})
        return f" to {int(text)}"

    def _step(self, acting: Acting, path: bytes, step: int) -> int:
        for _ in range(MAX_ATTEMPTS):
            scale = calls.get(acting, path)
            replicas: int = max(scale.get("spec", {}).get("replicas", 0) + step, 0)
            if step > 0 and replicas > MAX_REPLICAS:
                raise Conflict(f"This page scales to at most {MAX_REPLICAS:,} replicas.")
            precondition = {"resourceVersion": scale["metadata"].get("resourceVersion")}
            try:
                calls.patch(acting, path, {"metadata": precondition, "spec": {"replicas": replicas}})
            except Refused as refused:
                if refused.code != 409:
                    raise
            else:
                return replicas
        raise Conflict("Something else keeps changing this workload. Try again.")


class Restart(WorkloadAction):
    reason = "Restarted"

    def change(self, acting: Acting) -> str:
        metadata = {"annotations": {"kubectl.kubernetes.io/restartedAt": timestamp(timezone.now())}}  # as kubectl does
        calls.patch(acting, self.api_path(self.kwargs["plural"]), {"spec": {"template": {"metadata": metadata}}})
        return ""
