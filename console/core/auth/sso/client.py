"""Calls to an identity provider."""

import socket
import ssl
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import requests
from asgiref.sync import async_to_sync
from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import NewConnectionError

from console.core.models import IdentityProvider
from console.core.net import addresses

SECONDS = 10


class _PlainConnection(HTTPConnection):
    """Connects to the addresses that were checked. The name, which could resolve anew, is only for TLS and Host."""

    def __init__(self, *args: Any, trusted: bool, **options: Any) -> None:
        super().__init__(*args, **options)
        self.trusted = trusted

    def _new_conn(self) -> socket.socket:
        try:
            *others, last = async_to_sync(addresses.resolve)(self.host, self.port, trusted=self.trusted)
            for address in others:
                with suppress(OSError):
                    return socket.create_connection((address, self.port), SECONDS)
            return socket.create_connection((last, self.port), SECONDS)
        except OSError as error:
            raise NewConnectionError(self, str(error)) from error


class _TlsConnection(_PlainConnection, HTTPSConnection):
    pass


class _Checked(HTTPAdapter):
    """Sees each hop. allauth takes an ID token on the strength of TLS, and does not check its signature."""

    def __init__(self, provider: IdentityProvider) -> None:
        self.issuer = urlsplit(provider.issuer.lower())
        self.context = ssl.create_default_context(cadata=provider.ca_certificate or None)
        super().__init__()

    def init_poolmanager(self, *args: Any, **options: Any) -> None:
        super().init_poolmanager(*args, **options, ssl_context=self.context)

    def get_connection_with_tls_context(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> Any:
        target = urlsplit(str(request.url))
        # A superuser supplied the issuer. Any other address is the provider's own word.
        is_issuer = (target.scheme, target.netloc) == (self.issuer.scheme, self.issuer.netloc)
        if target.scheme != "https" and not is_issuer:
            raise requests.ConnectionError(f"it names {target.netloc} without https")
        pool: Any = super().get_connection_with_tls_context(request, *args, **options)
        pool.ConnectionCls = _TlsConnection if target.scheme == "https" else _PlainConnection
        pool.conn_kw["trusted"] = is_issuer
        return pool

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> requests.Response:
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
    return addresses.describe_error(error)
