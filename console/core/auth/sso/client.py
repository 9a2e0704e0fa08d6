"""HTTP calls to an identity provider. allauth needs a `requests` session, so this adapts Moorage's transport."""

import io
import ssl
from typing import Any
from urllib.parse import urlsplit

import certifi
import httpx2 as httpx
import requests
from requests.adapters import BaseAdapter

from console.core.models import IdentityProvider
from console.core.net import addresses
from console.core.net.transport import BlockingTransport

TIMEOUT = httpx.Timeout(10)


class _Adapter(BaseAdapter):
    """Sends each of a session's requests, including those that follow a redirect."""

    def __init__(self, provider: IdentityProvider) -> None:
        self.issuer = urlsplit(provider.issuer.lower())
        self.ca_certificate = provider.ca_certificate

    def send(self, request: Any, *_: Any, **__: Any) -> requests.Response:
        target = urlsplit(request.url)
        # A superuser supplied the issuer. Any other address comes from the provider, and is not trusted.
        is_issuer = (target.scheme, target.netloc) == (self.issuer.scheme, self.issuer.netloc)
        # allauth relies on TLS for the ID token, and does not check its signature.
        if target.scheme != "https" and not is_issuer:
            raise requests.ConnectionError(f"it names {target.netloc} without https")
        tls = None
        if target.scheme == "https":
            tls = ssl.create_default_context(cadata=self.ca_certificate or None)
            tls.load_verify_locations(certifi.where())
        try:
            with BlockingTransport(tls, trusted=is_issuer) as transport:
                received = transport.handle_request(_to_httpx(request))
                received.read()
        except (httpx.RequestError, httpx.InvalidURL, OSError) as error:
            if any(isinstance(cause, ssl.SSLError) for cause in addresses.causes(error)):
                raise requests.exceptions.SSLError(error) from error
            raise requests.ConnectionError(error) from error
        response = requests.Response()
        response.request, response.url = request, request.url
        response.status_code, response.reason = received.status_code, received.reason_phrase
        response.headers.update(received.headers)
        response.encoding = requests.utils.get_encoding_from_headers(response.headers)
        response.raw = io.BytesIO(received.content)
        return response

    def close(self) -> None:
        """No connection outlives its request."""


def _to_httpx(request: Any) -> httpx.Request:
    headers = {**request.headers, "Accept-Encoding": "gzip, deflate"}  # `requests` may offer more than httpx decodes
    timeout = {"timeout": TIMEOUT.as_dict()}
    return httpx.Request(request.method, request.url, headers=headers, content=request.body, extensions=timeout)


def session(provider: IdentityProvider) -> requests.Session:
    new_session = requests.Session()
    new_session.trust_env = False
    adapter = _Adapter(provider)
    for scheme in ("http://", "https://"):
        new_session.mount(scheme, adapter)
    return new_session


def describe_error(error: Exception) -> str:
    """Says why a call failed, as a clause. It never quotes a response's body, which can hold a token."""
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"it answered {error.response.status_code}"
    if isinstance(error, requests.JSONDecodeError):
        return "its answer is not JSON"
    return addresses.describe_error(error)
