from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render

from console.core.models import Resource, Token
from console.core.pages.base import ActionPage, KindPage
from console.core.pages.frame import trail
from console.core.pages.writing import CreatePage
from console.core.resource import writes
from console.core.values.problems import Conflict, Invalid

from . import roles, rotation
from .forms import RotateForm


def reveal(request: HttpRequest, token: Token) -> HttpResponse:
    """Show a new token's secret in the response that creates it. A redirect would have to store the secret."""
    return render(request, "core/token/created.html", {"object": token, "console_url": settings.MOORAGE.url})


class CreateToken(CreatePage):
    chooses_tenant = False

    def setup(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        """Ignore `?tenant=` unless it is a service account's, since any other token belongs to its creator's tenant."""
        if not request.GET.get("serviceAccount"):
            request.GET = QueryDict()
        super().setup(request, *args, **kwargs)

    def subject(self) -> Resource:
        token = super().subject()
        assert isinstance(token, Token)
        token.service_account_name = self.request.GET.get("serviceAccount", "")
        return token

    def saved(self, obj: Token) -> HttpResponse:
        return reveal(self.request, obj)


class RotateToken(KindPage):
    template_name = "resource/form.html"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        token = self.object
        writes.require_change(self.user, token)
        page = {"form": RotateForm(), "heading": f"Rotate {token}", "submit": "Rotate", "cancel_url": token.url()}
        lead = f"A new token for {token.user} gets the same rights, and is valid for {token.ttl_days} days."
        return super().get_context_data(**page | context, lead=lead, trail=trail(self.kind, None, token))

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        form = RotateForm(request.POST)
        try:
            if form.is_valid():
                return reveal(request, rotation.rotate(self.user, self.object, **form.cleaned_data))
        except (Conflict, Invalid) as refusal:
            form.add_error(None, str(refusal))
        return self.render_to_response(self.get_context_data(form=form), status=400)


class SetRole(ActionPage):
    """Gives `person` the `role` on the object, or takes them off its lists if that is empty."""

    def act(self, obj: Any) -> None:
        person, role = (self.request.POST.get(key, "").replace("\0", "") for key in ("person", "role"))
        roles.set_role(self.user, obj, person, role, is_group=self.request.POST.get("holder") == "group")

    def destination(self) -> str:
        return str(self.object.url("people" if "people" in self.kind.pages else "access"))
