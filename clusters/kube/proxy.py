"""Carries a connection to an API server through the proxy that its kubeconfig names."""

import asyncio
import base64
import re
import ssl
from collections.abc import Awaitable, Callable
from ipaddress import ip_address
from urllib.parse import urlsplit

import httpcore2 as httpcore

from console.core.net import addresses

from .connection import Proxy, in_url

Stream = httpcore.AsyncNetworkStream
PORTS = {"http": 80, "https": 443, "socks5": 1080}
SECONDS = 10
MAX_ANSWER_LENGTH = 16 * 1024
# The answers with which a working proxy says that the server is at fault.
HTTP_UNREACHABLE, SOCKS_UNREACHABLE = (502, 503, 504), (3, 4, 5, 6)
WRONG_LOGIN = "does not accept the user and password in proxy-url"


class ProxyError(OSError):
    pass


async def open_stream(
    proxy: Proxy, host: str, port: int, *, trusted: bool, dial: Callable[[str, int], Awaitable[Stream]]
) -> Stream:
    """`dial` connects to the proxy itself, after the address check."""
    url, target = urlsplit(proxy.url), await _checked_target(host, port, trusted)
    try:
        stream = await dial(str(url.hostname), url.port or PORTS[url.scheme])
        try:
            async with asyncio.timeout(SECONDS):
                if url.scheme == "https":
                    stream = await stream.start_tls(ssl.create_default_context(), url.hostname)
                await (_ask_socks if url.scheme == "socks5" else _ask_http)(stream, proxy, target, port)
        except BaseException:
            await stream.aclose()
            raise
    except TimeoutError:
        raise _refusal(proxy, f"made no connection to {in_url(target)}:{port} in time") from None
    except (httpcore.NetworkError, httpcore.TimeoutException, addresses.NameNotFound) as error:
        raise ProxyError(f"Cannot reach the proxy {proxy.url}: {addresses.describe_error(error)}.") from None
    return stream


async def _checked_target(host: str, port: int, trusted: bool) -> str:
    """A proxy resolves a name where Moorage cannot check, so it is given one only on a superuser's word."""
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


async def _ask_http(stream: Stream, proxy: Proxy, host: str, port: int) -> None:
    lines = [f"CONNECT {in_url(host)}:{port} HTTP/1.1", f"Host: {in_url(host)}:{port}"]
    if proxy.user or proxy.password:
        login = base64.b64encode(f"{proxy.user}:{proxy.password}".encode()).decode()
        lines.append(f"Proxy-Authorization: Basic {login}")
    await stream.write("\r\n".join([*lines, "", ""]).encode())
    answer = b""
    while b"\r\n\r\n" not in answer and len(answer) < MAX_ANSWER_LENGTH and (chunk := await stream.read(1024)):
        answer += chunk
    if not (found := re.match(rb"HTTP/1\.[01] (\d{3})", answer)):
        raise _refusal(proxy, "does not answer as an HTTP proxy does")
    if (code := int(found[1])) in HTTP_UNREACHABLE:
        raise _unreachable(proxy)
    if code // 100 != 2:
        raise _refusal(proxy, WRONG_LOGIN if code == 407 else f"answered {code} when asked for {in_url(host)}:{port}")


async def _ask_socks(stream: Stream, proxy: Proxy, host: str, port: int) -> None:
    """RFC 1928, and RFC 1929 for the password."""

    async def exchange(sent: bytes, size: int) -> bytes:
        await stream.write(sent)
        answer = b""
        while len(answer) < size:
            if not (chunk := await stream.read(size - len(answer))):
                raise _refusal(proxy, "closed the connection")
            answer += chunk
        return answer

    version, method = await exchange(b"\5\2\0\2" if proxy.user else b"\5\1\0", 2)
    if version != 5:
        raise _refusal(proxy, "does not answer as a SOCKS5 proxy does")
    if method and (method != 2 or (await exchange(b"\1" + _counted(proxy.user) + _counted(proxy.password), 2))[1]):
        raise _refusal(proxy, WRONG_LOGIN)
    _, failure, _, kind, first = await exchange(b"\5\1\0" + _socks_address(host) + port.to_bytes(2), 5)
    if failure in SOCKS_UNREACHABLE:
        raise _unreachable(proxy)
    if failure:
        raise _refusal(proxy, f"answered with SOCKS error {failure} when asked for {in_url(host)}:{port}")
    await exchange(b"", {1: 3, 4: 15}.get(kind, first) + 2)  # the rest of its own address, and its port


def _socks_address(host: str) -> bytes:
    try:
        packed = ip_address(host).packed
    except ValueError:
        return b"\3" + _counted(host)
    return (b"\1" if len(packed) == 4 else b"\4") + packed


def _counted(text: str) -> bytes:
    return bytes([len(encoded := text.encode())]) + encoded


def _unreachable(proxy: Proxy) -> ConnectionError:
    return ConnectionError(f"the proxy {proxy.url} could not connect to it")


def _refusal(proxy: Proxy, what: str) -> ProxyError:
    return ProxyError(f"The proxy {proxy.url} {what}.")
