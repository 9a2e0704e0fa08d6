"""The client for a cluster's API server. Every connection passes the address check."""

import asyncio
import errno
import socket
import ssl
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import httpcore2 as httpcore
import httpx2 as httpx
from lightkube import ApiError, AsyncClient, KubeConfig
from lightkube.config.client_adapter import ConnectionParams
from lightkube.config.models import Cluster, User
from lightkube.core.generic_client import BasicRequest, GenericAsyncClient
from lightkube.models.meta_v1 import Status

from console.core.net import addresses, ssh

from . import bastion as tunnel
from . import decoding, proxy
from .connection import Connection
from .errors import ERRORS, BadAnswer, NotOurs, Unreachable, deadline

__all__ = ["ERRORS", "FIELD_MANAGER", "Api", "explain", "status_code"]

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
#: The console has run out of files or memory, which is no cluster's fault.
OWN_ERRNOS = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS)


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


@contextmanager
def _on_the_wire() -> Iterator[None]:
    try:
        yield
    except httpx.DecodingError as error:
        raise BadAnswer(str(error)) from error
    except (httpx.TransportError, OSError) as error:
        if any(isinstance(each, OSError) and each.errno in OWN_ERRNOS for each in addresses.causes(error)):
            raise
        raise Unreachable(addresses.describe_error(error)) from error


class _Answer(httpx.Response):
    """Reading it raises only ERRORS."""

    async def aiter_raw(self, *args: Any, **options: Any) -> Any:
        with _on_the_wire():
            async for chunk in super().aiter_raw(*args, **options):
                yield chunk

    async def aiter_bytes(self, *args: Any, **options: Any) -> Any:
        with _on_the_wire():
            async for chunk in super().aiter_bytes(*args, **options):
                yield chunk

    def json(self, **_: Any) -> Any:
        return decoding.decode(self.content, Any)

    def raise_for_status(self) -> Self:
        if self.is_success:
            return self
        try:
            status = decoding.decode(self.content, Status)
        except (BadAnswer, httpx.ResponseNotRead):
            status = Status(message=self.reason_phrase)
        status.code = self.status_code
        raise ApiError(self.request, self, status)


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
        with _on_the_wire():
            plain = await super().handle_async_request(request)
        return _Answer(plain.status_code, headers=plain.headers, stream=plain.stream, extensions=plain.extensions)


class _Resources(GenericAsyncClient):
    """lightkube's requests, with our decoding. What is listed or watched can be stored; what `get` gives is exact."""

    def handle_response(self, method: str, resp: httpx.Response, br: BasicRequest) -> Any:
        resp.raise_for_status()
        if br.response_type is None:
            return None
        if method != "list":
            return decoding.decode_object(resp.content, br.response_type)
        page = decoding.decode(decoding.without_nulls(resp.content), decoding.Page)
        br.params["continue"] = page.metadata.token
        items = [decoding.decode_object(each, br.response_type) for each in page.items or ()]
        return bool(page.metadata.token), page.metadata.version, items

    async def watch(self, br: BasicRequest, on_error: Any = None) -> AsyncIterator[tuple[str, Any]]:
        """Resumes when the server ends the stream. Any error is raised."""
        while True:
            async with self._client.stream(br.method, br.url, params=br.params, timeout=STREAM_TIMEOUT) as answer:
                if not answer.is_success:
                    await answer.aread()
                    answer.raise_for_status()
                async for line in decoding.lines(answer.aiter_bytes()):
                    event = decoding.decode(decoding.without_nulls(line), decoding.Event)
                    if event.type == "ERROR":
                        raise ApiError(status=decoding.decode(event.object, Status))
                    obj = decoding.decode_object(event.object, br.response_type)
                    br.params["resourceVersion"] = obj.metadata.resourceVersion
                    yield event.type, obj


class Api(AsyncClient):
    def __init__(
        self, connection: Connection, headers: Sequence[tuple[bytes, bytes]] = (), *, tls: ssl.SSLContext | None = None
    ) -> None:
        """The headers go with every request, as those that impersonate do. `tls` is the connection's, if it is made."""
        self.transport = transport = _Transport(connection, headers, tls or connection.tls_context())
        # lightkube sees only the address. TLS and the credential belong to the transport.
        config = KubeConfig.from_one(cluster=Cluster(server=connection.server, insecure=True), user=User())
        parameters = ConnectionParams(timeout=TIMEOUT, trust_env=False, transport=transport)  # type: ignore[arg-type]
        self._timeout, self._client = TIMEOUT, _Resources(parameters, config, field_manager=FIELD_MANAGER)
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
            raise ApiError(status=Status(code=400, reason="BadRequest", message=str(error))) from None
        request = httpx.Request(method, url, headers=headers, content=body, extensions=timeout)
        async with deadline(ANSWER_SECONDS):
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

    async def remove(self, obj: Any) -> None:
        """Delete the very object that was read, and never a later one of its name. The caller has checked it."""
        request = self._client.prepare_request("delete", type(obj), None, obj.metadata.name, obj.metadata.namespace)
        answer = await self.http.request("DELETE", request.url, json={"preconditions": {"uid": obj.metadata.uid}})
        if answer.status_code != 404 and not (answer.status_code == 409 and "UID" in answer.text):
            answer.raise_for_status()

    async def failing_checks(self) -> list[str]:
        """The API server's own readiness checks that do not pass."""
        answer = await self.http.get("readyz")
        if answer.status_code != 500:
            answer.raise_for_status()
        failing = [line.split()[0].removeprefix("[-]") for line in answer.text.splitlines() if line.startswith("[-]")]
        return [] if answer.is_success else failing or ["readyz"]


def status_code(error: BaseException) -> int | None:
    return error.status.code if isinstance(error, ApiError) else None


def explain(error: BaseException, connection: Connection) -> tuple[str, str]:
    """A condition's reason and message for one of ERRORS."""
    server, code = connection.server, status_code(error)
    if isinstance(error, NotOurs):
        return "NotOurs", str(error)
    if isinstance(error, Unreachable):
        error = error.__cause__ or error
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
    if isinstance(error, ApiError) and (error.status.reason or error.status.status == "Failure"):
        return "ApiError", f"{server} answered {code}: {str(error.status.message)[:500]}"
    for cause in addresses.causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return ("UntrustedCertificate", f"The certificate of {server} is not trusted: {cause.verify_message}.")
    if code or isinstance(error, BadAnswer):
        return (
            "NotKubernetes",
            f"{server} answered{f' {code}' if code else ''}, but not as a Kubernetes API server does.",
        )
    is_late = isinstance(error, httpx.TimeoutException | TimeoutError)
    return (
        "Unreachable",
        f"Cannot reach {server}: {'it did not answer in time' if is_late else addresses.describe_error(error)}.",
    )
