"""What the engine adds to a cluster's pages."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from clusters.models import Cluster
from clusters.values.built import UP_TO_DATE
from console.core.http.attachments import attachment
from console.core.models import User
from console.core.pages.base import ActionPage, KindPage
from console.core.pages.frame import trail
from console.core.pages.reading import TabPage
from console.core.resource import writes
from console.core.values.problems import Conflict, Invalid
from nodes.engine.certificates import renewal, table
from nodes.engine.transfer import adoption, release
from nodes.engine.upgrade import actions
from nodes.engine.upgrade.record import Rollout
from nodes.forms.clusters import AdoptForm, ReleaseForm
from nodes.values.balancers.record import Balancers

MAX_CERTIFICATES = 300


def plan(user: User, cluster: Cluster) -> dict[str, Any]:
    if not cluster.rollout or cluster.custody or cluster.deleted_at:
        return {}
    return {"rollout": Rollout.of(cluster), "standing": cluster.condition(UP_TO_DATE)}


def balancers(user: User, cluster: Cluster) -> dict[str, Any]:
    if not (wanted := (cluster.rke_config or {}).get("loadBalancerVip")) or cluster.custody:
        return {}
    found = Balancers.of(cluster)
    remarks = {
        "Add a pool with the load balancer role to serve this address.": not found.nodes,
        f"It moves to {wanted} with the cluster's plan.": found.address not in ("", wanted),
        "Several hosts claim the address. Let VRRP, IP protocol 112, pass between them.": found.is_split,
        "No host answers for the address. The console does not depend on it.": found.address and not found.active,
    }
    return {"wanted": wanted, "balancers": found, "remark": " ".join(filter(remarks.get, remarks))}


class Approve(ActionPage):
    def act(self, obj: Cluster) -> None:
        actions.approve(self.user, obj, self.request.POST.get("digest", ""))


class Pause(ActionPage):
    def act(self, obj: Cluster) -> None:
        actions.pause(self.user, obj)


class Resume(ActionPage):
    def act(self, obj: Cluster) -> None:
        actions.resume(self.user, obj)


class CertificatesTab(TabPage):
    template_name = "nodes/cluster/certificates.html"
    tab = "certificates"

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        nodes = list(self.object.nodes.filter(imported=False, deleted_at=None))
        rows = table.whole(self.object, nodes)
        return super().get_context_data(
            certificates=rows[:MAX_CERTIFICATES],
            left_out=len(rows[MAX_CERTIFICATES:]),
            read_at=min((node.certificates_read_at for node in nodes if node.certificates_read_at), default=None),
            rotating=[node.name for node in nodes if node.rotation_asked_at],
        )


class ReadCertificates(ActionPage):
    def act(self, obj: Cluster) -> None:
        renewal.ask(self.user, obj, rotate=False)


class RotateCertificates(ActionPage):
    def act(self, obj: Cluster) -> None:
        renewal.ask(self.user, obj, rotate=True)


class Reclaim(ActionPage):
    def act(self, obj: Cluster) -> None:
        release.reclaim(self.user, obj, force="force" in self.request.POST)


class CustodyPage(KindPage):
    template_name = "nodes/cluster/custody.html"
    form_class: type[forms.Form]

    def words(self) -> dict[str, Any]:
        """Raises if the page is not for this user."""
        raise NotImplementedError

    def act(self, given: dict[str, Any]) -> HttpResponse:
        raise NotImplementedError

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.render_to_response(self.get_context_data(form=self.form_class(), **self.words()))

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        form, words = self.form_class(request.POST), self.words()
        try:
            if form.is_valid():
                return self.act(form.cleaned_data)
        except Invalid as invalid:
            for problem in invalid.problems:
                form.add_error(problem.field if problem.field in form.fields else None, str(problem))
        except Conflict as conflict:
            form.add_error(None, str(conflict))
        return self.render_to_response(self.get_context_data(form=form, **words), status=400)


class Release(CustodyPage):
    form_class = ReleaseForm

    def words(self) -> dict[str, Any]:
        writes.require_change(self.user, self.object)
        lead = (
            "The cluster keeps running, and this console stops managing it. You get an encrypted bundle of its keys, "
            "nodes and cloud credentials, which another console adopts. Until one does, you can take it back."
        )
        place = {"trail": trail(self.kind, None, self.object), "cancel_url": self.object.url()}
        return {
            "heading": f"Release {self.object}",
            "lead": lead,
            "submit": "Release, and download the bundle",
            **place,
        }

    def act(self, given: dict[str, Any]) -> HttpResponse:
        text = release.release(self.user, self.object, given["passphrase"])
        return attachment(f"{self.object.name}.bundle", text, "text/plain")


class Adopt(CustodyPage):
    form_class = AdoptForm
    superuser_only = True

    def words(self) -> dict[str, Any]:
        release.require_superuser(self.user)
        lead = "Take over a cluster that another Moorage built, with its pools and nodes. That console steps down."
        place = {"trail": trail(self.kind, None), "cancel_url": self.list_url(None)}
        return {"heading": "Adopt a cluster", "lead": lead, "submit": "Adopt cluster", **place}

    def act(self, given: dict[str, Any]) -> HttpResponse:
        return redirect(adoption.adopt(self.user, self.scope.tenant, adoption.Request(**given)))
