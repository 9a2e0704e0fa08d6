"""Certificate authorities, and the certificates they sign."""

import base64
import hashlib
import warnings
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from pydantic import BaseModel, Field

LIFETIME_DAYS = 3650
# No certificate outlives its authority, so that must have years to spare.
AUTHORITY_DAYS = 2 * LIFETIME_DAYS
# A host whose clock is a little behind must not see a certificate from the future.
BACKDATE = timedelta(hours=1)

Signer = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey
PublicKey = ec.EllipticCurvePublicKey | rsa.RSAPublicKey


class KeyPair(BaseModel, frozen=True):
    certificate: str
    key: str = Field(repr=False)


@dataclass(frozen=True)
class Request:
    """What to certify. With `names` the certificate is valid for a server, and with `client` for a client."""

    common_name: str
    organization: str = ""
    names: tuple[str, ...] = ()
    client: bool = True
    days: float = LIFETIME_DAYS


def new_key() -> str:
    return _key_pem(ec.generate_private_key(ec.SECP256R1()))


def new_authority(common_name: str) -> KeyPair:
    key, subject = ec.generate_private_key(ec.SECP256R1()), _name(Request(common_name))
    builder = builder_for(subject, subject, key.public_key(), AUTHORITY_DAYS, is_authority=True)
    return pair_of(builder.sign(key, hashes.SHA256()), key)


def issue(authority: KeyPair, request: Request) -> KeyPair:
    signer = load_signer(authority.key)
    # The peers of an RSA authority may offer only RSA's cipher suites, as RKE's etcd does.
    is_rsa = isinstance(signer, rsa.RSAPrivateKey)
    key: Signer = rsa.generate_private_key(65537, 2048) if is_rsa else ec.generate_private_key(ec.SECP256R1())
    issuer = x509.load_pem_x509_certificate(authority.certificate.encode())
    uses = [ExtendedKeyUsageOID.SERVER_AUTH] if request.names else []
    if request.client:
        uses.append(ExtendedKeyUsageOID.CLIENT_AUTH)
    builder = builder_for(_name(request), issuer.subject, key.public_key(), request.days, is_authority=False)
    builder = builder.add_extension(x509.ExtendedKeyUsage(uses), critical=False)
    for extension in issuer.extensions:
        if isinstance(extension.value, x509.SubjectKeyIdentifier):
            key_id = x509.AuthorityKeyIdentifier(extension.value.digest, None, None)
            builder = builder.add_extension(key_id, critical=False)
    if request.names:
        builder = builder.add_extension(x509.SubjectAlternativeName(map(general_name, request.names)), critical=False)
    return pair_of(builder.sign(signer, hashes.SHA256()), key)


def cross_sign(authority: KeyPair, signer: KeyPair) -> str:
    """Return a certificate through which a client that trusts only `signer` accepts what `authority` has issued."""
    subject, issuer = (x509.load_pem_x509_certificate(pair.certificate.encode()) for pair in (authority, signer))
    key, signing_key = load_signer(authority.key).public_key(), load_signer(signer.key)
    builder = builder_for(subject.subject, issuer.subject, key, AUTHORITY_DAYS, is_authority=True)
    builder = builder.add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signing_key.public_key()), False)
    return builder.sign(signing_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()


def key_id(key_pem: str) -> str:
    """Return the `kid` that Kubernetes writes into the tokens that it signs with this key."""
    public = load_signer(key_pem).public_key()
    der = public.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    return base64.urlsafe_b64encode(hashlib.sha256(der).digest()).decode().rstrip("=")


def read_authority(certificate_pem: str, key_pem: str) -> KeyPair:
    """Validate a certificate authority that a user supplies. Raises ValueError."""
    try:
        certificate = x509.load_pem_x509_certificate(certificate_pem.encode())
    except ValueError:
        raise ValueError("The certificate is not in PEM.") from None
    try:
        key = load_signer(key_pem, is_stored=False)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise ValueError("The key must be RSA or ECDSA, in PEM, with no passphrase.") from None
    if certificate.public_key() != key.public_key():
        raise ValueError("The key is not that of the certificate.")
    extensions = [extension.value for extension in certificate.extensions]
    if not any(isinstance(value, x509.BasicConstraints) and value.ca for value in extensions):
        raise ValueError("The certificate is not an authority's: it lacks CA:TRUE.")
    if certificate.not_valid_after_utc < datetime.now(UTC):
        raise ValueError(f"The certificate expired on {certificate.not_valid_after_utc:%Y-%m-%d}.")
    return pair_of(certificate, key)


def builder_for(
    subject: x509.Name, issuer: x509.Name, key: PublicKey, days: float, *, is_authority: bool
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        content_commitment=False,
        key_encipherment=isinstance(key, rsa.RSAPublicKey) and not is_authority,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder(issuer, subject, key, x509.random_serial_number())
        .not_valid_before(now - BACKDATE)
        .not_valid_after(now + timedelta(days=days))
        .add_extension(x509.BasicConstraints(ca=is_authority, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
    )


def _name(request: Request) -> x509.Name:
    return name_of({NameOID.ORGANIZATION_NAME: request.organization, NameOID.COMMON_NAME: request.common_name})


def name_of(parts: dict[x509.ObjectIdentifier, str]) -> x509.Name:
    # X.509 allows 64 characters, which `system:node:` with a long host name exceeds. Kubernetes accepts more.
    with warnings.catch_warnings(action="ignore"):
        return x509.Name([x509.NameAttribute(oid, value, _validate=False) for oid, value in parts.items() if value])


def general_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def load_signer(pem: str, *, is_stored: bool = True) -> Signer:
    """Validating an RSA key takes far longer than signing with it, so a stored key is not validated again."""
    key = serialization.load_pem_private_key(pem.encode(), None, unsafe_skip_rsa_key_validation=is_stored)
    if not isinstance(key, Signer):
        raise TypeError(type(key))
    return key


def _key_pem(key: Signer) -> str:
    encoding, layout = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(encoding, layout, serialization.NoEncryption()).decode()


def pair_of(certificate: x509.Certificate, key: Signer) -> KeyPair:
    return KeyPair(certificate=certificate.public_bytes(serialization.Encoding.PEM).decode(), key=_key_pem(key))
