"""Calls to an identity provider."""

import ssl
from typing import Any
from urllib.parse import urlsplit

import requests
from asgiref.sync import async_to_sync
from requests.adapters import HTTPAdapter

from .. import addresses
from ..models import IdentityProvider

SECONDS = 10


class _Checked(HTTPAdapter):
    """Sees each hop. allauth takes an ID token on the strength of TLS, and does not check its signature."""

    def __init__(self, provider: IdentityProvider) -> None:
        self.issuer = urlsplit(provider.issuer.lower())
        self.context = ssl.create_default_context(cadata=provider.ca_certificate or None)
        super().__init__()

    def init_poolmanager(self, *args: Any, **options: Any) -> None:
        super().init_poolmanager(*args, **options, ssl_context=self.context)

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> requests.Response:
        target = urlsplit(str(request.url))
        # A superuser supplied the issuer. Any other address is the provider's own word.
        is_issuer = (target.scheme, target.netloc) == (self.issuer.scheme, self.issuer.netloc)
        if target.scheme != "https" and not is_issuer:
            raise requests.ConnectionError(f"it names {target.netloc} without https")
        try:
            async_to_sync(addresses.resolve)(str(target.hostname), target.port or 443, trusted=is_issuer)
        except OSError as error:
            raise requests.ConnectionError(str(error)) from error
        return super().send(request, *args, **{**options, "timeout": SECONDS})


def session(provider: IdentityProvider) -> requests.Session:
    made, adapter = requests.Session(), _Checked(provider)
    made.trust_env = False
    for scheme in ("http://", "https://"):
        made.mount(scheme, adapter)
    return made


def in_words(error: Exception) -> str:
    """To follow a colon. Never the body of an answer, which can hold a token."""
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"it answered {error.response.status_code}"
    if isinstance(error, requests.JSONDecodeError):
        return "its answer is not JSON"
    return addresses.in_words(error)
