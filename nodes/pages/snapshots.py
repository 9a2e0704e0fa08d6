from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from console.core.pages.base import KindPage
from console.core.pages.frame import trail
from console.core.resource import writes
from console.core.values.problems import Conflict, Invalid
from nodes.engine.snapshots import actions


class RestorePage(KindPage):
    template_name = "nodes/snapshot/restore.html"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        snapshot = self.object
        writes.require_change(self.user, snapshot)
        return super().get_context_data(
            object=snapshot,
            trail=trail(self.kind, snapshot.parent, snapshot),
            members=actions.members(snapshot.cluster),
            lost=self.request.POST.getlist("lost"),
            **context,
        )

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        if request.POST.get("confirm", "").strip() != self.object.cluster.name:
            return self.render_to_response(self.get_context_data(wrong_name=True), status=400)
        try:
            return redirect(actions.restore(self.user, self.object, request.POST.getlist("lost")))
        except (Conflict, Invalid) as refusal:
            return self.render_to_response(self.get_context_data(refusal=str(refusal)), status=409)
