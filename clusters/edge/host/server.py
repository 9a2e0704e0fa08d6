"""The host API's TLS listener. It uses Tornado, which exposes the client certificate and needs no thread per client."""

import asyncio
import logging
import signal
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from channels.db import database_sync_to_async
from tornado import httpserver, iostream, web

from clusters.edge.pki import credentials
from console.core.models import DEFAULT_TENANT, Tenant
from console.core.ops.replicas import presence

from . import routes
from .calls import Call, Refusal, Response
from .limits import MAX_BODY_BYTES
from .tls import Contexts

THREADS = 4
MAX_CONNECTIONS = 900
MAX_FROM_ONE_ADDRESS = 300
#: For a handshake with its headers, for a pause between calls, and for a body.
TIMEOUT_SECONDS = 30
MAX_HEADER_BYTES = 16 * 1024


@web.stream_request_body
class Handler(web.RequestHandler):
    def initialize(self, contexts: Contexts, threads: ThreadPoolExecutor) -> None:
        self.contexts, self.threads, self.body = contexts, threads, bytearray()

    def prepare(self) -> None:
        stream: Any = self.request.connection.stream  # type: ignore[union-attr]
        self.tenant_name = self.contexts.tenants[stream.socket.context]
        self.certificate = stream.socket.getpeercert(binary_form=True)
        length = self.request.headers.get("Content-Length", "")
        if length.isdecimal() and (len(length) > 9 or int(length) > MAX_BODY_BYTES):
            self._send(Refusal(413, "A body may have at most 1 MiB.").response)

    def data_received(self, chunk: bytes) -> None:
        self.body += chunk

    async def get(self, *_: str) -> None:
        request = self.request
        call = Call(
            method=str(request.method),
            path=request.path,
            tenant_name=self.tenant_name,
            address=str(request.remote_ip),
            certificate=self.certificate,
            cluster_name=request.headers.get("X-FabEdge-Cluster", ""),
            authorization=request.headers.get("Authorization", ""),
            body=bytes(self.body),
        )
        self._send(await database_sync_to_async(routes.handle, thread_sensitive=False, executor=self.threads)(call))

    post = put = get

    def write_error(self, status_code: int, **_: Any) -> None:
        message = "The host has no such method." if status_code == 405 else "The host failed. Its log has the cause."
        self._send(Refusal(status_code, message).response)

    def log_exception(self, *failure: Any) -> None:
        if not isinstance(failure[1], web.HTTPError):  # Tornado's default would log the request too
            logging.getLogger("moorage.edge").error("A call to the host API failed", exc_info=failure)

    def _send(self, response: Response) -> None:
        self.set_status(response.status)
        self.clear_header("Server")
        self.set_header("Content-Type", response.content_type)
        self.set_header("X-Content-Type-Options", "nosniff")
        self.finish(response.body or None)


class Server(httpserver.HTTPServer):
    """Limits connections, so that one address cannot use up the process's file descriptors."""

    def initialize(self, *args: Any, **options: Any) -> None:
        super().initialize(*args, **options)
        self.addresses: dict[iostream.IOStream, str] = {}

    def handle_stream(self, stream: iostream.IOStream, address: tuple[Any, ...]) -> None:
        is_over_limit = Counter(self.addresses.values())[address[0]] >= MAX_FROM_ONE_ADDRESS
        if is_over_limit or len(self.addresses) >= MAX_CONNECTIONS:
            stream.close()
            return
        self.addresses[stream] = address[0]
        super().handle_stream(stream, address)

    def on_close(self, server_conn: Any) -> None:
        del self.addresses[server_conn.stream]
        super().on_close(server_conn)


async def serve(listening: socket.socket, stopping: asyncio.Event) -> None:
    for name in ("tornado.general", "tornado.access"):  # they would log every failed handshake
        logging.getLogger(name).setLevel(logging.CRITICAL)
    await database_sync_to_async(_create_default_authority)()
    contexts, threads = Contexts(), ThreadPoolExecutor(THREADS)
    server = Server(
        web.Application([(".*", Handler, {"contexts": contexts, "threads": threads})]),
        ssl_options=contexts.initial,
        max_header_size=MAX_HEADER_BYTES,
        max_body_size=MAX_BODY_BYTES,
        idle_connection_timeout=TIMEOUT_SECONDS,
        body_timeout=TIMEOUT_SECONDS,
    )
    listening.setblocking(False)
    server.add_socket(listening)
    await stopping.wait()
    server.stop()
    await server.close_all_connections()


def run(listening: socket.socket) -> None:
    async def until_signalled() -> None:
        stopping = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        await serve(listening, stopping)

    presence.join("edge", listening.getsockname()[1])
    asyncio.run(until_signalled())


def _create_default_authority() -> None:
    """The bare address then completes a handshake even before any edge cluster exists."""
    credentials.authority_of(Tenant.objects.get(name=DEFAULT_TENANT))
