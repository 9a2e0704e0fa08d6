"""The handshakes with a proxy, whose replies are scripted. test_connecting.py uses a real one."""

import asyncio
import base64

import httpcore2 as httpcore
import pytest

from clusters.kube import proxy
from clusters.kube.connection import Proxy

NO_LOGIN = b"\5\0"
CONNECTED = b"\5\0\0\1" + bytes(6)


class ScriptedStream(httpcore.AsyncMockStream):
    """Returns one reply for each read, and then the end of the stream."""

    sent = b""

    async def write(self, buffer, timeout=None):
        self.sent += buffer


def handshake(scheme, *replies, host="127.0.0.1", **login):
    stream = ScriptedStream(list(replies))

    async def connect(*_):
        return stream

    through = Proxy(url=f"{scheme}://proxy.invalid", **login)
    asyncio.run(proxy.open_stream(through, host, 6443, trusted=True, connect=connect))
    return stream


@pytest.mark.parametrize(
    ("scheme", "replies", "message"),
    [
        ("http", [b"SSH-2.0-OpenSSH\r\n\r\n"], "does not answer as an HTTP proxy does"),
        ("http", [], "does not answer as an HTTP proxy does"),
        ("http", [b"HTTP/1.1 403 No\r\n\r\n"], "answered 403 when asked for 127.0.0.1:6443"),
        ("http", [b"HTTP/1.1 407 Who\r\n\r\n"], proxy.WRONG_LOGIN),
        ("socks5", [b"HTTP/1.1 400 Bad Request\r\n\r\n"], "does not answer as a SOCKS5 proxy does"),
        ("socks5", [NO_LOGIN], "closed the connection"),
        ("socks5", [b"\5\xff"], proxy.WRONG_LOGIN),
        ("socks5", [b"\5\2", b"\1\1"], proxy.WRONG_LOGIN),
        ("socks5", [NO_LOGIN, b"\5\2\0\1" + bytes(6)], "answered with SOCKS error 2 when asked for 127.0.0.1:6443"),
    ],
)
def test_each_fault_of_a_proxy_has_its_own_message(scheme, replies, message):
    with pytest.raises(proxy.ProxyError) as caught:
        handshake(scheme, *replies)
    assert str(caught.value) == f"The proxy {scheme}://proxy.invalid {message}."


@pytest.mark.parametrize(
    ("scheme", "replies"),
    [("http", [b"HTTP/1.1 502 Down\r\n\r\n"]), ("socks5", [NO_LOGIN, b"\5\5\0\1" + bytes(6)])],
)
def test_a_server_that_the_proxy_cannot_reach_is_not_the_proxys_fault(scheme, replies):
    with pytest.raises(ConnectionError, match="could not connect to it"):
        handshake(scheme, *replies)


@pytest.mark.parametrize(
    ("scheme", "replies"),
    [
        ("http", b"HTTP/1.0 200 OK\r\nVia: proxy\r\n\r\n"),
        ("socks5", NO_LOGIN + CONNECTED),
        ("socks5", NO_LOGIN + b"\5\0\0\4" + bytes(18)),
        ("socks5", NO_LOGIN + b"\5\0\0\3\5proxy" + bytes(2)),
    ],
)
def test_a_reply_that_arrives_byte_by_byte_is_read_to_its_end(scheme, replies):
    stream = handshake(scheme, *(bytes([byte]) for byte in replies))
    assert asyncio.run(stream.read(1)) == b""


def test_an_http_proxy_gets_the_login_in_utf_8():
    stream = handshake("http", b"HTTP/1.1 200 OK\r\n\r\n", user="zoë", password="pä:ss")
    assert b"Proxy-Authorization: Basic " + base64.b64encode("zoë:pä:ss".encode()) in stream.sent


def test_a_socks_proxy_gets_the_login_in_utf_8():
    stream = handshake("socks5", b"\5\2", b"\1\0", CONNECTED, user="zoë", password="")
    assert "\1\4zoë\0".encode() in stream.sent


def test_an_ipv6_server_is_named_in_brackets():
    stream = handshake("http", b"HTTP/1.1 200 OK\r\n\r\n", host="::1")
    assert stream.sent.startswith(b"CONNECT [::1]:6443 HTTP/1.1\r\nHost: [::1]:6443\r\n")
