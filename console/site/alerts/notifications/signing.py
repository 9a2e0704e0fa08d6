"""Signatures as in Standard Webhooks, for which receivers have ready-made libraries."""

import base64
import hmac

PREFIX = "whsec_"
MIN_KEY_LENGTH = 16
RECIPE = f"Make one with: echo {PREFIX}$(openssl rand -base64 32)"


def key_of(secret: str) -> bytes:
    """Raises ValueError with a message fit to show."""
    key = secret.encode()
    if secret.startswith(PREFIX):
        try:
            key = base64.b64decode(secret.removeprefix(PREFIX), validate=True)
        except ValueError:
            raise ValueError(f"What follows {PREFIX} must be base64. {RECIPE}") from None
    if len(key) < MIN_KEY_LENGTH:
        raise ValueError(f"Use a secret of at least {MIN_KEY_LENGTH} bytes. {RECIPE}")
    return key


def headers(secret: str, message_id: str, seconds: int, body: bytes) -> dict[str, str]:
    """With no secret there is no signature, and the ID still lets a receiver drop a repeat."""
    stamps = {"webhook-id": message_id, "webhook-timestamp": str(seconds)}
    if not secret:
        return stamps
    digest = hmac.digest(key_of(secret), f"{message_id}.{seconds}.".encode() + body, "sha256")
    return {**stamps, "webhook-signature": f"v1,{base64.b64encode(digest).decode()}"}
