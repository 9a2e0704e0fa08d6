"""When a credential ends, as far as it says so itself."""

from datetime import UTC, datetime

import jwt
from cryptography import x509


def of(token: str, certificate: str) -> datetime | None:
    """With both, either one signs in, so the later counts."""
    ends = [read(text) for read, text in ((_of_token, token), (_of_certificate, certificate)) if text]
    return max(filter(None, ends), default=None) if all(ends) else None


def _of_token(token: str) -> datetime | None:
    try:
        return datetime.fromtimestamp(jwt.decode(token, options={"verify_signature": False})["exp"], UTC)
    except (jwt.PyJWTError, KeyError, ValueError, TypeError, OverflowError, OSError):
        return None  # not a JWT, or one that never ends


def _of_certificate(pem: str) -> datetime | None:
    try:
        return x509.load_pem_x509_certificate(pem.encode()).not_valid_after_utc
    except (ValueError, x509.InvalidVersion):
        return None
