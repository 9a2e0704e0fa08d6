"""Checks of a channel's URL and addresses. No message repeats the URL, which is a secret."""

from contextlib import suppress
from ipaddress import ip_address

import httpx2 as httpx
from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from console.core.values import names
from console.core.values.problems import REQUIRED

MAX_URL_LENGTH = 2000


def parse_webhook_url(text: str) -> httpx.URL:
    """Raises ValueError with a message for the user."""
    if not text:
        raise ValueError(REQUIRED)
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(text)
        if url.userinfo:
            raise ValueError("Leave out the user and the password. The signature shows that Moorage is the sender.")
        has_host_and_port = 0 < len(url.raw_host) <= 253 and (url.port is None or 0 < url.port < 65536)
        if url.scheme in ("http", "https") and has_host_and_port and len(text) <= MAX_URL_LENGTH and " " not in text:
            return url
    raise ValueError("Give an address that starts with https:// or http://.")


def email_problem(address: str) -> str:
    """Returns why the address is invalid, or "" if it is valid."""
    with suppress(ValidationError):
        validate_email(address)
        if is_printable_ascii(address) and '"' not in address:
            return ""
    return f"{address[:80]!r} is not an address such as ops@example.org." if address else REQUIRED


def is_host(text: str) -> bool:
    try:
        return names.is_dns_name(text) or bool(ip_address(text))
    except ValueError:
        return False


def is_printable_ascii(text: str) -> bool:
    return text.isascii() and text.isprintable()
