"""Cordon, uncordon, drain and stop-drain, for one node and for a selection."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, cast

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.views import View

from console.core.models import User
from console.core.pages.base import ActionPage, KindPage
from console.core.pages.frame import trail
from console.core.resource import writes
from nodes.forms.scheduling import DrainForm
from nodes.models import Node
from nodes.models.scheduling import CORDON, DRAIN, STOP_DRAIN, UNCORDON
from nodes.scheduling import commands
from nodes.values.drain.options import BY_HAND
from nodes.values.pool_policy import natural_sort_key

MAX_NAMED = 10


def command_each(
    request: HttpRequest, nodes: Iterable[Node], command: str, options: dict[str, Any] | None = None
) -> None:
    """Says on the next page which nodes took the command, and why the others did not."""
    answers = commands.request_each(cast(User, request.user), nodes, command, options)
    if taken := [answer.node.name for answer in answers if answer.accepted]:
        messages.success(request, f"Asked to {commands.VERBS[command]} {_first_of(taken, ', ')}.")
    if refusals := [answer.message for answer in answers if not answer.accepted]:
        messages.error(request, _first_of(refusals, " "))


def _first_of(texts: list[str], between: str) -> str:
    return between.join(texts[:MAX_NAMED]) + (f" ({len(texts) - MAX_NAMED} more)" if texts[MAX_NAMED:] else "")


class CommandButton(ActionPage):
    command: str

    def act(self, obj: Node) -> None:
        commands.request(self.user, obj, self.command)


class Cordon(CommandButton):
    command = CORDON


class Uncordon(CommandButton):
    command = UNCORDON


class StopDrain(CommandButton):
    command = STOP_DRAIN


class SelectionPage(KindPage):
    """Takes the nodes' uids as `node`, and the page to go back to as `next`."""

    @cached_property
    def given(self) -> Any:
        return self.request.POST if self.request.method == "POST" else self.request.GET

    @cached_property
    def nodes(self) -> list[Node]:
        try:
            rows = self.scope.rows().filter(pk__in=self.given.getlist("node"))
        except ValidationError:
            raise Http404 from None
        return sorted(rows, key=lambda node: (node.cluster.name, natural_sort_key(node.name)))

    @cached_property
    def way_back(self) -> str:
        url = self.given.get("next", "")
        return url if url.startswith("/") and url_has_allowed_host_and_scheme(url, None) else "/nodes/"

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if request.user.is_authenticated and not 0 < len(self.nodes) <= commands.MAX_SELECTED:
            messages.error(request, f"Select between 1 and {commands.MAX_SELECTED} nodes that still exist.")
            return redirect(self.way_back)
        return super().dispatch(request, *args, **kwargs)


class CommandSelection(SelectionPage):
    http_method_names = ["post"]
    command: str

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        command_each(request, self.nodes, self.command)
        return redirect(self.way_back)


class CordonSelection(CommandSelection):
    command = CORDON


class UncordonSelection(CommandSelection):
    command = UNCORDON


class StopDrainSelection(CommandSelection):
    command = STOP_DRAIN


class DrainSelection(SelectionPage):
    template_name = "nodes/node/drain_form.html"

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self._show(self._form(None))

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        if "chosen" in request.POST:  # from a list's bar, whose form also holds a token that must stay out of URLs
            query = request.POST.copy()
            for name in query.keys() - {"node", "next"}:
                del query[name]
            return redirect(f"{request.path}?{query.urlencode()}")
        if not (form := self._form(request.POST)).is_valid():
            return self._show(form)
        command_each(request, self.nodes, DRAIN, form.stated)
        return redirect(self.way_back)

    def _form(self, data: Any) -> DrainForm:
        return DrainForm(data, self.nodes[0].drain_options if len(self.nodes) == 1 else BY_HAND)

    def _show(self, form: DrainForm) -> HttpResponse:
        first, refusals = self.nodes[0], {node: node.refusal(DRAIN) for node in self.nodes}
        going = [node for node, refusal in refusals.items() if not refusal]
        context = self.get_context_data(
            form=form,
            nodes=going,
            refusals=list(filter(None, refusals.values())),
            heading=f"Drain {going[0] if len(going) == 1 else f'{len(going)} nodes' if going else 'nodes'}",
            emptied=_left_without_workers(going),
            way_back=self.way_back,
            trail=trail(self.kind, first.cluster, first) if len(self.nodes) == 1 else trail(self.kind, None),
        )
        return self.render_to_response(context, status=400 if form.is_bound else 200)


class DrainNode(DrainSelection):
    @cached_property
    def nodes(self) -> list[Node]:
        writes.require_change(self.user, self.object)
        return [self.object]

    @cached_property
    def way_back(self) -> str:
        return self.object.url()


def _left_without_workers(going: list[Node]) -> list[str]:
    clusters = {node.cluster_id: node.cluster.name for node in going}
    staying = Node.objects.filter(cluster__in=clusters, worker=True, phase="Ready").exclude(
        pk__in=[node.pk for node in going]
    )
    return sorted(clusters[uid] for uid in clusters.keys() - set(staying.values_list("cluster", flat=True)))


PAGES: dict[str, type[View[Any]]] = {"cordon": Cordon, "uncordon": Uncordon, "drain": DrainNode, "stopdrain": StopDrain}
SELECTION_PAGES: dict[str, type[View[Any]]] = {
    "cordon": CordonSelection,
    "uncordon": UncordonSelection,
    "drain": DrainSelection,
    "stopdrain": StopDrainSelection,
}
