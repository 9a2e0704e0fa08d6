"""The pages and panels of node drivers, credentials and node templates."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect

from console.core.forms import ResourceForm
from console.core.forms.settings import display_rows
from console.core.models import Resource, User
from console.core.pages.base import KindPage
from console.core.pages.writing import CreatePage, EditPage
from console.core.values.secrets import unpack
from nodes.models import CloudCredential, Node, NodeDriver, NodeTemplate
from nodes.models.configured import Configured
from nodes.templates import checks, rotation


def driver_settings(user: User, driver: NodeDriver) -> dict[str, Any]:
    """Show how the plug-in's flags were interpreted, since annotations can correct that."""
    return {"plugin_settings": driver.plugin(driver.release).settings}


class CreateWithDriver(CreatePage):
    def make_form(self, obj: Resource, data: Any = None) -> ResourceForm:
        assert self.kind.form
        initial = {name: self.request.GET.get(name) for name in ("driver", "name", "description")}
        return self.kind.form(obj)(data, instance=obj, actor=self.user, initial=initial)


class CreateTemplate(CreateWithDriver):
    template_name = "nodes/nodetemplate/form.html"


class EditCredential(EditPage):
    def post(self, request: HttpRequest, **route: str) -> HttpResponse:
        """Verify a rotation with the provider before the tenant's lock is taken."""
        form = self.make_form(self.subject(), request.POST)
        if form.is_valid() and (refusal := rotation.why_refused(form.instance)):
            form.add_error(None, refusal)
            return self.show(form)
        return super().post(request, **route)


class TestCredential(KindPage):
    http_method_names = ["post"]

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        test_and_report(request, self.user, self.object)
        return redirect(self.object)


class Choices(KindPage):
    http_method_names = ["post"]

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        return JsonResponse(checks.choices(self.user, self.object, request.POST.dict()))


def test_and_report(request: HttpRequest, user: User, credential: CloudCredential) -> None:
    ready = checks.test_credential(user, credential).condition("Ready")
    result = {True: "passed its test", False: "failed its test", None: "was not tested"}[ready.status]
    level = messages.SUCCESS if ready.status else messages.ERROR
    messages.add_message(request, level, f"{credential} {result}. {ready.message}")


def credential_details(user: User, credential: CloudCredential) -> dict[str, Any]:
    hosts = Node.objects.for_user(user).for_display().filter(custom_config__isnull=False)
    hosts = hosts.filter(credential=credential) | hosts.filter(bastion_credential=credential)
    return {
        "settings": _displayed_settings(credential),
        "users": [*credential.templates.for_user(user).for_display(), *hosts[:50]],
    }


def template_details(user: User, template: NodeTemplate) -> dict[str, Any]:
    return {"settings": _displayed_settings(template), "users": template.pools.for_user(user).for_display()}


def _displayed_settings(obj: Configured) -> list[tuple[str, str]]:
    return display_rows(obj.schema, obj.config, unpack(obj.secret_config))
