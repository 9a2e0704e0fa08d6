"""The web process's listeners: plain HTTP, TLS, and a registry-only TLS listener on the local hosts' bridge."""

import asyncio
import logging
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from channels.db import database_sync_to_async
from django.conf import settings
from django.db import DatabaseError
from uvicorn.importer import import_from_string

from clusters import registry
from clusters.kubectl import connections
from clusters.pki import console_keys
from console.environment import Environment, StartupError, listen
from nodes.drivers.local import bridge

from .proxies import BehindProxies, RedirectToTls

logger = logging.getLogger("moorage.web")

APPLICATION = "console.asgi:application"
REGISTRY_ONLY = "console.asgi:registry_only"
POLL_SECONDS = 1
ALL_ADDRESSES = "0.0.0.0"


class TlsListener(uvicorn.Server):
    def __init__(self, application: str, sock: socket.socket, context: ssl.SSLContext) -> None:
        super().__init__(_config(application, ssl_context_factory=lambda *_: context))
        self.task = asyncio.create_task(self.serve([sock]))

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Web handles signals for all listeners

    async def stop(self) -> None:
        self.should_exit = True
        await self.task


class Web(uvicorn.Server):
    """The plain HTTP listener, which also starts and stops the TLS listeners."""

    def __init__(self, environment: Environment) -> None:
        listener = {"host": environment.bind, "port": environment.port}
        super().__init__(_config(APPLICATION, redirect_to_tls=environment.is_exposed, **listener))
        self.bind, self.tls = environment.bind, environment.tls
        self.configured_context = console_keys.configured_tls_context()
        self.listeners: dict[str, TlsListener] = {}
        self.failing: set[str] = set()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await self._sync_listeners()  # first, so that /readyz answers only once TLS does
        if self.tls.is_required and self.bind in self.failing:
            raise StartupError(f"Cannot serve TLS on {self.bind} port {self.tls.port}. Check MOORAGE_TLS_PORT.")
        await super().startup(sockets)
        self.poll_task = asyncio.create_task(self._poll())

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.poll_task.cancel()
        await asyncio.gather(super().shutdown(sockets), *(tls.stop() for tls in self.listeners.values()))

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await self._sync_listeners()

    async def _sync_listeners(self) -> None:
        if not self.tls.port:
            return
        image_registry = registry.current()
        wanted = [self.bind, *(bridge.addresses() if image_registry and image_registry.is_private else ())]
        for address in self.listeners.keys() - wanted:
            await self.listeners.pop(address).stop()
        for address in wanted:
            try:
                if address not in self.listeners:
                    self.listeners[address] = await self._listen(address, self.tls.port)
                self.failing.discard(address)
            except (OSError, DatabaseError) as error:
                if address not in self.failing:
                    logger.warning("No TLS on %s port %s for now: %s", address, self.tls.port, error)
                self.failing.add(address)

    async def _listen(self, address: str, port: int) -> TlsListener:
        is_main = address == self.bind
        # A client sends no SNI for an IP address, so a bridge needs its own socket to get its own certificate.
        # Linux allows that beside a socket on 0.0.0.0, and prefers it, if both set SO_REUSEPORT.
        shares_port = self.bind == ALL_ADDRESSES and (is_main or self.bind in self.listeners)
        sock = listen(address, port, reuse_port=shares_port and not is_main)
        try:
            if shares_port:  # the main socket sets it after binding, so it never shares another program's port
                sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            names = [name.strip("[]") for name in settings.ALLOWED_HOSTS] if is_main else [address]
            if is_main and self.configured_context:
                context = self.configured_context
            else:
                context = await database_sync_to_async(console_keys.self_issued_tls_context)(names)
        except BaseException:
            sock.close()
            raise
        return TlsListener(APPLICATION if is_main else REGISTRY_ONLY, sock, context)


def _config(application: str, *, redirect_to_tls: bool = False, **listener: Any) -> uvicorn.Config:
    def load() -> Any:
        proxied = BehindProxies(import_from_string(application), settings.MOORAGE.trusted_proxies)
        return RedirectToTls(proxied, settings.MOORAGE) if redirect_to_tls else proxied

    return uvicorn.Config(
        load,
        factory=True,
        proxy_headers=False,
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        ws="wsproto",  # the default rejects port-forward, whose subprotocol has a slash in its name
        ws_ping_timeout=None,  # a pong queues behind the data that a slow reader has not read yet
        ws_max_size=connections.MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=2,
        **listener,
    )
