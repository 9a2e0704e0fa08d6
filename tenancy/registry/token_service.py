"""The registry's token service: exchanges an API token or a pull secret for a registry token."""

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
    """Most clients send a GET with Basic authentication. containerd first tries an OAuth POST."""
    current = registry.current()
    if not current:
        return JsonResponse(registry_protocol.error("UNSUPPORTED", registry.unavailable_reason()), status=404)
    try:
        caller = callers.authenticate(_password(request).strip())
    except AuthenticationFailed as refusal:
        # No WWW-Authenticate header, which would make a browser prompt for a password.
        return JsonResponse(registry_protocol.error("UNAUTHORIZED", str(refusal)), status=401)
    requested = registry_protocol.parse_scopes((request.POST or request.GET).getlist("scope"))
    # Excess scopes are dropped, not refused: clients routinely request push, and pull on other repositories.
    granted = {name: actions & caller.rights(name).actions for name, actions in requested.items()}
    access = {name: actions for name, actions in granted.items() if actions}
    token = tokens.sign(console_keys.signer(), current, tokens.Claims(caller.subject, access))
    validity = {"expires_in": tokens.lifetime(current), "issued_at": timestamp(timezone.now())}
    return JsonResponse({"token": token, "access_token": token, **validity})


def _password(request: HttpRequest) -> str:
    """Ignores the user name, because the token identifies its owner."""
    if given := request.POST.get("password") or request.POST.get("refresh_token"):
        return given
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    try:
        return base64.b64decode(encoded).decode().rpartition(":")[2] if scheme.lower() == "basic" else ""
    except ValueError:
        return ""
