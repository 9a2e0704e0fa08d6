"""Scale and restart."""

from typing import Any

from django.utils import timezone

from clusters.kubectl.rights import Refused
from console.core.conditions import timestamp
from console.core.models import Event
from console.core.pages.base import ActionPage
from console.core.problems import Conflict

from . import calls, rows
from .places import TAB
from .pods import InNamespace

MOST_REPLICAS = 10_000


class WorkloadAction(InNamespace, ActionPage):
    def destination(self) -> str:
        return str(self.object.url(TAB))

    def change(self, patch: object, *below: str, reason: str, detail: str = "") -> None:
        plural = self.kwargs["plural"]
        try:
            calls.patch(self.acting("change"), self.target(plural, *below), patch)
        except Refused as refused:
            raise Conflict(str(refused)) from None
        what = f"{rows.KINDS[plural]} {self.kwargs['namespace']}/{self.kwargs['item']}"
        Event.record(self.object, reason, f"{reason} the {what}{detail}", actor=self.user)


class Scale(WorkloadAction):
    def act(self, obj: Any) -> None:
        text = self.request.POST.get("replicas", "").strip()
        if not (text.isascii() and text.isdecimal() and len(text) < 10 and int(text) <= MOST_REPLICAS):
            raise Conflict(f"Enter a whole number of replicas, from 0 to {MOST_REPLICAS:,}.")
        self.change({"spec": {"replicas": int(text)}}, "scale", reason="Scaled", detail=f" to {int(text)}")


class Restart(WorkloadAction):
    def act(self, obj: Any) -> None:
        marked = {"annotations": {"kubectl.kubernetes.io/restartedAt": timestamp(timezone.now())}}  # as kubectl does
        self.change({"spec": {"template": {"metadata": marked}}}, reason="Restarted")
