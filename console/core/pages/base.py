from functools import cached_property
from typing import Any, cast

from django.contrib import messages
from django.contrib.auth.mixins import LoginRequiredMixin
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.utils.cache import add_never_cache_headers
from django.views.generic import TemplateView
from django_htmx.http import HttpResponseClientRefresh

from ..kinds import Kind
from ..lookup import Scope
from ..models import Resource, User
from ..problems import Conflict, Invalid


class Page(LoginRequiredMixin, TemplateView):
    """One URL gives the whole page or, to htmx, only the part that stays live."""

    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    def topics(self) -> list[str]:
        """What the page's websocket listens to."""
        return []

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        response = super().dispatch(request, *args, **kwargs)
        add_never_cache_headers(response)
        return response

    def handle_no_permission(self) -> Any:
        return HttpResponseClientRefresh() if self.request.headers.get("HX-Request") else super().handle_no_permission()

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        layout = "fragment.html" if self.request.headers.get("HX-Request") else "base.html"
        return {"layout": layout, "topics": self.topics(), **context}


class KindPage(Page):
    kind: Kind = None  # type: ignore[assignment]  # given by the route

    @cached_property
    def scope(self) -> Scope:
        return Scope.of(self.request, self.kind.model, self.kwargs)

    @cached_property
    def object(self) -> Any:
        return self.scope.get(self.kwargs["name"])

    def list_url(self, parent: Resource | None) -> str:
        return parent.url(self.kind.plural) if parent else f"/{self.kind.plural}/"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(kind=self.kind, **context)


class ActionPage(KindPage):
    """A button: does one thing to an object, and stays on the page that was open."""

    http_method_names = ["post"]

    def act(self, obj: Any) -> None:
        raise NotImplementedError

    def destination(self) -> str:
        """Where a plain form ends up."""
        return str(self.object.url())

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        try:
            self.act(self.object)
        except (Invalid, Conflict) as refusal:
            if request.headers.get("HX-Request"):
                return HttpResponse(str(refusal), status=409, content_type="text/plain")
            messages.error(request, str(refusal))
        return HttpResponse(status=204) if request.headers.get("HX-Request") else redirect(self.destination())
