"""Tunnels a connection to an API server through the proxy that its kubeconfig names.

httpcore speaks CONNECT and socksio speaks SOCKS5. httpx's own proxy support is not used, because it would hand the
proxy a name that Moorage has not checked.
"""

import asyncio
import ssl
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import urlsplit

import httpcore2 as httpcore
from socksio import ProtocolError, socks5

from console.core.net import addresses

from .connection import Proxy, url_host

Stream = httpcore.AsyncNetworkStream
DEFAULT_PORTS = {"http": 80, "https": 443, "socks5": 1080}
HANDSHAKE_SECONDS = 10
# With these replies a working proxy says that the API server is at fault.
HTTP_UNREACHABLE = (502, 503, 504)
SOCKS_UNREACHABLE = (3, 4, 5, 6)
WRONG_LOGIN = "does not accept the user and password in proxy-url"


class ProxyError(OSError):
    """The proxy itself is at fault. The message is a whole sentence for the user."""


async def open_stream(
    proxy: Proxy, host: str, port: int, *, trusted: bool, connect: Callable[[str, int], Awaitable[Stream]]
) -> Stream:
    """`connect` opens the connection to the proxy itself, and checks the proxy's address."""
    url = urlsplit(proxy.url)
    target = await _checked_target(host, port, trusted)
    handshake = _socks_handshake if url.scheme == "socks5" else _http_handshake
    try:
        stream = await connect(str(url.hostname), url.port or DEFAULT_PORTS[url.scheme])
        try:
            async with asyncio.timeout(HANDSHAKE_SECONDS):
                if url.scheme == "https":
                    stream = await stream.start_tls(ssl.create_default_context(), url.hostname)
                await handshake(stream, proxy, target, port)
        except BaseException:
            await stream.aclose()
            raise
    except TimeoutError:
        raise _proxy_error(proxy, f"made no connection to {url_host(target)}:{port} in time") from None
    except (httpcore.ProtocolError, ProtocolError):
        kind = "a SOCKS5" if url.scheme == "socks5" else "an HTTP"
        raise _proxy_error(proxy, f"does not answer as {kind} proxy does") from None
    except (httpcore.NetworkError, httpcore.TimeoutException, addresses.NameNotFound) as error:
        raise ProxyError(f"Cannot reach the proxy {proxy.url}: {addresses.describe_error(error)}.") from None
    return stream


async def _checked_target(host: str, port: int, trusted: bool) -> str:
    """A proxy resolves a name where Moorage cannot check it, so it gets a name only if a superuser supplied it."""
    try:
        checked = await addresses.resolve(host, port, trusted=trusted)
    except addresses.NameNotFound:
        if trusted:
            return host
        raise addresses.AddressRefused(
            f"The name {host} does not resolve here, so its address cannot be checked. "
            "Give the address as server and the name as tls-server-name, or have a superuser import the cluster."
        ) from None
    return host if trusted else checked[0]


async def _http_handshake(stream: Stream, proxy: Proxy, host: str, port: int) -> None:
    target = f"{url_host(host)}:{port}"
    login = (proxy.user.encode(), proxy.password.encode())
    headers = httpcore.Proxy(proxy.url, auth=login if any(login) else None, headers={"Host": target}).headers
    request = httpcore.Request("CONNECT", proxy.url, headers=headers, extensions={"target": target.encode()})
    response = await httpcore.AsyncHTTP11Connection(request.url.origin, stream).handle_async_request(request)
    if response.status in HTTP_UNREACHABLE:
        raise _server_unreachable(proxy)
    if response.status == 407:
        raise _proxy_error(proxy, WRONG_LOGIN)
    if not 200 <= response.status < 300:
        raise _proxy_error(proxy, f"answered {response.status} when asked for {target}")


async def _socks_handshake(stream: Stream, proxy: Proxy, host: str, port: int) -> None:
    protocol = socks5.SOCKS5Connection()

    async def exchange(request: Any, is_complete: Callable[[bytes], bool] = lambda reply: len(reply) >= 2) -> Any:
        protocol.send(request)
        await stream.write(protocol.data_to_send())
        reply = b""
        while not is_complete(reply):  # socksio parses only a whole reply
            chunk = await stream.read(1024)
            if not chunk:
                raise _proxy_error(proxy, "closed the connection")
            reply += chunk
        return protocol.receive_data(reply)

    methods = [socks5.SOCKS5AuthMethod.NO_AUTH_REQUIRED]
    if proxy.user:
        methods.append(socks5.SOCKS5AuthMethod.USERNAME_PASSWORD)
    reply = await exchange(socks5.SOCKS5AuthMethodsRequest(methods))
    if reply.method == socks5.SOCKS5AuthMethod.USERNAME_PASSWORD:
        await exchange(socks5.SOCKS5UsernamePasswordRequest(proxy.user.encode(), proxy.password.encode()))
    if protocol.state != socks5.SOCKS5State.CLIENT_AUTHENTICATED:
        raise _proxy_error(proxy, WRONG_LOGIN)
    request = socks5.SOCKS5CommandRequest.from_address(socks5.SOCKS5Command.CONNECT, (host, port))
    reply = await exchange(request, _is_complete_connect_reply)
    code = reply.reply_code[0]
    if code in SOCKS_UNREACHABLE:
        raise _server_unreachable(proxy)
    if code:
        raise _proxy_error(proxy, f"answered with SOCKS error {code} when asked for {url_host(host)}:{port}")


def _is_complete_connect_reply(reply: bytes) -> bool:
    """The reply's length depends on its address type: IPv4, IPv6, or a name with a length byte (RFC 1928)."""
    return len(reply) > 4 and len(reply) >= {1: 10, 4: 22}.get(reply[3], 7 + reply[4])


def _server_unreachable(proxy: Proxy) -> ConnectionError:
    return ConnectionError(f"the proxy {proxy.url} could not connect to it")


def _proxy_error(proxy: Proxy, what: str) -> ProxyError:
    return ProxyError(f"The proxy {proxy.url} {what}.")
