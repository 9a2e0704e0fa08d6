"""A namespace's page, its kubeconfig, and the steps of an emigration."""

import base64
from typing import Any

from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from clusters.access import lifetimes
from clusters.kubectl import issuing
from clusters.models import KubectlToken
from console.core.models import User
from console.core.pages.base import KindPage
from console.core.pages.frame import trail
from console.core.values.problems import Conflict, Invalid
from tenancy.models import Namespace, NsEmigration
from tenancy.models.emigrations import ENDED, STAGES
from tenancy.namespaces import kubeconfigs

from .projects import lock_context, renewal_context

STEP_TITLES = (
    "Reserve quota in the destination, and lock the namespace",
    "Detach it from the old project and its users",
    "Create its record in the destination",
    "Attach it to the new project and its users",
    "Delete the old record, and release its quota",
)


class IssueKubeconfig(KindPage):
    """Responds with a page, to show the real expiry. A redirect would require storing the key."""

    http_method_names = ["post"]
    template_name = "tenancy/namespace/kubeconfig.html"

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        record = self.object
        try:
            issued = kubeconfigs.issue(self.user, record, kubeconfigs.parse_valid_days(request.POST.get("validDays")))
        except (Conflict, Invalid) as refusal:
            messages.error(request, f"No kubeconfig was issued. {refusal}")
            return redirect(record)
        context = self.get_context_data(
            object=record,
            issued=issued,
            encoded=base64.b64encode(issued.kubeconfig.encode()).decode(),
            trail=trail(self.kind, record.parent, record),
        )
        return self.render_to_response(context)


class DownloadKubeconfig(issuing.Download):
    def new_token(self) -> KubectlToken:
        record = self.object
        return KubectlToken(tenant=record.tenant, cluster_name=record.cluster_name, namespace=record.namespace)


def overview(user: User, record: Namespace) -> dict[str, Any]:
    moves = NsEmigration.objects.for_display().filter(Q(source=record) | Q(arrival=record)).exclude(stage__in=ENDED)
    return {
        "defaults": record.effective_defaults(),
        **lock_context(user, record.project.lock_holder),
        "may_connect_directly": record.is_usable_by(user),
        "is_moving": moves.exists(),
        "move": moves.for_user(user).first(),
        "default_days": lifetimes.DEFAULT_DAYS,
        "max_days": lifetimes.MAX_DAYS,
        **renewal_context(user, record),
    }


def steps(user: User, move: NsEmigration) -> dict[str, Any]:
    reached = STAGES.index(move.failed_stage or move.stage)
    tones = ["good"] * reached + ["bad" if move.failure else "busy"] + ["idle"] * len(STAGES)
    return {
        "steps": list(zip(STEP_TITLES, STAGES, tones, strict=False)),
        "arrival": move.arrival if move.arrival and move.arrival.is_accessible_to(user, "view") else None,
    }
