"""The base views of all pages."""

from functools import cached_property
from typing import Any, cast

from csp.constants import UNSAFE_INLINE
from csp.decorators import csp_update
from django.contrib import messages
from django.contrib.auth.mixins import LoginRequiredMixin
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.template.response import TemplateResponse
from django.utils.cache import add_never_cache_headers
from django.views.generic import TemplateView
from django_htmx.http import HttpResponseClientRefresh

from console.core.forms.base import restore_input
from console.core.kinds import Kind
from console.core.models import DEFAULT_TENANT, Resource, Tenant, TenantResource, User
from console.core.resource.lookup import Scope
from console.core.values.problems import Conflict, Invalid

from . import shown
from .once import once
from .tags import in_tenant

#: The POST key that asks for the form to be drawn again. Its value names the input that changed. See choose.js.
REDRAW = "_redraw"
#: Decorates a page whose library writes inline styles, as xterm and Swagger UI do.
with_inline_styles = csp_update({"style-src": [UNSAFE_INLINE]})


class Page(LoginRequiredMixin, TemplateView):
    """A page for signed-in users. One URL returns the whole page or, to htmx, only the part that updates live.

    A template that extends `layout` and a view that returns `topics` make a live page. A POST acts only once, in the
    tenant that its form names, and only while the object that the page showed still exists.
    """

    #: Whether the page's form has a tenant selector.
    chooses_tenant = False
    #: Whether a POST that is sent again should act again, because it only reads.
    is_repeatable = False

    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    def topics(self) -> list[str]:
        """Return what the page's websocket listens to: a kind's plural, or `frame.topic(obj)`."""
        return []

    def shown_object(self) -> Resource | None:
        """Return the object that the URL names. A POST is refused if that object has been deleted since."""
        return None

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if request.method == "POST" and request.user.is_authenticated and hasattr(self, "post"):
            view = self._dispatch_post if self.is_repeatable else once(self._dispatch_post)
            response = view(request, *args, **kwargs)
        else:
            response = super().dispatch(request, *args, **kwargs)
        add_never_cache_headers(response)
        return response

    def redraw(self) -> HttpResponse:
        """Draw the form again for another tenant or driver, with what was typed. Nothing is saved."""
        response = self.get(self.request, **self.kwargs)
        if isinstance(response, TemplateResponse) and (form := (response.context_data or {}).get("form")):
            discarded = getattr(form, "settings_inputs", ()) if self.request.POST[REDRAW] == "driver" else ()
            restore_input(form, self.request.POST, without=discarded)
        return response

    def handle_no_permission(self) -> Any:
        return HttpResponseClientRefresh() if self.request.headers.get("HX-Request") else super().handle_no_permission()

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        layout = "fragment.html" if self.request.headers.get("HX-Request") else "base.html"
        obj = self.shown_object()
        return {
            "layout": layout,
            "topics": self.topics(),
            "shown_reference": shown.reference(obj),
            "page_tenant": self._page_tenant(obj),
            "tenant_choice": self._tenant_choice if self.chooses_tenant else None,
            **context,
        }

    def _dispatch_post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        self._copy_choices_to_query()
        if REDRAW in request.POST and "get" in self.http_method_names:
            return self.redraw()
        obj = self.shown_object()  # read before the check, or it could be replaced after it
        try:
            shown.require_present(request)
            return super().dispatch(request, *args, **kwargs)
        except shown.Gone as gone:
            if request.headers.get("HX-Request"):
                return HttpResponse(f"{gone} Reload the page.", status=409, content_type="text/plain")
            context = {"cause": str(gone), "return_url": obj.url() if obj else "/"}
            return render(request, "resource/gone.html", context, status=409)

    def _copy_choices_to_query(self) -> None:
        """Let the tenant and driver in the form override those in the URL that it was opened at."""
        query, posted = self.request.GET.copy(), self.request.POST
        tenant = posted.get("tenant") if self.chooses_tenant else None
        if tenant and tenant != (query.get("tenant") or self.user.tenant.name):
            query["tenant"] = tenant
            query.pop("parent", None)  # the parent belongs to the previous tenant
        if REDRAW in posted and posted.get("driver"):
            query["driver"] = posted["driver"]
        if query != self.request.GET:
            self.request.GET, self.request.META["QUERY_STRING"] = query, query.urlencode()  # type: ignore[assignment]

    def _page_tenant(self, obj: Resource | None) -> str:
        """Return the tenant that the page's links must name. Only a superuser can work in another tenant."""
        if not self.user.is_superuser:
            return ""
        if obj and obj.owning_tenant and obj.owning_tenant.name != DEFAULT_TENANT:
            return obj.owning_tenant.name
        return self.request.GET.get("tenant", "")

    def _tenant_choice(self) -> dict[str, Any]:
        return {"tenants": Tenant.objects.for_user(self.user), "chosen": Scope.of(self.request, Tenant, {}).tenant}


class KindPage(Page):
    """A page of one kind. `self.object` is the object that the URL names, or a 404 if the user cannot view it."""

    kind: Kind = None  # type: ignore[assignment]  # set by `as_view`

    @cached_property
    def scope(self) -> Scope:
        return Scope.of(self.request, self.kind.model, self.kwargs)

    @cached_property
    def object(self) -> Any:
        return self.scope.get(self.kwargs["name"])

    @property
    def chooses_tenant(self) -> bool:  # type: ignore[override]
        model = self.kind.model
        return issubclass(model, TenantResource) and not model.parent_field and "name" not in self.kwargs

    def shown_object(self) -> Resource | None:
        return self.object if "name" in self.kwargs else self.scope.parent

    def list_url(self, parent: Resource | None) -> str:
        if parent:
            return parent.url(self.kind.plural)
        return in_tenant(f"/{self.kind.plural}/", self._page_tenant(self.shown_object()))

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(kind=self.kind, **context)


class ActionPage(KindPage):
    """The view behind a button: does one thing to an object, and stays on the open page. Override `act`."""

    http_method_names = ["post"]

    def act(self, obj: Any) -> None:
        raise NotImplementedError

    def destination(self) -> str:
        """Return where to redirect a request that does not come from htmx."""
        return str(self.object.url())

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        try:
            self.act(self.object)
        except (Invalid, Conflict) as refusal:
            if request.headers.get("HX-Request"):
                return HttpResponse(str(refusal), status=409, content_type="text/plain")
            messages.error(request, str(refusal))
        return HttpResponse(status=204) if request.headers.get("HX-Request") else redirect(self.destination())
