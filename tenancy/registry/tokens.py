"""Signs and verifies the bearer tokens that the registry (Distribution) accepts."""

import secrets
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import jwt
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec

from clusters.pki import certificates, console_keys
from clusters.registry import ISSUER, Registry

ALGORITHM = "ES256"
# The gateway checks rights on each request, so these need only outlast a slow push.
PRIVATE_LIFETIME_SECONDS = 15 * 60
# A token for an external registry cannot be revoked, so it has the shortest lifetime that the protocol allows.
EXTERNAL_LIFETIME_SECONDS = 60


@dataclass(frozen=True)
class Claims:
    subject: str
    #: The allowed actions by repository.
    access: Mapping[str, Collection[str]]


def lifetime(registry: Registry) -> int:
    return PRIVATE_LIFETIME_SECONDS if registry.is_private else EXTERNAL_LIFETIME_SECONDS


def sign(signer: certificates.KeyPair, registry: Registry, claims: Claims, *, catalog: bool = False) -> str:
    now = int(time.time())
    access = [{"type": "repository", "name": name, "actions": sorted(verbs)} for name, verbs in claims.access.items()]
    if catalog:
        access.append({"type": "registry", "name": "catalog", "actions": ["*"]})
    payload: dict[str, Any] = {
        "iss": ISSUER,
        "sub": claims.subject,
        "aud": registry.service,
        "iat": now,
        "nbf": now,
        "exp": now + lifetime(registry),
        "jti": secrets.token_hex(8),
        "access": access,
    }
    # Distribution 2 and 3 compute key IDs differently, but both accept the certificate in x5c.
    certificate = "".join(signer.certificate.splitlines()[1:-1])
    return jwt.encode(payload, signer.key, ALGORITHM, headers={"x5c": [certificate]})


def verify(registry: Registry, token: str) -> Claims | None:
    key = x509.load_pem_x509_certificate(console_keys.signer().certificate.encode()).public_key()
    assert isinstance(key, ec.EllipticCurvePublicKey)
    try:
        payload = jwt.decode(token, key, [ALGORITHM], audience=registry.service, issuer=ISSUER, leeway=5)
    except jwt.InvalidTokenError:
        return None
    return Claims(payload["sub"], {entry["name"]: entry["actions"] for entry in payload["access"]})
