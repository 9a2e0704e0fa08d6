"""An SSH certificate authority that new machines trust."""

import time

import asyncssh

from console.core.net import ssh

# Wide enough for a host whose clock is off, which its preflight then reports.
MARGIN_SECONDS = 3600
# sshd takes the first value that it reads, so the line goes at the top, before any Include.
TRUST = """
file=/etc/ssh/moorage-ca.pub
line="TrustedUserCAKeys $file"
if ! grep -qxF "$line" /etc/ssh/sshd_config; then
    others=$(sshd -T | sed -n 's/^trustedusercakeys //p')
    { cat; [ ! -f "$others" ] || cat "$others"; } > $file
    sed -i "1i $line" /etc/ssh/sshd_config
fi
sshd -t
systemctl try-reload-or-restart ssh.service 2>/dev/null || systemctl try-reload-or-restart sshd.service
"""
DISTRUST = """
if [ -e /etc/ssh/moorage-ca.pub ]; then
    sed -i '\\|^TrustedUserCAKeys /etc/ssh/moorage-ca.pub$|d' /etc/ssh/sshd_config
    systemctl try-reload-or-restart ssh.service 2>/dev/null || systemctl try-reload-or-restart sshd.service
    rm /etc/ssh/moorage-ca.pub
fi
"""


def issue_certificate(authority_key: str, key: str, user: str) -> str:
    """Return a short-lived certificate, with which the console can log in even if its key is removed from the host."""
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
    """Return the authority's public key in canonical form. Raises ValueError with a message for the user."""
    if "PRIVATE KEY" in text:
        raise ValueError("This is a private key. Give the authority's public key here, and this one as its key.")
    try:
        return ssh.public_text(asyncssh.import_public_key(text.strip().lstrip("\ufeff")))
    except ValueError:
        raise ValueError("Enter an SSH public key, as in the authority's .pub file.") from None
