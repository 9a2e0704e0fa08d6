"""The drain form, and the pages that cordon, uncordon or stop draining a selection of nodes."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, cast

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme

from console.core.models import User
from console.core.pages.base import KindPage
from console.core.pages.frame import trail
from console.core.resource import writes
from nodes.forms.scheduling import DrainForm
from nodes.models import Node
from nodes.models.scheduling import CORDON, DRAIN, STOP_DRAIN, UNCORDON
from nodes.scheduling import commands
from nodes.values.drain.options import MANUAL_DEFAULTS
from nodes.values.pool_policy import natural_sort_key

MAX_NAMED = 10


def request_and_report(
    request: HttpRequest, nodes: Iterable[Node], command: str, options: dict[str, Any] | None = None
) -> None:
    """Request the command for each node. The next page says which nodes accepted it, and why the others did not."""
    results = commands.request_all(cast(User, request.user), nodes, command, options)
    if accepted := [result.node.name for result in results if result.accepted]:
        messages.success(request, f"Asked to {commands.VERBS[command]} {_join_first(accepted, ', ')}.")
    if refusals := [result.message for result in results if not result.accepted]:
        messages.error(request, _join_first(refusals, " "))


def _join_first(texts: list[str], separator: str) -> str:
    joined = separator.join(texts[:MAX_NAMED])
    return f"{joined} ({len(texts) - MAX_NAMED} more)" if len(texts) > MAX_NAMED else joined


class SelectionPage(KindPage):
    """A page that takes the nodes' uids as `node`, and the page to return to as `next`."""

    @cached_property
    def params(self) -> Any:
        return self.request.POST if self.request.method == "POST" else self.request.GET

    @cached_property
    def nodes(self) -> list[Node]:
        try:
            rows = self.scope.rows().filter(pk__in=self.params.getlist("node"))
        except ValidationError:
            raise Http404 from None
        return sorted(rows, key=lambda node: (node.cluster.name, natural_sort_key(node.name)))

    @cached_property
    def return_url(self) -> str:
        url = self.params.get("next", "")
        return url if url.startswith("/") and url_has_allowed_host_and_scheme(url, None) else "/nodes/"

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if request.user.is_authenticated and not 0 < len(self.nodes) <= commands.MAX_SELECTED:
            messages.error(request, f"Select between 1 and {commands.MAX_SELECTED} nodes that still exist.")
            return redirect(self.return_url)
        return super().dispatch(request, *args, **kwargs)


class CommandSelection(SelectionPage):
    http_method_names = ["post"]
    command: str

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        request_and_report(request, self.nodes, self.command)
        return redirect(self.return_url)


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
        if "chosen" in request.POST:  # from a list's selection bar, whose CSRF token must stay out of URLs
            query = request.POST.copy()
            for name in query.keys() - {"node", "next"}:
                del query[name]
            return redirect(f"{request.path}?{query.urlencode()}")
        form = self._form(request.POST)
        if not form.is_valid():
            return self._show(form)
        request_and_report(request, self.nodes, DRAIN, form.overrides)
        return redirect(self.return_url)

    def _form(self, data: Any) -> DrainForm:
        return DrainForm(data, self.nodes[0].drain_options if len(self.nodes) == 1 else MANUAL_DEFAULTS)

    def _show(self, form: DrainForm) -> HttpResponse:
        first = self.nodes[0]
        refusals = {node: node.refusal(DRAIN) for node in self.nodes}
        drainable = [node for node, refusal in refusals.items() if not refusal]
        subject = f"{len(drainable)} nodes" if drainable else "nodes"
        context = self.get_context_data(
            form=form,
            nodes=drainable,
            refusals=list(filter(None, refusals.values())),
            heading=f"Drain {drainable[0] if len(drainable) == 1 else subject}",
            clusters_without_workers=_clusters_without_workers(drainable),
            return_url=self.return_url,
            trail=trail(self.kind, first.cluster, first) if len(self.nodes) == 1 else trail(self.kind, None),
        )
        return self.render_to_response(context, status=400 if form.is_bound else 200)


class DrainNode(DrainSelection):
    @cached_property
    def nodes(self) -> list[Node]:
        writes.require_change(self.user, self.object)
        return [self.object]

    @cached_property
    def return_url(self) -> str:
        return self.object.url()


def _clusters_without_workers(drainable: list[Node]) -> list[str]:
    clusters = {node.cluster_id: node.cluster.name for node in drainable}
    workers = Node.objects.filter(cluster__in=clusters, worker=True, phase="Ready")
    with_workers = set(workers.exclude(pk__in=[node.pk for node in drainable]).values_list("cluster", flat=True))
    return sorted(name for uid, name in clusters.items() if uid not in with_workers)
