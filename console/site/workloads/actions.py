"""Scale and restart."""

from abc import abstractmethod
from typing import Any

from django.utils import timezone

from clusters.kubectl.rights import Acting, Refused
from console.core.models import Event
from console.core.pages.base import ActionPage
from console.core.values.conditions import timestamp
from console.core.values.problems import Conflict

from . import calls, rows
from .places import TAB
from .pods import InNamespace

MAX_REPLICAS = 10_000
MAX_ATTEMPTS = 10


class WorkloadAction(InNamespace, ActionPage):
    reason: str

    @abstractmethod
    def change(self, acting: Acting) -> str:
        """Returns the end of the event's message."""

    def destination(self) -> str:
        return str(self.object.url(TAB))

    def act(self, obj: Any) -> None:
        try:
            detail = self.change(self.acting("change"))
        except Refused as refused:
            raise Conflict(str(refused)) from None
        what = f"{rows.KINDS[self.kwargs['plural']]} {self.kwargs['namespace']}/{self.kwargs['item']}"
        Event.record(obj, self.reason, f"{self.reason} the {what}{detail}", actor=self.user)


class Scale(WorkloadAction):
    """Takes `replicas`, or a `step` from the number that the cluster has now, which a page may not show yet."""

    reason = "Scaled"

    def change(self, acting: Acting) -> str:
        target = self.target(self.kwargs["plural"], "scale")
        step, text = (self.request.POST.get(name, "").strip() for name in ("step", "replicas"))
        if step:
            if text or step not in ("1", "-1"):
                raise Conflict("Give either the replicas, or a step of 1 or -1.")
            return f" to {self._step(acting, target, int(step))}"
        if not (text.isascii() and text.isdecimal() and len(text) < 10 and int(text) <= MAX_REPLICAS):
            raise Conflict(f"Enter a whole number of replicas, from 0 to {MAX_REPLICAS:,}.")
        calls.patch(acting, target, {"spec": {"replicas": int(text)}})
        return f" to {int(text)}"

    def _step(self, acting: Acting, target: bytes, step: int) -> int:
        for _ in range(MAX_ATTEMPTS):
            scale = calls.get(acting, target)
            replicas: int = max(scale.get("spec", {}).get("replicas", 0) + step, 0)
            if step > 0 and replicas > MAX_REPLICAS:
                raise Conflict(f"This page scales to at most {MAX_REPLICAS:,} replicas.")
            unchanged = {"resourceVersion": scale["metadata"].get("resourceVersion")}
            try:
                calls.patch(acting, target, {"metadata": unchanged, "spec": {"replicas": replicas}})
            except Refused as refused:
                if refused.code != 409:
                    raise
            else:
                return replicas
        raise Conflict("Something else keeps changing this workload. Try again.")


class Restart(WorkloadAction):
    reason = "Restarted"

    def change(self, acting: Acting) -> str:
        marked = {"annotations": {"kubectl.kubernetes.io/restartedAt": timestamp(timezone.now())}}  # as kubectl does
        calls.patch(acting, self.target(self.kwargs["plural"]), {"spec": {"template": {"metadata": marked}}})
        return ""
