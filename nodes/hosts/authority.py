"""An SSH certificate authority that new machines trust."""

import time

import asyncssh

from console.core import ssh

# Wide enough for a host whose clock is off, which its preflight then reports.
MARGIN_SECONDS = 3600


def certify(authority_key: str, key: str, user: str) -> str:
    """A short-lived certificate, with which the console still signs in if its key is taken off the machine."""
    now = int(time.time())
    certificate = ssh.load_key(authority_key).generate_user_certificate(
        ssh.load_key(key),
        "moorage",
        principals=[user],
        valid_after=now - MARGIN_SECONDS,
        valid_before=now + MARGIN_SECONDS,
    )
    return certificate.export_certificate().decode().strip()


def public_key(text: str) -> str:
    """Raises ValueError."""
    if "PRIVATE KEY" in text:
        raise ValueError("This is a private key. Give the authority's public key here, and this one as its key.")
    try:
        return ssh.public_text(asyncssh.import_public_key(text.strip().lstrip("\ufeff")))
    except ValueError:
        raise ValueError("Enter an SSH public key, as in the authority's .pub file.") from None
