"""The transport for all outbound HTTP. It applies the address policy at the moment of connecting.

A name is resolved once, and the connection goes to the addresses that were checked. So a name that resolves to
something else a moment later (DNS rebinding) gains nothing. The name is still used for TLS and the Host header.

Beside httpx's own errors, a request can raise `addresses.AddressRefused` and `addresses.NameNotFound`.
"""

import ssl
import urllib.request
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import httpcore2 as httpcore
import httpx2 as httpx
from asgiref.sync import async_to_sync

from . import addresses

CONNECT_ERRORS = (httpcore.ConnectError, httpcore.ConnectTimeout, OSError)


class Connector(httpcore.AnyIOBackend):
    """Connects to the first of a host's checked addresses that answers. `trusted` is as in `addresses.check`."""

    #: The timeout for an address that is not the last to try. With None, each gets the request's own.
    failover_seconds: float | None = None
    socket_options: Sequence[tuple[int, int, int]] = ()

    def __init__(self, *, trusted: bool) -> None:
        self.trusted = trusted

    async def connect_tcp(self, host: str, port: int, timeout: float | None = None, *_: Any, **__: Any) -> Any:
        *others, last = await self.resolve(host, port)
        for address in others:
            with suppress(*CONNECT_ERRORS):
                return await self.connect_address(address, port, self.failover_seconds or timeout)
        return await self.connect_address(last, port, timeout)

    async def resolve(self, host: str, port: int) -> list[str]:
        return await addresses.resolve(host, port, trusted=self.trusted)

    async def connect_address(self, address: str, port: int, timeout: float | None) -> httpcore.AsyncNetworkStream:
        return await super().connect_tcp(address, port, timeout, socket_options=self.socket_options)


class Transport(httpx.AsyncHTTPTransport):
    """Sends requests through a Connector. The options are those of httpcore's pool, such as `uds`."""

    def __init__(self, connector: Connector, tls: ssl.SSLContext | None = None, **pool_options: Any) -> None:
        # httpx has no argument for a network backend, so its pool is built here.
        self._pool = httpcore.AsyncConnectionPool(ssl_context=tls, network_backend=connector, **pool_options)

    def client(self, **options: Any) -> httpx.AsyncClient:
        """A client on this transport, which takes no proxy or credential from the environment."""
        return httpx.AsyncClient(transport=self, trust_env=False, **options)


class _BlockingConnector(httpcore.SyncBackend):
    def __init__(self, *, trusted: bool) -> None:
        self.trusted = trusted

    def connect_tcp(self, host: str, port: int, timeout: float | None = None, *_: Any, **__: Any) -> Any:
        *others, last = async_to_sync(addresses.resolve)(host, port, trusted=self.trusted)
        for address in others:
            with suppress(*CONNECT_ERRORS):
                return super().connect_tcp(address, port, timeout)
        return super().connect_tcp(last, port, timeout)


class BlockingTransport(httpx.HTTPTransport):
    """The same as Transport, for a thread that runs no event loop."""

    def __init__(self, tls: ssl.SSLContext | None = None, *, trusted: bool, **pool_options: Any) -> None:
        connector = _BlockingConnector(trusted=trusted)
        self._pool = httpcore.ConnectionPool(ssl_context=tls, network_backend=connector, **pool_options)

    def client(self, **options: Any) -> httpx.Client:
        return httpx.Client(transport=self, trust_env=False, **options)


def download_client(url: httpx.URL, *, trusted: bool, tls: ssl.SSLContext, **options: Any) -> httpx.AsyncClient:
    """A client for one URL, which goes through the environment's proxy if the URL is trusted.

    A proxy connects where Moorage cannot check, so a URL from a tenant never goes through it.
    """
    proxy = urllib.request.getproxies().get(url.scheme)
    if trusted and proxy and not urllib.request.proxy_bypass(url.host):
        return httpx.AsyncClient(proxy=proxy, verify=tls, trust_env=False, **options)
    return Transport(Connector(trusted=trusted), tls).client(**options)
