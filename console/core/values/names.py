"""Kubernetes' grammar for names, labels and annotations."""

import re

from django.core.exceptions import ValidationError

_LABEL = r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"
_SEGMENT = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
ACCOUNT_PREFIX = "sa:"
MAX_PAIRS = 200
MAX_ANNOTATION_BYTES = 256 * 1024


def is_dns_label(text: str) -> bool:
    return bool(re.fullmatch(_LABEL, text))


def is_dns_name(text: str) -> bool:
    return len(text) <= 253 and all(map(is_dns_label, text.split(".")))


def is_key(text: str) -> bool:
    prefix, slash, name = text.rpartition("/")
    return bool(re.fullmatch(_SEGMENT, name)) and (not slash or is_dns_name(prefix))


def is_label_value(text: str) -> bool:
    return not text or bool(re.fullmatch(_SEGMENT, text))


def is_user_name(text: str) -> bool:
    return bool(re.fullmatch(r"[a-z0-9][-a-z0-9_.@+]{0,149}", text))


def account_name(tenant: str, name: str) -> str:
    """Return the name under which a service account acts. No person's name has a colon."""
    return f"{ACCOUNT_PREFIX}{tenant}:{name}"


def is_account_name(text: str) -> bool:
    return text.startswith(ACCOUNT_PREFIX)


def validate_dns_label(text: str) -> None:
    if not is_dns_label(text):
        raise ValidationError(
            "Use up to 63 lower-case letters, digits and hyphens, starting and ending with a letter or digit."
        )


def validate_user_name(text: str) -> None:
    if not is_user_name(text):
        raise ValidationError(
            "Use up to 150 lower-case letters, digits and - _ . @ +, starting with a letter or digit."
        )


def validate_annotations(pairs: dict[str, str]) -> None:
    if len(pairs) > MAX_PAIRS:
        raise ValidationError(f"At most {MAX_PAIRS} entries are allowed.")
    if sum(len(f"{key}{value}".encode()) for key, value in pairs.items()) > MAX_ANNOTATION_BYTES:
        raise ValidationError("The entries may hold at most 256 KiB in all.")
    for key in pairs:
        if not is_key(key):
            raise ValidationError(
                f"'{key[:80]}' is not a valid key. Use up to 63 letters, digits and - _ . "
                "with an optional prefix, as in example.org/team."
            )


def validate_labels(pairs: dict[str, str]) -> None:
    validate_annotations(pairs)
    for key, value in pairs.items():
        if not is_label_value(value):
            raise ValidationError(
                f"The value of '{key}' is not valid. Use up to 63 letters, digits and - _ . "
                "starting and ending with a letter or digit."
            )
