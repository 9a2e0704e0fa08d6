"""The form pages that have a quota editor, or that are prefilled from the query string."""

from typing import Any

from django.http import HttpRequest, HttpResponse

from console.core.forms import ResourceForm
from console.core.models import Resource
from console.core.pages.writing import CreatePage, EditPage, FormPage
from console.core.resource.lookup import Scope
from tenancy.forms import quota
from tenancy.models import App, NsEmigration, Project, ServiceAccount


class QuotaPage(FormPage):
    template_name = "tenancy/quota_form.html"

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        if quota.PREVIEW_HEADER in request.headers:
            return HttpResponse(quota.render_editor(self.make_form(self.subject(), request.POST)))
        return super().post(request)


class EditWithQuota(QuotaPage, EditPage):
    pass


class CreateWithQuota(QuotaPage, CreatePage):
    pass


class CreateProject(CreateWithQuota):
    def subject(self) -> Resource:
        project = super().subject()
        assert isinstance(project, Project)
        if parent := self.request.GET.get("parent"):
            project.parent_project = self.scope.get(parent)
        return project


class CreateServiceAccount(CreatePage):
    def subject(self) -> Resource:
        account = super().subject()
        assert isinstance(account, ServiceAccount)
        if project := self.request.GET.get("project"):
            account.project = Scope.of(self.request, Project, {}).get(project)
        return account


class CreateEmigration(CreatePage):
    def subject(self) -> Resource:
        move = super().subject()
        assert isinstance(move, NsEmigration)
        move.source_name = self.request.GET.get("namespace", "")
        return move

    def show(self, form: ResourceForm, **context: Any) -> HttpResponse:
        lead = (
            "Its pods keep running. Its users, its isolation and its pull secret become the destination's, "
            "so it can no longer pull this project's images unless the destination is above it."
        )
        return super().show(form, heading="Move a namespace", submit="Move namespace", lead=lead)


class InstallChart(CreatePage):
    def subject(self) -> Resource:
        app = super().subject()
        assert isinstance(app, App)
        app.namespace_name = self.request.GET.get("namespace", "")
        return app

    def show(self, form: ResourceForm, **context: Any) -> HttpResponse:
        lead = "helm installs it with a member's rights, within the namespace's quota."
        return super().show(form, heading="Install a chart", submit="Install", lead=lead)
