"""Signs webhooks by the Standard Webhooks specification, for which receivers have ready-made libraries."""

import base64
import hmac

PREFIX = "whsec_"
MIN_KEY_LENGTH = 16
SECRET_HINT = f"Make one with: echo {PREFIX}$(openssl rand -base64 32)"


def key_of(secret: str) -> bytes:
    """Returns the HMAC key. Raises ValueError with a message for the user."""
    key = secret.encode()
    if secret.startswith(PREFIX):
        try:
            key = base64.b64decode(secret.removeprefix(PREFIX), validate=True)
        except ValueError:
            raise ValueError(f"What follows {PREFIX} must be base64. {SECRET_HINT}") from None
    if len(key) < MIN_KEY_LENGTH:
        raise ValueError(f"Use a secret of at least {MIN_KEY_LENGTH} bytes. {SECRET_HINT}")
    return key


def headers(secret: str, message_id: str, timestamp: int, body: bytes) -> dict[str, str]:
    """Without a secret there is no signature, but the ID still lets a receiver drop a duplicate."""
    unsigned = {"webhook-id": message_id, "webhook-timestamp": str(timestamp)}
    if not secret:
        return unsigned
    digest = hmac.digest(key_of(secret), f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return {**unsigned, "webhook-signature": f"v1,{base64.b64encode(digest).decode()}"}
