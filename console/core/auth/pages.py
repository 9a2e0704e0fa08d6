"""The routes below /accounts/, and the page that resets someone's second factor."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from allauth.account import views as account
from allauth.mfa.base import views as mfa
from allauth.mfa.recovery_codes import views as recovery
from allauth.mfa.totp import views as totp
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.views.decorators.cache import never_cache

from console.core.models import IdentityProvider
from console.core.pages.base import KindPage
from console.core.pages.frame import trail
from console.core.resource import writes
from console.core.values.problems import Conflict

from . import twofactor
from .sso import flow

View = Callable[..., HttpResponse]


class SignIn(account.LoginView):
    def get_context_data(self, **context: Any) -> dict[str, Any]:
        providers = IdentityProvider.objects.filter(is_active=True).only("name", "display_name")
        return super().get_context_data(providers=providers, **context)


class ResetTwoFactor(KindPage):
    template_name = "core/user/reset_two_factor.html"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        writes.require_change(self.user, self.object)
        return super().get_context_data(object=self.object, trail=trail(self.kind, None, self.object))

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        try:
            twofactor.reset(self.user, self.object)
            messages.success(request, f"{self.object} now signs in with a password alone.")
        except Conflict as refusal:
            messages.error(request, str(refusal))
        return redirect(self.object)


def _for_password_users(view: View) -> View:
    """Refuse the view to users who sign in through an identity provider."""

    @never_cache
    @login_required
    @wraps(view)
    def checked(request: Any) -> HttpResponse:
        if provider := request.user.identity_provider:
            raise PermissionDenied(f"You sign in through {provider.title}, which keeps your password and any codes.")
        return view(request)

    return checked


def account_routes() -> list[URLPattern]:
    password_routes = {
        "password/": (account.password_change, "account_change_password"),
        "confirm/": (account.reauthenticate, "account_reauthenticate"),
        "2fa/": (mfa.index, "mfa_index"),
        "2fa/on/": (totp.activate_totp, "mfa_activate_totp"),
        "2fa/off/": (totp.deactivate_totp, "mfa_deactivate_totp"),
        "2fa/codes/": (recovery.view_recovery_codes, "mfa_view_recovery_codes"),
        "2fa/codes/new/": (recovery.generate_recovery_codes, "mfa_generate_recovery_codes"),
    }
    return [
        path("login/", SignIn.as_view(), name="account_login"),
        path("login/code/", twofactor.require_code(mfa.authenticate), name="mfa_authenticate"),
        path("logout/", account.logout, name="account_logout"),
        path("inactive/", account.account_inactive, name="account_inactive"),
        path("oidc/<provider_id>/login/", flow.start, name="openid_connect_login"),
        path("oidc/<provider_id>/login/callback/", flow.finish, name="openid_connect_callback"),
        *(path(route, _for_password_users(view), name=name) for route, (view, name) in password_routes.items()),
    ]
