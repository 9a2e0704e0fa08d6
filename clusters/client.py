"""The client for a cluster's API server. Every connection passes the address check."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import Any, Self

import httpcore2 as httpcore
import httpx2 as httpx
from lightkube import ApiError, AsyncClient, KubeConfig
from lightkube.config.models import Cluster, User

from console.core import addresses, ssh

from . import proxy, tunnel
from .connection import Connection

FIELD_MANAGER = "moorage"
TIMEOUT = httpx.Timeout(20, connect=5)
# A watch is silent for long. An API server begins its answer within a minute.
STREAM_TIMEOUT, ANSWER_SECONDS = httpx.Timeout(20, connect=5, read=None), 90
# Where there are several API servers, a dead one is given up on sooner.
FAILOVER_SECONDS = 1.5
# A watch is silent for minutes, so only keep-alives show that its server lost power.
KEEP_ALIVE = [
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    (socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 5),
    (socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 2),
    (socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 8000),
]
#: All that a call to an API server can raise. ValueError is an answer that cannot be decoded.
ERRORS = (httpx.HTTPError, OSError, ValueError)


class _Dialler(httpcore.AnyIOBackend):
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.last_good = ""
        self.tunnels: dict[ssh.Hop, ssh.Session] = {}
        self._tunnelling = asyncio.Lock()

    async def connect_tcp(self, host: str, port: int, timeout: float | None = None, *_: Any, **__: Any) -> Any:
        if through := self.connection.proxy:
            dial = partial(self._dial, timeout=timeout)
            return await proxy.open_stream(through, host, port, trusted=self.connection.trusted, dial=dial)
        return await self._dial(host, port, timeout)

    async def _dial(self, host: str, port: int, timeout: float | None) -> Any:
        candidates = sorted(await self._addresses(host, port), key=lambda address: address != self.last_good)
        for address in candidates:
            is_last = address == candidates[-1]
            try:
                if bastion := self.connection.bastions.get(address):
                    stream = await self._connect_through(bastion, address, port)
                else:
                    patience = timeout if is_last else FAILOVER_SECONDS
                    stream = await super().connect_tcp(address, port, patience, socket_options=KEEP_ALIVE)
            except (httpcore.ConnectError, httpcore.ConnectTimeout, ssh.SshError):
                if is_last:
                    raise
            else:
                self.last_good = address
                return stream

    async def _addresses(self, host: str, port: int) -> list[str]:
        found, names = list[str](), (host, *self.connection.other_hosts)
        for name in names:
            try:
                is_direct = name not in self.connection.bastions
                found += await addresses.resolve(name, port, trusted=self.connection.trusted) if is_direct else [name]
            except addresses.NameNotFound:
                if name == names[-1] and not found:
                    raise
        return found

    async def _connect_through(self, bastion: ssh.Hop, host: str, port: int) -> Any:
        async with self._tunnelling:
            if bastion not in self.tunnels or self.tunnels[bastion].connection.is_closed():
                self.tunnels[bastion] = await ssh.connect(bastion, is_bastion=True)
        return await tunnel.open_stream(self.tunnels[bastion], bastion, host, port)


class _Transport(httpx.AsyncHTTPTransport):
    def __init__(self, connection: Connection, headers: Sequence[tuple[bytes, bytes]], tls: ssl.SSLContext) -> None:
        self.connection, self.dialler, self.headers = connection, _Dialler(connection), headers
        # httpx has no argument for a network backend, so its pool is built here instead.
        self._pool = httpcore.AsyncConnectionPool(
            ssl_context=tls,
            network_backend=self.dialler,
            keepalive_expiry=75,  # past the probes of a large fleet, and short of an API server's own 90
            max_connections=None,  # each watch holds one
        )

    async def aclose(self) -> None:
        try:
            await super().aclose()
        finally:
            for session in self.dialler.tunnels.values():
                session.close()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        request.headers = httpx.Headers([*request.headers.raw, *self.headers])
        if self.connection.token:
            request.headers["Authorization"] = f"Bearer {self.connection.token}"
        if self.connection.tls_server_name:
            request.extensions["sni_hostname"] = self.connection.tls_server_name
        return await super().handle_async_request(request)


class Api(AsyncClient):
    def __init__(
        self, connection: Connection, headers: Sequence[tuple[bytes, bytes]] = (), *, tls: ssl.SSLContext | None = None
    ) -> None:
        """The headers go with every request, as those that impersonate do. `tls` is the connection's, if it is made."""
        self.transport = transport = _Transport(connection, headers, tls or connection.tls_context())
        # lightkube sees only the address. TLS and the credential belong to the transport.
        config = KubeConfig.from_one(cluster=Cluster(server=connection.server, insecure=True), user=User())
        super().__init__(config, timeout=TIMEOUT, field_manager=FIELD_MANAGER, trust_env=False, transport=transport)
        #: For the routes that are not resources.
        self.http = httpx.AsyncClient(base_url=connection.server, transport=transport, timeout=TIMEOUT, trust_env=False)

    async def __aenter__(self) -> Self:
        return self

    async def pass_on(
        self,
        method: str,
        target: bytes,
        headers: Sequence[tuple[bytes, bytes]],
        body: AsyncIterator[bytes] | bytes | None = None,
    ) -> httpx.Response:
        """Someone else's request, with the answer left unread. It keeps no cookie and follows no redirect."""
        base, timeout = self.http.base_url, {"timeout": STREAM_TIMEOUT.as_dict()}
        try:
            url = base.copy_with(raw_path=base.raw_path.rstrip(b"/") + target)
        except httpx.InvalidURL as error:
            raise ValueError(str(error)) from None
        request = httpx.Request(method, url, headers=headers, content=body, extensions=timeout)
        async with asyncio.timeout(ANSWER_SECONDS):
            answer = await self.transport.handle_async_request(request)
        answer.request = request
        return answer

    async def find(self, resource: Any, name: str, namespace: str | None = None) -> Any:
        """None if there is no such object."""
        try:
            return await self.get(resource, name, namespace=namespace)
        except ApiError as error:
            if status_code(error) != 404:
                raise
            return None

    async def ensure(self, *objects: Any) -> None:
        for obj in objects:
            await self.apply(obj, force=True)

    async def discard(self, resource: Any, name: str, namespace: str | None = None) -> None:
        """Delete, unless it is gone already."""
        try:
            await self.delete(resource, name, namespace=namespace)
        except ApiError as error:
            if status_code(error) != 404:
                raise

    async def failing_checks(self) -> list[str]:
        """The API server's own readiness checks that do not pass."""
        answer = await self.http.get("readyz")
        if answer.status_code != 500:
            answer.raise_for_status()
        failing = [line.split()[0].removeprefix("[-]") for line in answer.text.splitlines() if line.startswith("[-]")]
        return [] if answer.is_success else failing or ["readyz"]


def status_code(error: BaseException) -> int | None:
    if isinstance(error, ApiError):
        return error.status.code
    return error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None


def explain(error: BaseException, connection: Connection) -> tuple[str, str]:
    """A condition's reason and message for a failed call."""
    server, code = connection.server, status_code(error)
    if isinstance(error, addresses.AddressRefused):
        return "AddressRefused", str(error)
    if isinstance(error, ssh.SshError):
        return error.reason, str(error)
    if isinstance(error, proxy.ProxyError):
        return "ProxyFailed", str(error)
    if code == 401 and connection.has_expired:
        end = f"{connection.expires_at:%Y-%m-%d %H:%M} UTC"
        return "CredentialExpired", f"The credential for {server} expired on {end}."
    if code == 401:
        return ("Unauthorized", f"{server} does not accept the credential. It may have expired or been revoked.")
    if code == 403:
        detail = error.status.message if isinstance(error, ApiError) else ""
        return "Forbidden", f"The credential lacks a right that Moorage needs. {detail or ''}".strip()
    if isinstance(error, ApiError) and error.status.reason:
        return "ApiError", f"{server} answered {code}: {str(error.status.message)[:500]}"
    for cause in addresses.causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return ("UntrustedCertificate", f"The certificate of {server} is not trusted: {cause.verify_message}.")
    if code or isinstance(error, ValueError):
        return (
            "NotKubernetes",
            f"{server} answered{f' {code}' if code else ''}, but not as a Kubernetes API server does.",
        )
    is_late = isinstance(error, httpx.TimeoutException | TimeoutError)
    return (
        "Unreachable",
        f"Cannot reach {server}: {'it did not answer in time' if is_late else addresses.in_words(error)}.",
    )
