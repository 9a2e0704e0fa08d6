"""The user data that makes a stock image answer SSH as Moorage expects."""

import json
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from typing import Any

from console.core.net import ssh
from nodes.drivers.base import Machine

from .settings import CloudConfig

# A user's lists add to ours, and where both set a value ours stays.
MERGE = "list(append)+dict(no_replace,recurse_list)+str()"


def host_key(machine: Machine[Any]) -> str:
    return ssh.public_text(ssh.load_key(machine.state["hostKey"]))


def user_data(machine: Machine[Any], files: dict[str, str] | None = None) -> str:
    """The same text each time, as an idempotency token requires."""
    config: CloudConfig = machine.config
    login = {
        "name": config.ssh_user,
        # A group of the user's own name could exist already, as `admin` does on Ubuntu.
        "primary_group": "users",
        "shell": "/bin/bash",
        "sudo": "ALL=(ALL) NOPASSWD:ALL",
        "lock_passwd": True,
        "ssh_authorized_keys": [key for key in (machine.authorized_key, config.authorized_key) if key],
    }
    settings = {
        "hostname": machine.hostname,
        "fqdn": machine.hostname,
        "users": ["default", login],
        "ssh_pwauth": False,
        "ssh_deletekeys": True,
        "ssh_keys": {"ed25519_private": machine.state["hostKey"], "ed25519_public": host_key(machine)},
    }
    if files:
        settings["write_files"] = [{"path": path, "content": text} for path, text in files.items()]
    # JSON is YAML in which no text can be taken for a number or a boolean.
    ours = f"#cloud-config\n{json.dumps(settings)}\n"
    if not config.userdata:
        return ours
    kind = "x-shellscript" if config.userdata.startswith("#!") else "cloud-config"
    theirs = MIMEText(f"{config.userdata}\n", kind, "utf-8")
    theirs["Merge-Type"] = MERGE
    parts = [MIMEText(ours, "cloud-config"), theirs]
    return MIMEMultipart(boundary=f"moorage-{machine.uid.hex}", _subparts=parts).as_string()
