"""The panels and pages that the engine adds to a cluster: plan, load balancers, certificates, transfer and restore."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from clusters.models import Cluster
from clusters.values.built import UP_TO_DATE
from console.core.http.attachments import attachment
from console.core.models import User
from console.core.pages.base import ActionPage, KindPage
from console.core.pages.frame import trail
from console.core.pages.reading import TabPage
from console.core.resource import writes
from console.core.values.problems import Conflict, Invalid
from nodes.engine.certificates import table
from nodes.engine.snapshots import actions as snapshot_actions
from nodes.engine.transfer import adoption, release
from nodes.engine.upgrade import actions
from nodes.engine.upgrade.record import Rollout
from nodes.forms.clusters import AdoptForm, ReleaseForm
from nodes.values.balancers.record import Balancers

MAX_CERTIFICATES = 300


def plan(user: User, cluster: Cluster) -> dict[str, Any]:
    if not cluster.rollout or cluster.custody or cluster.deleted_at:
        return {}
    rollout, window = Rollout.of(cluster), cluster.rke.maintenance_window
    is_closed = bool(window and not rollout.starts_now and not window.opened_at(timezone.now()))
    return {
        "rollout": rollout,
        "up_to_date": cluster.condition(UP_TO_DATE),
        "window": window,
        "window_is_closed": is_closed,
    }


def balancers(user: User, cluster: Cluster) -> dict[str, Any]:
    desired = (cluster.rke_config or {}).get("loadBalancerVip")
    if not desired or cluster.custody:
        return {}
    observed = Balancers.of(cluster)
    remarks = []
    if not observed.nodes:
        remarks.append("Add a pool with the load balancer role to serve this address.")
    if observed.address not in ("", desired):
        remarks.append(f"It moves to {desired} with the cluster's plan.")
    if observed.is_split:
        remarks.append("Several hosts claim the address. Let VRRP, IP protocol 112, pass between them.")
    if observed.address and not observed.active:
        remarks.append("No host answers for the address. The console does not depend on it.")
    return {"desired_address": desired, "balancers": observed, "remark": " ".join(remarks)}


class Approve(ActionPage):
    def act(self, obj: Cluster) -> None:
        actions.approve(self.user, obj, self.request.POST.get("digest", ""), now="now" in self.request.POST)


class CertificatesTab(TabPage):
    template_name = "nodes/cluster/certificates.html"
    tab = "certificates"

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        nodes = list(self.object.nodes.filter(imported=False, deleted_at=None))
        rows = table.of_cluster(self.object, nodes)
        return super().get_context_data(
            certificates=rows[:MAX_CERTIFICATES],
            left_out=len(rows[MAX_CERTIFICATES:]),
            read_at=min((node.certificates_read_at for node in nodes if node.certificates_read_at), default=None),
            rotating=[node.name for node in nodes if node.rotation_asked_at],
        )


class Reclaim(ActionPage):
    def act(self, obj: Cluster) -> None:
        release.reclaim(self.user, obj, force="force" in self.request.POST)


class TransferPage(KindPage):
    template_name = "nodes/cluster/transfer.html"
    form_class: type[forms.Form]

    def page_context(self) -> dict[str, Any]:
        """Return the page's heading, texts and links. Raise if the user may not use the page."""
        raise NotImplementedError

    def act(self, data: dict[str, Any]) -> HttpResponse:
        raise NotImplementedError

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.render_to_response(self.get_context_data(form=self.form_class(), **self.page_context()))

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        context = self.page_context()
        form = self.form_class(request.POST)
        try:
            if form.is_valid():
                return self.act(form.cleaned_data)
        except Invalid as invalid:
            for problem in invalid.problems:
                form.add_error(problem.field if problem.field in form.fields else None, str(problem))
        except Conflict as conflict:
            form.add_error(None, str(conflict))
        return self.render_to_response(self.get_context_data(form=form, **context), status=400)


class Release(TransferPage):
    form_class = ReleaseForm

    def page_context(self) -> dict[str, Any]:
        writes.require_change(self.user, self.object)
        lead = (
            "The cluster keeps running, and this console stops managing it. You get an encrypted bundle of its keys, "
            "nodes and cloud credentials, which another console adopts. Until one does, you can take it back."
        )
        return {
            "heading": f"Release {self.object}",
            "lead": lead,
            "submit": "Release, and download the bundle",
            "trail": trail(self.kind, None, self.object),
            "cancel_url": self.object.url(),
        }

    def act(self, data: dict[str, Any]) -> HttpResponse:
        text = release.release(self.user, self.object, data["passphrase"])
        return attachment(f"{self.object.name}.bundle", text, "text/plain")


class Adopt(TransferPage):
    form_class = AdoptForm
    superuser_only = True

    def page_context(self) -> dict[str, Any]:
        release.require_superuser(self.user)
        lead = "Take over a cluster that another Moorage built, with its pools and nodes. That console steps down."
        links = {"trail": trail(self.kind, None), "cancel_url": self.list_url(None)}
        return {"heading": "Adopt a cluster", "lead": lead, "submit": "Adopt cluster", **links}

    def act(self, data: dict[str, Any]) -> HttpResponse:
        return redirect(adoption.adopt(self.user, self.scope.tenant, adoption.Request(**data)))


class RestorePage(KindPage):
    template_name = "nodes/snapshot/restore.html"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        snapshot = self.object
        writes.require_change(self.user, snapshot)
        return super().get_context_data(
            object=snapshot,
            trail=trail(self.kind, snapshot.parent, snapshot),
            members=snapshot_actions.members_to_stop(snapshot.cluster),
            lost=self.request.POST.getlist("lost"),
            **context,
        )

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        if request.POST.get("confirm", "").strip() != self.object.cluster.name:
            return self.render_to_response(self.get_context_data(wrong_name=True), status=400)
        try:
            return redirect(snapshot_actions.restore(self.user, self.object, request.POST.getlist("lost")))
        except (Conflict, Invalid) as refusal:
            return self.render_to_response(self.get_context_data(refusal=str(refusal)), status=409)
