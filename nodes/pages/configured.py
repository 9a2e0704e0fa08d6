"""The pages of credentials and templates."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect

from console.core.forms import ResourceForm
from console.core.forms.settings import shown
from console.core.models import Resource, User
from console.core.pages.base import ActionPage, KindPage
from console.core.pages.writing import CreatePage, EditPage
from console.core.values.secrets import unpack
from nodes.models import CloudCredential, Node, NodeTemplate
from nodes.models.configured import Configured
from nodes.templates import checks, rotation


class CreateWithDriver(CreatePage):
    def make_form(self, obj: Resource, data: Any = None) -> ResourceForm:
        assert self.kind.form
        initial = {name: self.request.GET.get(name) for name in ("driver", "name", "description")}
        return self.kind.form(obj)(data, instance=obj, actor=self.user, initial=initial)


class CreateTemplate(CreateWithDriver):
    template_name = "nodes/nodetemplate/form.html"


class EditCredential(EditPage):
    def post(self, request: HttpRequest, **route: str) -> HttpResponse:
        """The provider is asked before the tenant's lock is taken."""
        form = self.make_form(self.subject(), request.POST)
        if form.is_valid() and (refusal := rotation.refusal(form.instance)):
            form.add_error(None, refusal)
            return self.show(form)
        return super().post(request, **route)


class TestCredential(KindPage):
    http_method_names = ["post"]

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        test_and_tell(request, self.user, self.object)
        return redirect(self.object)


class Choices(KindPage):
    http_method_names = ["post"]

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        return JsonResponse(checks.choices(self.user, self.object, request.POST.dict()))


class CheckTemplate(ActionPage):
    def act(self, obj: NodeTemplate) -> None:
        checks.check_again(self.user, obj)


def test_and_tell(request: HttpRequest, user: User, credential: CloudCredential) -> None:
    ready = checks.test_credential(user, credential).condition("Ready")
    verdict = {True: "passed its test", False: "failed its test", None: "was not tested"}[ready.status]
    level = messages.SUCCESS if ready.status else messages.ERROR
    messages.add_message(request, level, f"{credential} {verdict}. {ready.message}")


def credential_details(user: User, credential: CloudCredential) -> dict[str, Any]:
    hosts = Node.objects.for_user(user).for_display().filter(custom_config__isnull=False)
    hosts = hosts.filter(credential=credential) | hosts.filter(bastion_credential=credential)
    return {
        "settings": _settings(credential),
        "users": [*credential.templates.for_user(user).for_display(), *hosts[:50]],
    }


def template_details(user: User, template: NodeTemplate) -> dict[str, Any]:
    return {"settings": _settings(template), "users": template.pools.for_user(user).for_display()}


def _settings(obj: Configured) -> list[tuple[str, str]]:
    return shown(obj.schema, obj.config, unpack(obj.secret_config))
