"""Gives each connection the certificate and the trust of the tenant that it dialled."""

import logging
import ssl
from concurrent.futures import ThreadPoolExecutor
from weakref import WeakKeyDictionary

from django.db import connection

from clusters.edge.models import Authority
from clusters.pki import certificates, console_keys

from . import names

logger = logging.getLogger("moorage.edge")

LOOKUP_SECONDS = 3
#: OpenSSL's X509_V_FLAG_NO_CHECK_TIME. An expired certificate then gets an answer that says so, and not a bare alert.
IGNORE_EXPIRY = 0x200000


class Contexts:
    def __init__(self) -> None:
        #: What each connection starts with. It has no certificate, so one that dials no known mesh ends there.
        self.first = _asking(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
        self.first.sni_callback = self._choose  # type: ignore[assignment]
        self.tenants: WeakKeyDictionary[ssl.SSLContext, str] = WeakKeyDictionary()
        self._by_tenant: dict[str, tuple[str, ssl.SSLContext]] = {}
        # OpenSSL cannot wait for a coroutine, and Django allows no query in the loop's own thread.
        self._thread = ThreadPoolExecutor(1)

    def _choose(self, connecting: ssl.SSLSocket, host: str | None, _: ssl.SSLContext) -> int | None:
        tenant_name = names.tenant_at(host)
        try:
            context = self._thread.submit(self._of, tenant_name).result(LOOKUP_SECONDS)
        except Exception as error:
            logger.warning("A member was turned away, since its mesh could not be read: %r", error)
            return ssl.ALERT_DESCRIPTION_INTERNAL_ERROR
        if not context:
            return ssl.ALERT_DESCRIPTION_UNRECOGNIZED_NAME
        connecting.context, self.tenants[context] = context, tenant_name
        return None

    def _of(self, tenant_name: str) -> ssl.SSLContext | None:
        """Asked each time, since a tenant can be deleted and its name given to another."""
        try:
            authority = Authority.objects.filter(tenant__name=tenant_name).first()
        finally:
            connection.close()
        if not authority:
            return None
        if self._by_tenant.get(tenant_name, [None])[0] != authority.certificate:
            # Its key is only ever in this process, which may run for years.
            request = certificates.Request("Moorage host API", names=tuple(names.hosts_of(tenant_name)), client=False)
            context = _asking(console_keys.serving(certificates.issue(authority.pair, request)))
            context.load_verify_locations(cadata=authority.certificate)
            self._by_tenant[tenant_name] = authority.certificate, context
        return self._by_tenant[tenant_name][1]


def _asking(context: ssl.SSLContext) -> ssl.SSLContext:
    context.verify_mode = ssl.CERT_OPTIONAL
    context.verify_flags |= IGNORE_EXPIRY
    context.options |= ssl.OP_NO_TICKET | ssl.OP_NO_RENEGOTIATION
    context.num_tickets = 0
    return context
