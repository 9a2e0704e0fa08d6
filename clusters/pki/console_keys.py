"""The console's own keys: the authority behind its TLS address, and the signer of registry tokens."""

import secrets
import ssl
import tempfile
from collections.abc import Iterable
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from clusters.models import ConsoleKey
from console.core.http.attachments import attachment
from console.variables import SYSTEM_ROOTS, StartupError

from . import certificates

# The longest that Apple's systems accept. A new certificate is issued at each start.
SERVER_DAYS = 820


def authority() -> certificates.KeyPair:
    return _get_or_create("tls", "Moorage console")


def signer() -> certificates.KeyPair:
    return _get_or_create("registry-tokens", "Moorage registry tokens")


def trust_anchor() -> str:
    """Return the certificate that verifies the console's TLS address. For a configured chain, that is its last one."""
    if given := settings.MOORAGE.tls.certificate:
        return _certificates("MOORAGE_TLS_CERT", given)[-1]
    return authority().certificate


def for_kubeconfigs() -> str:
    """Return the certificates to put in kubeconfigs, or "" to use the system's roots."""
    return "".join(_kubeconfig_anchors()) if settings.MOORAGE.kubeconfig_ca else trust_anchor()


def registry_anchors() -> list[str]:
    given = settings.MOORAGE.registry_ca
    return _certificates("MOORAGE_REGISTRY_CA", given) if given else []


def for_registries() -> str:
    """Return the certificates that verify the projects' registry and its token service."""
    return "".join(dict.fromkeys([trust_anchor(), *registry_anchors()]))


def check_settings() -> None:
    """Validate the configured certificate files, without the database. Raises StartupError."""
    configured_tls_context()
    registry_anchors()
    _kubeconfig_anchors()


def configured_tls_context() -> ssl.SSLContext | None:
    tls = settings.MOORAGE.tls
    if not (tls.certificate and tls.key):
        return None
    _certificates("MOORAGE_TLS_CERT", tls.certificate)
    if b"ENCRYPTED" in _read("MOORAGE_TLS_KEY", tls.key):
        raise StartupError(f"MOORAGE_TLS_KEY: {tls.key} has a passphrase. Remove it with `openssl pkey`.")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(tls.certificate, tls.key)
    except ssl.SSLError as error:
        raise StartupError(
            f"MOORAGE_TLS_KEY: {tls.key} must be the PEM private key of the first certificate in {tls.certificate}. "
            f"OpenSSL says: {(error.reason or 'no key').replace('_', ' ').lower()}."
        ) from None
    return context


def self_issued_tls_context(names: Iterable[str]) -> ssl.SSLContext:
    request = certificates.Request("Moorage", names=tuple(names), client=False, days=SERVER_DAYS)
    return serving(certificates.issue(authority(), request))


def serving(pair: certificates.KeyPair) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile("w") as file:  # OpenSSL reads a key only from a file
        print(pair.certificate, pair.key, file=file, sep="", flush=True)
        context.load_cert_chain(file.name)
    return context


@require_safe
def download(request: HttpRequest) -> HttpResponse:
    return attachment("moorage-ca.crt", trust_anchor(), "application/x-pem-file")


def _kubeconfig_anchors() -> list[str]:
    given = settings.MOORAGE.kubeconfig_ca
    return [] if given in ("", SYSTEM_ROOTS) else _certificates("MOORAGE_KUBECONFIG_CA", Path(given))


def _get_or_create(purpose: str, title: str) -> certificates.KeyPair:
    row = ConsoleKey.objects.filter(purpose=purpose).first()
    if row is None:
        # A trust store tells two consoles' authorities apart by name. If two replicas race, the first one wins.
        pair = certificates.new_authority(f"{title} {secrets.token_hex(4)}")
        row, _ = ConsoleKey.objects.get_or_create(purpose=purpose, defaults=pair.model_dump())
    return certificates.KeyPair(certificate=row.certificate, key=row.key)


def _certificates(variable: str, path: Path) -> list[str]:
    """Return only the certificates, since the file may also hold the key."""
    try:
        found = x509.load_pem_x509_certificates(_read(variable, path))
    except ValueError:
        raise StartupError(f"{variable}: {path} holds no PEM certificate.") from None
    return [certificate.public_bytes(Encoding.PEM).decode() for certificate in found]


def _read(variable: str, path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise StartupError(f"{variable}: cannot read {path}: {error.strerror}.") from None
