from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from console.core.forms import ResourceForm
from console.core.models import LogLine, Resource, User
from console.core.pages.base import KindPage
from console.core.pages.reading import TabPage
from console.core.pages.writing import CreatePage
from console.core.values.problems import Conflict

from .access.grants import issue_kubeconfig
from .kubectl.issuing import as_file
from .models import Cluster

LINES_ON_OVERVIEW = 60


class ImportCluster(CreatePage):
    def subject(self) -> Resource:
        if not self.user.is_staff:
            raise PermissionDenied("Only an administrator can import a cluster.")
        cluster = super().subject()
        assert isinstance(cluster, Cluster)
        cluster.provider_name = Cluster.IMPORTED
        return cluster

    def show(self, form: ResourceForm, **context: Any) -> HttpResponse:
        lead = (
            "Attach a cluster that something else built. Nothing is installed in it, and detaching leaves it running."
        )
        return super().show(form, heading="Import a cluster", submit="Import cluster", lead=lead)


class DownloadKubeconfig(KindPage):
    http_method_names = ["post"]

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        try:
            text = issue_kubeconfig(self.user, self.object).kubeconfig
        except Conflict as conflict:
            messages.error(request, f"No kubeconfig was issued. {conflict}")
            return redirect(self.object)
        return as_file(text, self.object.name)


class LogTab(TabPage):
    template_name = "clusters/cluster/log_tab.html"
    tab = "log"

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        return super().get_context_data(log=LogLine.last(self.object, LogLine.MAX_PER_SUBJECT))


def credential_panel(user: User, cluster: Cluster) -> dict[str, Any]:
    return {"connection": cluster.connection if cluster.provider_name == Cluster.IMPORTED else None}


def progress_panel(user: User, cluster: Cluster) -> dict[str, Any]:
    return {"log": LogLine.last(cluster, LINES_ON_OVERVIEW), "is_built": cluster.condition("Provisioned").status}
