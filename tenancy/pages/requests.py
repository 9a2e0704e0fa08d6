"""The pages that ask for more quota, and answer."""

from typing import Any

from django.http import HttpResponse

from console.core.forms import ResourceForm
from console.core.models import Resource, User
from console.core.pages.base import ActionPage
from console.core.pages.writing import CreatePage
from tenancy.models import Project, QuotaRequest
from tenancy.projects import usage
from tenancy.quota import requests

MAX_SHOWN = 5


class RequestQuota(CreatePage):
    def subject(self) -> Resource:
        request = super().subject()
        assert isinstance(request, QuotaRequest)
        request.cluster_name = self.request.GET.get("cluster", "")
        return request

    def show(self, form: ResourceForm, **context: Any) -> HttpResponse:
        lead = "Whoever can give it is told, and approves or declines."
        return super().show(form, heading="Request more quota", submit="Send request", lead=lead)


class Approve(ActionPage):
    def act(self, obj: Any) -> None:
        requests.approve(self.user, obj, self.request.POST.get("comment", "").replace("\0", ""))


class Decline(ActionPage):
    def act(self, obj: Any) -> None:
        requests.decline(self.user, obj, self.request.POST.get("comment", "").replace("\0", ""))


def overview(user: User, request: QuotaRequest) -> dict[str, Any]:
    may_decide = not request.decision and request.can_be_decided_by(user)
    names = usage.in_order(request.hard)
    return {
        "amounts": [
            (usage.TITLES.get(name, name), request.earlier_hard.get(name), request.hard[name]) for name in names
        ],
        "may_decide": may_decide,
        "obstacle": requests.why_not_grantable(request, request.project) if may_decide else "",
    }


def pending_around(user: User, project: Project) -> dict[str, Any]:
    """The project's own requests that have no answer, and those of the projects below it."""
    return {"pending_requests": project.in_subtree(QuotaRequest).filter(decision="")[:MAX_SHOWN]}
