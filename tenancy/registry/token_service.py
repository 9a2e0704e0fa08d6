"""Trades an API token or a pull secret for a token that the registry takes."""

import base64

from django.http import HttpRequest, JsonResponse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods
from rest_framework.exceptions import AuthenticationFailed

from clusters import registry
from clusters.pki import console_keys
from console.core.values.conditions import timestamp
from tenancy.values import registry_protocol

from . import callers, tokens


@csrf_exempt
@never_cache
@require_http_methods(["GET", "POST"])
def issue(request: HttpRequest) -> JsonResponse:
    """Most clients GET with Basic. containerd first tries OAuth's POST."""
    if not (found := registry.current()):
        return JsonResponse(registry_protocol.error("UNSUPPORTED", registry.absence()), status=404)
    try:
        caller = callers.holding(_password(request).strip())
    except AuthenticationFailed as refusal:
        # With no challenge, which would have a browser ask for a password.
        return JsonResponse(registry_protocol.error("UNAUTHORIZED", str(refusal)), status=401)
    asked = registry_protocol.asked_in((request.POST or request.GET).getlist("scope"))
    # Asking for too much is no error: clients ask to push when they only look, and to pull wherever a layer may be.
    access = {name: granted for name, actions in asked.items() if (granted := actions & caller.rights(name).actions)}
    token = tokens.sign(console_keys.signer(), found, tokens.Claims(caller.subject, access))
    life = {"expires_in": tokens.lifetime(found), "issued_at": timestamp(timezone.now())}
    return JsonResponse({"token": token, "access_token": token, **life})


def _password(request: HttpRequest) -> str:
    """A token says whose it is, so the user name is not read."""
    if given := request.POST.get("password") or request.POST.get("refresh_token"):
        return given
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    try:
        return base64.b64decode(encoded).decode().rpartition(":")[2] if scheme.lower() == "basic" else ""
    except ValueError:
        return ""
