"""The rules for a channel's address and secrets. No message repeats a secret."""

from contextlib import suppress
from ipaddress import ip_address
from typing import TYPE_CHECKING

import httpx2 as httpx
from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from clusters.kube.connection import in_url
from console.core.models import Change
from console.core.values import names
from console.core.values.problems import REQUIRED

from . import signing

if TYPE_CHECKING:
    from .models import NotificationChannel

MAX_URL_LENGTH = 2000
MAX_RECIPIENTS = 20


def admit_webhook(channel: "NotificationChannel", change: Change) -> None:
    if channel.differs(change.old, "webhook_url"):
        channel.webhook_url = channel.webhook_url.strip()
        try:
            channel.destination = _checked(channel.webhook_url).netloc.decode()
        except ValueError as error:
            change.refuse("webhook_url", str(error))
    if channel.signing_secret:
        try:
            signing.key_of(channel.signing_secret)
        except ValueError as error:
            change.refuse("signing_secret", str(error))
    elif channel.type == channel.Type.WEBHOOK:
        change.refuse("signing_secret", f"Give a secret to sign with. {signing.RECIPE}")


def admit_mail(channel: "NotificationChannel", change: Change) -> None:
    channel.recipients = list(dict.fromkeys(filter(None, map(str.strip, channel.recipients))))
    if not 0 < len(channel.recipients) <= MAX_RECIPIENTS:
        change.refuse("recipients", f"Give between 1 and {MAX_RECIPIENTS} addresses.")
    for address in channel.recipients[:MAX_RECIPIENTS]:
        _admit_address(address, "recipients", change)
    _admit_address(channel.sender, "sender", change)
    channel.smtp_host = channel.smtp_host.lower()
    if not _is_host(channel.smtp_host):
        change.refuse("smtp_host", "Give a host's name or address, without a port." if channel.smtp_host else REQUIRED)
    channel.destination = f"{in_url(channel.smtp_host)}:{channel.port}"
    _admit_login(channel, change)


def _admit_login(channel: "NotificationChannel", change: Change) -> None:
    old = change.old
    is_kept = bool(old and old.smtp_password) and not channel.password_was_given
    if not channel.smtp_user:
        if channel.smtp_password and not is_kept:
            change.refuse("smtp_user", "A password needs a user.")
        channel.smtp_password = ""
    elif not channel.smtp_password:
        change.refuse("smtp_password", "A user needs a password.")
    elif channel.smtp_security == channel.Security.NONE:
        change.refuse("smtp_security", "A password is sent only over STARTTLS or TLS.")
    elif is_kept and channel.differs(old, "smtp_host", "smtp_port"):
        # Otherwise one who cannot read the password could have it sent to a server of their own.
        change.refuse("smtp_password", "Give the password again for another server.")
    for name in ("smtp_user", "smtp_password"):
        if not ((text := getattr(channel, name)).isascii() and text.isprintable()):
            change.refuse(name, "Use only printable ASCII characters.")


def _admit_address(address: str, field: str, change: Change) -> None:
    with suppress(ValidationError):
        validate_email(address)
        if address.isascii() and address.isprintable() and '"' not in address:
            return
    change.refuse(field, f"{address[:80]!r} is not an address such as ops@example.org." if address else REQUIRED)


def _is_host(text: str) -> bool:
    try:
        return names.is_dns_name(text) or bool(ip_address(text))
    except ValueError:
        return False


def _checked(text: str) -> httpx.URL:
    if not text:
        raise ValueError(REQUIRED)
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(text)
        if url.userinfo:
            raise ValueError("Leave out the user and the password. The signature shows that Moorage is the sender.")
        has_place = 0 < len(url.raw_host) <= 253 and (url.port is None or 0 < url.port < 65536)
        if url.scheme in ("http", "https") and has_place and len(text) <= MAX_URL_LENGTH and " " not in text:
            return url
    raise ValueError("Give an address that starts with https:// or http://.")
