"""The pages that lead through a takeover."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from clusters.models import Cluster
from console.core.formats import yaml
from console.core.models import User
from console.core.pages.base import ActionPage, KindPage
from console.core.pages.frame import trail
from console.core.pages.reading import TabPage
from console.core.resource import writes
from console.core.values.problems import Conflict, Invalid
from nodes.forms.takeover import TakeoverForm
from nodes.models import Takeover
from nodes.takeover import actions
from nodes.values import takeover as phases

LEAD = (
    "Moorage signs in to the hosts, and reports what a takeover would keep, change and restart. That changes nothing."
)
#: The stages that the page shows, each with the phases that belong to it.
STAGES = {
    "Inspect": (phases.INSPECTING, phases.BLOCKED, phases.ROLLED_BACK),
    "Approve": (phases.AWAITING_APPROVAL,),
    "Convert": (phases.CONVERTING, phases.ROLLING_BACK),
    "Finish": (phases.CONVERTED, phases.FINISHING),
}


def notice(user: User, cluster: Cluster) -> dict[str, Any]:
    return {"takeover": Takeover.of(cluster)} if cluster.is_being_taken_over else {}


class TakeoverPage(TabPage):
    template_name = "nodes/takeover/page.html"
    tab = "takeover"
    needs_change = True

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        takeover = Takeover.of(self.object)
        phase = takeover.phase if takeover else phases.INSPECTING
        current = next((number for number, each in enumerate(STAGES.values()) if phase in each), len(STAGES))
        report = takeover.report if takeover else None
        return super().get_context_data(
            takeover=takeover,
            report=report,
            steps=takeover.steps if takeover else [],
            settings_text=yaml.dump(report.config) if report and report.config else "",
            stages=[
                {"title": title, "is_done": n < current, "is_current": n == current} for n, title in enumerate(STAGES)
            ],
            is_imported=self.object.provider_name == Cluster.IMPORTED,
        )


class StartTakeover(KindPage):
    template_name = "resource/form.html"

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self._show(TakeoverForm(self.user, self.object))

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        writes.require_change(self.user, self.object)
        form = TakeoverForm(self.user, self.object, request.POST)
        try:
            if form.is_valid():
                actions.start(self.user, self.object, form.request())
                return redirect(self.object.url("takeover"))
        except Invalid as invalid:
            for problem in invalid.problems:
                form.add_error(form.field_for(problem.field), problem.message)
        except Conflict as conflict:
            form.add_error(None, str(conflict))
        return self._show(form, status=400)

    def _show(self, form: TakeoverForm, status: int = 200) -> HttpResponse:
        writes.require_change(self.user, self.object)
        context = {"heading": f"Take over {self.object}", "lead": LEAD, "submit": "Inspect", "form": form}
        links = {"trail": trail(self.kind, None, self.object), "cancel_url": self.object.url("takeover")}
        return self.render_to_response(self.get_context_data(**context, **links), status=status)


class TakeoverAction(ActionPage):
    """The buttons of the takeover's page. `do` names the one that was pressed."""

    def act(self, obj: Cluster) -> None:
        posted = self.request.POST
        match posted.get("do"):
            case "inspect":
                actions.start(self.user, obj, {})
            case "approve":
                actions.approve(self.user, obj, posted.get("digest", ""), fence="fence" in posted)
            case "resume":
                actions.resume(self.user, obj)
            case "rollback":
                actions.roll_back(self.user, obj, force="force" in posted)
            case "finish":
                actions.finish(self.user, obj, force="force" in posted)
            case "discard":
                actions.discard(self.user, obj)
            case _:
                writes.require_change(self.user, obj)
                raise Conflict("Press one of the buttons on the takeover's page.")

    def destination(self) -> str:
        return str(self.object.url("takeover"))
