"""The web process: plain HTTP, TLS, and TLS for the registry alone on the local hosts' bridge."""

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
from console.environment import Environment, StartupError
from nodes.drivers.local import bridge

from .proxies import BehindProxies, OnlyRedirects

logger = logging.getLogger("moorage.web")

EVERYTHING, REGISTRY_ONLY = "console.asgi:application", "console.asgi:registry_only"
LOOK_SECONDS = 1
EVERY_ADDRESS = "0.0.0.0"


class TlsListener(uvicorn.Server):
    def __init__(self, application: str, listening: socket.socket, context: ssl.SSLContext) -> None:
        super().__init__(_config(application, ssl_context_factory=lambda *_: context))
        self.task = asyncio.create_task(self.serve([listening]))

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Web takes them for all

    async def stop(self) -> None:
        self.should_exit = True
        await self.task


class Web(uvicorn.Server):
    """The plain listener, which starts and stops the others."""

    def __init__(self, environment: Environment) -> None:
        listener = {"host": environment.bind, "port": environment.port}
        super().__init__(_config(EVERYTHING, only_redirects=environment.is_exposed, **listener))
        self.bind, self.tls, self.given = environment.bind, environment.tls, console_keys.given_context()
        self.listeners: dict[str, TlsListener] = {}
        self.failing: set[str] = set()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await self._listen_where_wanted()  # first, so that /readyz answers only once TLS does
        if self.tls.is_required and self.bind in self.failing:
            raise StartupError(f"Cannot serve TLS on {self.bind} port {self.tls.port}. Check MOORAGE_TLS_PORT.")
        await super().startup(sockets)
        self.follower = asyncio.create_task(self._follow())

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.follower.cancel()
        await asyncio.gather(super().shutdown(sockets), *(each.stop() for each in self.listeners.values()))

    async def _follow(self) -> None:
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            await self._listen_where_wanted()

    async def _listen_where_wanted(self) -> None:
        if not self.tls.port:
            return
        found = registry.current()
        wanted = [self.bind, *(bridge.addresses() if found and found.is_private else ())]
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
        # Clients name no host when they dial an address, so only a socket of its own can pick a bridge's certificate.
        # Linux allows one beside the socket for every address, and prefers it, if both agree to share the port.
        shares = self.bind == EVERY_ADDRESS and (is_main or self.bind in self.listeners)
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        listening = socket.create_server((address, port), family=family, reuse_port=shares and not is_main)
        try:
            if shares:  # the main one agrees only now, so that it never joins another program's port
                listening.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            names = [name.strip("[]") for name in settings.ALLOWED_HOSTS] if is_main else [address]
            context = (is_main and self.given) or await database_sync_to_async(console_keys.own_context)(names)
        except BaseException:
            listening.close()
            raise
        return TlsListener(EVERYTHING if is_main else REGISTRY_ONLY, listening, context)


def _config(application: str, *, only_redirects: bool = False, **listener: Any) -> uvicorn.Config:
    def load() -> Any:
        served = BehindProxies(import_from_string(application), settings.MOORAGE.trusted_proxies)
        return OnlyRedirects(served, settings.MOORAGE) if only_redirects else served

    return uvicorn.Config(
        load,
        factory=True,
        proxy_headers=False,
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        ws="wsproto",  # the default turns away port-forward, whose subprotocol has a slash in its name
        ws_ping_timeout=None,  # a pong waits behind whatever a slow reader has not taken
        ws_max_size=connections.MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=2,
        **listener,
    )
