"""Chooses each connection's server certificate and trusted authority by the tenant in its SNI host name."""

import logging
import ssl
from concurrent.futures import ThreadPoolExecutor
from weakref import WeakKeyDictionary

from django.db import connection

from clusters.edge.models import Authority
from clusters.pki import certificates, console_keys

from . import names

logger = logging.getLogger("moorage.edge")

LOOKUP_TIMEOUT_SECONDS = 3
#: OpenSSL's X509_V_FLAG_NO_CHECK_TIME. An expired certificate then gets a response that says so, not a bare TLS alert.
IGNORE_EXPIRY = 0x200000


class Contexts:
    def __init__(self) -> None:
        #: The context before SNI. It has no certificate, so a handshake for an unknown mesh fails.
        self.initial = _request_client_certificate(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
        self.initial.sni_callback = self._choose  # type: ignore[assignment]
        self.tenants: WeakKeyDictionary[ssl.SSLContext, str] = WeakKeyDictionary()
        self._by_tenant: dict[str, tuple[str, ssl.SSLContext]] = {}
        # OpenSSL cannot wait for a coroutine, and Django allows no query in the loop's own thread.
        self._thread = ThreadPoolExecutor(1)

    def _choose(self, connecting: ssl.SSLSocket, host: str | None, _: ssl.SSLContext) -> int | None:
        tenant_name = names.tenant_at(host)
        try:
            context = self._thread.submit(self._context_for, tenant_name).result(LOOKUP_TIMEOUT_SECONDS)
        except Exception as error:
            logger.warning("Refused a member's connection, since its mesh could not be read: %r", error)
            return ssl.ALERT_DESCRIPTION_INTERNAL_ERROR
        if not context:
            return ssl.ALERT_DESCRIPTION_UNRECOGNIZED_NAME
        connecting.context, self.tenants[context] = context, tenant_name
        return None

    def _context_for(self, tenant_name: str) -> ssl.SSLContext | None:
        """The authority is read every time, since a tenant can be deleted and its name reused."""
        try:
            authority = Authority.objects.filter(tenant__name=tenant_name).first()
        finally:
            connection.close()
        if not authority:
            return None
        if self._by_tenant.get(tenant_name, [None])[0] != authority.certificate:
            # Long-lived, since the process may run for years. The key never leaves it.
            request = certificates.Request("Moorage host API", names=tuple(names.hosts_of(tenant_name)), client=False)
            context = _request_client_certificate(console_keys.serving(certificates.issue(authority.pair, request)))
            context.load_verify_locations(cadata=authority.certificate)
            self._by_tenant[tenant_name] = authority.certificate, context
        return self._by_tenant[tenant_name][1]


def _request_client_certificate(context: ssl.SSLContext) -> ssl.SSLContext:
    context.verify_mode = ssl.CERT_OPTIONAL
    context.verify_flags |= IGNORE_EXPIRY
    context.options |= ssl.OP_NO_TICKET | ssl.OP_NO_RENEGOTIATION
    context.num_tickets = 0
    return context
