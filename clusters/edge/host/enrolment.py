"""Signs a member's certificate requests, for its own names only."""

import re
from dataclasses import dataclass, replace
from typing import Self

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import NameOID
from django.utils import timezone

from clusters.edge.models import Certificate, EdgeCluster
from clusters.edge.pki import credentials, signing
from clusters.edge.values.addresses import as_network
from clusters.edge.values.endpoints import ORGANIZATION, ORGANIZATION_PATTERN, is_name_in
from clusters.pki import certificates
from console.core.resource import status, writes
from console.core.resource.queue import wake

from . import callers, limits, names
from .calls import Call, Refusal, Response

MAX_BYTES = 16 * 1024
MAX_HOSTS = 20
MAX_VALID_CERTIFICATES = 2000
PARSE_ERRORS = (
    ValueError,
    UnsupportedAlgorithm,
    x509.DuplicateExtension,
    x509.UnsupportedGeneralNameType,
    x509.InvalidVersion,
)


@dataclass(frozen=True)
class SigningRequest:
    name: str
    organization: str
    hosts: list[str]
    key: certificates.PublicKey

    @classmethod
    def read(cls, pem: bytes) -> Self:
        """Parse a CSR. Only these four values reach the certificate, whatever else it requests."""
        if len(pem) > MAX_BYTES:
            raise Refusal(413, f"A certificate request may have at most {MAX_BYTES // 1024} KiB.")
        try:
            request = x509.load_pem_x509_csr(pem)
            key, extensions, subject = request.public_key(), request.extensions, request.subject
            is_signed = request.is_signature_valid
        except PARSE_ERRORS:
            raise Refusal(400, "The body is not a certificate request in PEM.") from None
        min_bits = 2048 if isinstance(key, rsa.RSAPublicKey) else 256
        if not (
            isinstance(key, rsa.RSAPublicKey | ec.EllipticCurvePublicKey) and key.key_size >= min_bits and is_signed
        ):
            raise Refusal(400, "Sign the request with its own key: RSA of at least 2048 bits, or ECDSA of 256.")
        common_names, organizations = (
            [str(attribute.value) for attribute in subject.get_attributes_for_oid(oid)]
            for oid in (NameOID.COMMON_NAME, NameOID.ORGANIZATION_NAME)
        )
        [organization, *more] = organizations or [ORGANIZATION]
        if len(common_names) != 1 or more or not re.fullmatch(ORGANIZATION_PATTERN, organization):
            raise Refusal(400, "Give one common name, and at most one organization, of letters, digits and - _ .")
        hosts: list[x509.GeneralName] = []
        for extension in extensions:
            if isinstance(extension.value, x509.SubjectAlternativeName):
                hosts += extension.value
        if len(hosts) > MAX_HOSTS or not all(isinstance(host, x509.DNSName | x509.IPAddress) for host in hosts):
            raise Refusal(400, f"Ask for at most {MAX_HOSTS} other names, each a DNS name or an address.")
        return cls(common_names[0], organization, [str(host.value).lower() for host in hosts], key)


def sign(call: Call, caller: EdgeCluster) -> Response:
    limits.SIGNATURES.spend(caller.pk)
    request = SigningRequest.read(call.body)
    with writes.tenant_lock(caller):
        # Authenticate again under the lock, so that a token works only once and no revocation is missed.
        caller = callers.by_certificate(call) if call.certificate else callers.by_token(call)
        request = _without_unreported_addresses(request, caller)
        _check_names(request, caller, has_only_token=not call.certificate)
        if Certificate.objects.valid().filter(edge_cluster=caller).count() >= MAX_VALID_CERTIFICATES:
            raise Refusal(429, f"'{caller}' has {MAX_VALID_CERTIFICATES:,} valid certificates. Revoke some in Moorage.")
        certificate = credentials.certify(caller, request.name, request.key, request.organization, request.hosts)
        if not call.certificate:
            status.write(caller, token_expires_at=None, enrolled_at=timezone.now(), refusal="")
            wake(caller)
    return Response.text(signing.as_pem(certificate))


def _without_unreported_addresses(request: SigningRequest, caller: EdgeCluster) -> SigningRequest:
    """A member asks for each edge node's address, but reports only its connector. Tunnels identify a node by name."""
    reported = _reported_addresses(caller)
    return replace(request, hosts=[host for host in request.hosts if host in reported or not as_network(host)])


def _reported_addresses(caller: EdgeCluster) -> set[str]:
    return {address for own in caller.tunnel_endpoints for address in (*own.public_addresses, *own.node_subnets)}


def _check_names(request: SigningRequest, caller: EdgeCluster, *, has_only_token: bool) -> None:
    if has_only_token and request.name != callers.client_name(caller):
        raise Refusal(401, f"This token signs only {callers.client_name(caller)}. Is the member named '{caller}'?")
    addresses = _reported_addresses(caller)
    for name in (request.name, *(host for host in request.hosts if host not in addresses)):
        if not is_name_in(caller.name, name):
            raise Refusal(401, f"'{name[:80]}' is not a name of the cluster '{caller}'.")
    # These certificates are valid for servers too, so one with the host's name could impersonate it.
    if taken := {request.name, *request.hosts}.intersection(names.hosts_of(caller.tenant.name)):
        raise Refusal(401, f"'{min(taken)}' is a name of the host.")
