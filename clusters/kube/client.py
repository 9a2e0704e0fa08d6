"""The client for a cluster's API server. Every connection passes the address check."""

import errno
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Self, TypeVar

import httpcore2 as httpcore
import httpx2 as httpx
from lightkube import ApiError, AsyncClient, KubeConfig
from lightkube.config.client_adapter import ConnectionParams
from lightkube.config.models import Cluster, User
from lightkube.core.generic_client import BasicRequest, GenericAsyncClient
from lightkube.models.meta_v1 import Status

from console.core.net import addresses, ssh
from console.core.net.transport import Connector, Transport
from console.core.outcomes import Retry
from console.core.reconcile.run import Run

from . import bastion, decoding, proxy
from .connection import Connection
from .errors import ERRORS, BadResponse, NotOurs, Unreachable, deadline

__all__ = ["ERRORS", "FIELD_MANAGER", "Api", "explain", "status_code"]

FIELD_MANAGER = "moorage"
TIMEOUT = httpx.Timeout(20, connect=5)
#: A watch can be idle for minutes.
STREAM_TIMEOUT = httpx.Timeout(20, connect=5, read=None)
#: An API server starts its response within a minute.
RESPONSE_SECONDS = 90
#: Only keep-alives reveal that the server of an idle watch has lost power.
KEEP_ALIVE = [
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    (socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 5),
    (socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 2),
    (socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 8000),
]
#: The console has run out of files or memory, which is not the cluster's fault.
LOCAL_ERRNOS = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS)


T = TypeVar("T")


class _ClusterConnector(Connector):
    """Adds a connection's proxy, bastions and other API servers to the checked connector."""

    failover_seconds = 1.5
    socket_options = KEEP_ALIVE

    def __init__(self, connection: Connection) -> None:
        super().__init__(trusted=connection.trusted)
        self.connection = connection
        self.first_host = ""
        self.last_good = ""
        self.tunnels = bastion.Tunnels()

    async def connect_tcp(self, host: str, port: int, timeout: float | None = None, *_: Any, **__: Any) -> Any:
        connect = partial(super().connect_tcp, timeout=timeout)
        if self.connection.proxy:
            return await proxy.open_stream(self.connection.proxy, host, port, trusted=self.trusted, connect=connect)
        return await connect(host, port)

    async def resolve(self, host: str, port: int) -> list[str]:
        """Returns the addresses of all API servers, starting with the one that answered last."""
        names = sorted((host, *self.connection.other_hosts), key=lambda name: name != self.first_host)
        candidates: list[str] = []
        for name in names:
            if name in self.connection.bastions:
                candidates.append(name)  # the bastion resolves it
                continue
            try:
                candidates += await super().resolve(name, port)
            except addresses.NameNotFound:
                if name == names[-1] and not candidates:
                    raise
        return sorted(candidates, key=lambda address: address != self.last_good)

    async def connect_address(self, address: str, port: int, timeout: float | None) -> httpcore.AsyncNetworkStream:
        if address in self.connection.bastions:
            stream = await self.tunnels.open_stream(self.connection.bastions[address], address, port)
        else:
            stream = await super().connect_address(address, port, timeout)
        self.last_good = address
        return stream


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except httpx.DecodingError as error:
        raise BadResponse(str(error)) from error
    except (httpx.TransportError, OSError) as error:
        if any(isinstance(cause, OSError) and cause.errno in LOCAL_ERRNOS for cause in addresses.causes(error)):
            raise
        raise Unreachable(addresses.describe_error(error)) from error


class _Response(httpx.Response):
    """A response that raises only ERRORS when it is read."""

    async def aiter_raw(self, *args: Any, **options: Any) -> Any:
        with _translate_errors():
            async for chunk in super().aiter_raw(*args, **options):
                yield chunk

    async def aiter_bytes(self, *args: Any, **options: Any) -> Any:
        with _translate_errors():
            async for chunk in super().aiter_bytes(*args, **options):
                yield chunk

    def json(self, **_: Any) -> Any:
        return decoding.decode(self.content, Any)

    def raise_for_status(self) -> Self:
        if self.is_success:
            return self
        try:
            status = decoding.decode(self.content, Status)
        except (BadResponse, httpx.ResponseNotRead):
            status = Status(message=self.reason_phrase)
        status.code = self.status_code
        raise ApiError(self.request, self, status)


class _ClusterTransport(Transport):
    """Adds the credential to each request, and raises only ERRORS."""

    def __init__(self, connection: Connection, headers: Sequence[tuple[bytes, bytes]], tls: ssl.SSLContext) -> None:
        self.connection, self.headers = connection, headers
        self.connector = _ClusterConnector(connection)
        super().__init__(
            self.connector,
            tls,
            keepalive_expiry=75,  # longer than a large fleet's probe interval, and shorter than an API server's 90
            max_connections=None,  # each watch holds one
        )

    async def aclose(self) -> None:
        try:
            await super().aclose()
        finally:
            self.connector.tunnels.close()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        request.headers = httpx.Headers([*request.headers.raw, *self.headers])
        if self.connection.token:
            request.headers["Authorization"] = f"Bearer {self.connection.token}"
        if self.connection.tls_server_name:
            request.extensions["sni_hostname"] = self.connection.tls_server_name
        with _translate_errors():
            raw = await super().handle_async_request(request)
        return _Response(raw.status_code, headers=raw.headers, stream=raw.stream, extensions=raw.extensions)


class _ResourceClient(GenericAsyncClient):
    """lightkube's client with Moorage's decoding. Lists and watches replace null characters, and `get` does not."""

    def handle_response(self, method: str, resp: httpx.Response, br: BasicRequest) -> Any:
        resp.raise_for_status()
        if br.response_type is None:
            return None
        if method != "list":
            return decoding.decode_object(resp.content, br.response_type)
        page = decoding.decode(decoding.without_nulls(resp.content), decoding.Page)
        br.params["continue"] = page.metadata.token
        items = [decoding.decode_object(item, br.response_type) for item in page.items or ()]
        return bool(page.metadata.token), page.metadata.version, items

    async def watch(self, br: BasicRequest, on_error: Any = None) -> AsyncIterator[tuple[str, Any]]:
        """Resumes when the server ends the stream. Any error is raised."""
        while True:
            async with self._client.stream(br.method, br.url, params=br.params, timeout=STREAM_TIMEOUT) as response:
                if not response.is_success:
                    await response.aread()
                    response.raise_for_status()
                async for line in decoding.lines(response.aiter_bytes()):
                    event = decoding.decode(decoding.without_nulls(line), decoding.Event)
                    if event.type == "ERROR":
                        raise ApiError(status=decoding.decode(event.object, Status))
                    obj = decoding.decode_object(event.object, br.response_type)
                    br.params["resourceVersion"] = obj.metadata.resourceVersion
                    yield event.type, obj


class Api(AsyncClient):
    """A client for one API server, used as `async with`. Its calls raise only ERRORS."""

    def __init__(
        self, connection: Connection, headers: Sequence[tuple[bytes, bytes]] = (), *, tls: ssl.SSLContext | None = None
    ) -> None:
        """`headers` go with every request, as for impersonation. `tls` reuses a context from `tls_context`."""
        transport = self.transport = _ClusterTransport(connection, headers, tls or connection.tls_context())
        # lightkube sees only the address. TLS and the credential belong to the transport.
        config = KubeConfig.from_one(cluster=Cluster(server=connection.server, insecure=True), user=User())
        parameters = ConnectionParams(timeout=TIMEOUT, trust_env=False, transport=transport)  # type: ignore[arg-type]
        self._timeout = TIMEOUT
        self._client = _ResourceClient(parameters, config, field_manager=FIELD_MANAGER)
        #: For the routes that are not resources.
        self.http = transport.client(base_url=connection.server, timeout=TIMEOUT)

    async def __aenter__(self) -> Self:
        return self

    def prefer(self, host: str) -> Self:
        """Tries this one of the connection's hosts first. Call it before the first request."""
        self.transport.connector.first_host = host
        return self

    async def forward(
        self,
        method: str,
        target: bytes,
        headers: Sequence[tuple[bytes, bytes]],
        body: AsyncIterator[bytes] | bytes | None = None,
    ) -> httpx.Response:
        """Forwards a caller's request, and returns the response unread. It keeps no cookie and follows no redirect."""
        base = self.http.base_url
        try:
            url = base.copy_with(raw_path=base.raw_path.rstrip(b"/") + target)
        except httpx.InvalidURL as error:
            raise ApiError(status=Status(code=400, reason="BadRequest", message=str(error))) from None
        request = httpx.Request(
            method, url, headers=headers, content=body, extensions={"timeout": STREAM_TIMEOUT.as_dict()}
        )
        async with deadline(RESPONSE_SECONDS):
            response = await self.transport.handle_async_request(request)
        response.request = request
        return response

    async def find(self, resource: Any, name: str, namespace: str | None = None) -> Any:
        """As `get`, but returns None if there is no such object."""
        try:
            return await self.get(resource, name, namespace=namespace)
        except ApiError as error:
            if status_code(error) != 404:
                raise
            return None

    async def remove(self, obj: Any) -> None:
        """Deletes this object by its uid, and never a later one of the same name. The caller checks ownership."""
        request = self._client.prepare_request("delete", type(obj), None, obj.metadata.name, obj.metadata.namespace)
        response = await self.http.request("DELETE", request.url, json={"preconditions": {"uid": obj.metadata.uid}})
        if response.status_code != 404 and not (response.status_code == 409 and "UID" in response.text):
            response.raise_for_status()

    async def failing_checks(self) -> list[str]:
        """Returns the names of the API server's readiness checks that fail."""
        response = await self.http.get("readyz")
        if response.status_code != 500:
            response.raise_for_status()
        if response.is_success:
            return []
        failing = [line.split()[0].removeprefix("[-]") for line in response.text.splitlines() if line.startswith("[-]")]
        return failing or ["readyz"]


def status_code(error: BaseException) -> int | None:
    return error.status.code if isinstance(error, ApiError) else None


def explain(error: BaseException, connection: Connection) -> tuple[str, str]:
    """Returns a condition's reason and message for one of ERRORS."""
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
        return "Unauthorized", f"{server} does not accept the credential. It may have expired or been revoked."
    if code == 403:
        detail = error.status.message if isinstance(error, ApiError) else ""
        return "Forbidden", f"The credential lacks a right that Moorage needs. {detail or ''}".strip()
    if isinstance(error, ApiError) and (error.status.reason or error.status.status == "Failure"):
        return "ApiError", f"{server} answered {code}: {str(error.status.message)[:500]}"
    for cause in addresses.causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return "UntrustedCertificate", f"The certificate of {server} is not trusted: {cause.verify_message}."
    if code or isinstance(error, BadResponse):
        answered = f"answered {code}" if code else "answered"
        return "NotKubernetes", f"{server} {answered}, but not as a Kubernetes API server does."
    if isinstance(error, httpx.TimeoutException):
        return "Unreachable", f"Cannot reach {server}: it did not answer in time."
    return "Unreachable", f"Cannot reach {server}: {addresses.describe_error(error)}."


def call_api(
    run: Run, connection: Connection, work: Callable[[Api], Awaitable[T]], headers: Sequence[tuple[bytes, bytes]] = ()
) -> T:
    """Runs `work` with a client for the connection. A failed call becomes a Retry that names its cause."""

    async def with_client() -> T:
        async with Api(connection, headers) as api:
            return await work(api)

    try:
        return run.call(with_client)
    except ERRORS as error:
        raise Retry(*explain(error, connection)) from error
