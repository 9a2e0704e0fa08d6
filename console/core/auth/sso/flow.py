"""The authorization code flow. allauth speaks the protocol, and this module decides who the user is."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import requests
from allauth.account.utils import get_next_redirect_url, perform_login
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter, get_adapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from allauth.socialaccount.providers.base import AuthError, AuthProcess
from allauth.socialaccount.providers.openid_connect import views as oidc
from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from console.core.models import AuditEntry, IdentityProvider
from console.core.values import origin

from . import accounts, client

logger = logging.getLogger("moorage.sso")

#: allauth raises these for a response of the wrong shape, or a subject that is empty or too long.
MALFORMED = (LookupError, AttributeError, TypeError, ValueError, ImproperlyConfigured)
#: allauth asks its adapter for a session without saying which provider it is for.
_provider: ContextVar[IdentityProvider] = ContextVar("identity_provider")


@never_cache
@require_GET
def start(request: HttpRequest, provider_id: str) -> HttpResponse:
    """Begin a sign-in. It is a GET, since the content security policy lets no form redirect to another host."""
    with _using_provider(provider_id) as provider:
        try:
            protocol = get_adapter().get_provider(request, provider.name)
            return protocol.redirect(request, AuthProcess.LOGIN, get_next_redirect_url(request))
        except (requests.RequestException, *MALFORMED) as error:
            return _refusal(request, _error_message(provider, error), status=502)


@never_cache
@require_GET
def finish(request: HttpRequest, provider_id: str) -> HttpResponse:
    source = origin.Origin(origin.SSO, request.META.get("REMOTE_ADDR", ""))
    with _using_provider(provider_id) as provider, origin.coming_from(source):
        try:
            return oidc.callback(request, provider.name)
        except MALFORMED as error:
            logger.warning("The provider %s sent something unexpected", provider, exc_info=True)
            return _refusal(request, _error_message(provider, error), status=502)


class ProviderAdapter(DefaultSocialAccountAdapter):
    """Stores nothing in allauth's tables, which would hold secrets and tokens in the clear."""

    def list_apps(self, request: HttpRequest, provider: str | None = None, client_id: str | None = None) -> list[Any]:
        chosen = _provider.get(None)
        if not chosen:
            return []
        options = {
            "server_url": chosen.discovery_url,
            "scope": chosen.scopes,
            "oauth_pkce_enabled": True,
            # An ID token must name the configured issuer, whatever the discovery document says.
            "openid_configuration_overrides": {"issuer": chosen.issuer},
        }
        credentials = {"client_id": chosen.client_id, "secret": chosen.client_secret}
        return [SocialApp(provider="openid_connect", provider_id=chosen.name, settings=options, **credentials)]

    def get_requests_session(self) -> requests.Session:
        return client.session(_provider.get())

    def populate_user(self, request: HttpRequest, sociallogin: SocialLogin, data: dict[str, Any]) -> None:
        """allauth's draft of a user is never saved."""

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        """Sign the user in and end allauth's flow, before it signs up or links accounts by e-mail address."""
        provider = _provider.get()
        try:
            user = accounts.user_for(provider, _claims(sociallogin.account.extra_data))
        except accounts.Refused as refusal:
            AuditEntry.record(provider, "SignInFailed", f"Refused the subject {sociallogin.account.uid!a}: {refusal}")
            raise ImmediateHttpResponse(_refusal(request, str(refusal), status=403)) from None
        raise ImmediateHttpResponse(perform_login(request, user, redirect_url=sociallogin.get_redirect_url(request)))

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, error: Any = None, exception: Any = None, extra_context: Any = None
    ) -> None:
        chosen, status = _provider.get(), 401
        if exception:
            message, status = _error_message(chosen, exception), 502
        elif "state" not in extra_context:
            message = "This sign-in was started too long ago, or in another browser."
        elif error == AuthError.CANCELLED:
            message = f"The sign-in was cancelled, or {chosen.title} did not allow it."
        else:
            message = f"{chosen.title} answered with the error '{request.GET.get('error', '')[:60]}'."
        raise ImmediateHttpResponse(_refusal(request, message, status))


@contextmanager
def _using_provider(name: str) -> Iterator[IdentityProvider]:
    provider = get_object_or_404(IdentityProvider, name=name, is_active=True)
    reset_token = _provider.set(provider)
    try:
        yield provider
    finally:
        _provider.reset(reset_token)


def _claims(responses: dict[str, Any]) -> accounts.Claims:
    """Merge the ID token and the user info. allauth neither requires the token nor compares their subjects."""
    token, info = responses.get("id_token") or {}, responses["userinfo"]
    subject = token.get("sub")
    if not isinstance(subject, str) or subject != info.get("sub"):
        raise accounts.Refused("The provider sent no ID token for this person.")
    return {**token, **info}


def _error_message(provider: IdentityProvider, error: Exception) -> str:
    if isinstance(error, requests.RequestException):
        return f"{provider.title} cannot be reached: {client.describe_error(error)}."
    return f"{provider.title} sent no valid answer. An administrator should check its issuer, client ID and secret."


def _refusal(request: HttpRequest, message: str, status: int) -> HttpResponse:
    return render(request, "account/refused.html", {"message": message}, status=status)
