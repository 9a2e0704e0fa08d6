"""Encryption of secrets, and the model field that stores them."""

import hashlib
import json
from functools import cache
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import models


@cache
def _cipher() -> MultiFernet:
    return MultiFernet([Fernet(key) for key in settings.ENCRYPTION_KEYS])


def reload_keys() -> None:
    settings.ENCRYPTION_KEYS = settings.MOORAGE.encryption_keys()
    _cipher.cache_clear()


def key_digest() -> str:
    return hashlib.sha256(settings.ENCRYPTION_KEYS[0].encode()).hexdigest()[:16]


def encrypt(text: str) -> str:
    return _cipher().encrypt(text.encode()).decode()


def decrypt(stored: str) -> str:
    try:
        return _cipher().decrypt(stored).decode()
    except InvalidToken as error:
        raise ImproperlyConfigured(
            "A stored secret was encrypted with a key that this console does not have. "
            "Put back keys/encryption-keys in MOORAGE_HOME, or set MOORAGE_ENCRYPTION_KEYS."
        ) from error


class SecretField(models.TextField):
    """Plain text in Python, encrypted in the database, and left out of `dumpdata`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"blank": True, "default": "", "serialize": False, **kwargs})

    def get_prep_value(self, value: str) -> str:
        return encrypt(value) if value else ""

    def from_db_value(self, value: str | None, *_: object) -> str:
        return decrypt(value) if value else ""


def pack(secrets: dict[str, Any]) -> str:
    """Serialize several secrets for one column. Equal secrets give equal text."""
    return json.dumps(secrets, sort_keys=True) if secrets else ""


def unpack(column: str) -> dict[str, Any]:
    return json.loads(column or "{}")
