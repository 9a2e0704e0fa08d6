"""Signs certificates as FabEdge does: RSA with SHA-384, for both servers and clients. It uses no database."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from clusters.edge.values.endpoints import COUNTRY, ORGANIZATION
from clusters.pki import certificates

AUTHORITY_BITS = 3072
KEY_BITS = 2048
# Long, so that hosts keep their tunnels while the console is down.
REVOCATION_LIST_LIFETIME = timedelta(days=365)


def new_authority(tenant_name: str) -> certificates.KeyPair:
    key, name = new_key(AUTHORITY_BITS), subject(f"Moorage mesh {tenant_name}"[:64])
    builder = certificates.builder_for(name, name, key.public_key(), certificates.AUTHORITY_DAYS, is_authority=True)
    return certificates.pair_of(builder.sign(key, hashes.SHA384()), key)


def new_key(bits: int = KEY_BITS) -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(65537, bits)


def subject(common_name: str, organization: str = ORGANIZATION) -> x509.Name:
    return certificates.name_of(
        {NameOID.COUNTRY_NAME: COUNTRY, NameOID.ORGANIZATION_NAME: organization, NameOID.COMMON_NAME: common_name}
    )


def sign(
    authority: certificates.KeyPair, name: x509.Name, key: certificates.PublicKey, hosts: Sequence[str], days: int
) -> x509.Certificate:
    issuer, signer = load_certificate(authority.certificate), certificates.load_signer(authority.key)
    days = min(days, (issuer.not_valid_after_utc - datetime.now(UTC)).days)
    uses = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])
    builder = (
        certificates.builder_for(name, issuer.subject, key, days, is_authority=False)
        .add_extension(uses, critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
    )
    if hosts:
        builder = builder.add_extension(
            x509.SubjectAlternativeName(map(certificates.general_name, hosts)), critical=False
        )
    return builder.sign(signer, hashes.SHA384())


def revocation_list(authority: certificates.KeyPair, revoked: Iterable[tuple[str, datetime]], previous: str) -> str:
    """`revoked` holds serials and when each was revoked. strongSwan keeps whichever list has the higher number."""
    now, signer = datetime.now(UTC), certificates.load_signer(authority.key)
    number = _load_list(previous).extensions.get_extension_for_class(x509.CRLNumber).value.crl_number if previous else 0
    entries = [x509.RevokedCertificateBuilder(int(serial, 16), moment).build() for serial, moment in revoked]
    builder = (
        x509.CertificateRevocationListBuilder(
            load_certificate(authority.certificate).subject, revoked_certificates=entries
        )
        .last_update(now - certificates.BACKDATE)
        .next_update(now + REVOCATION_LIST_LIFETIME)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
        .add_extension(x509.CRLNumber(number + 1), critical=False)
    )
    return as_pem(builder.sign(signer, hashes.SHA384()))


def needs_renewal(revocation_list: str) -> bool:
    expires_at = _load_list(revocation_list).next_update_utc
    return not expires_at or expires_at - datetime.now(UTC) < REVOCATION_LIST_LIFETIME / 2


def load_certificate(pem: str) -> x509.Certificate:
    return x509.load_pem_x509_certificate(pem.encode())


def as_pem(signed: x509.Certificate | x509.CertificateRevocationList) -> str:
    return signed.public_bytes(serialization.Encoding.PEM).decode()


def fingerprint(certificate: x509.Certificate) -> str:
    return certificate.fingerprint(hashes.SHA256()).hex()


def _load_list(pem: str) -> x509.CertificateRevocationList:
    return x509.load_pem_x509_crl(pem.encode())
