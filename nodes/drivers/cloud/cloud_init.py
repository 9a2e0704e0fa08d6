"""Builds the cloud-init user data that gives a stock image Moorage's SSH user and host key."""

import json
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from typing import Any

from console.core.net import ssh
from nodes.drivers.base import Machine

from .settings import CloudConfig

# The user's lists are appended to Moorage's. Where both set a value, Moorage's wins.
MERGE = "list(append)+dict(no_replace,recurse_list)+str()"


def host_key(machine: Machine[Any]) -> str:
    return ssh.public_text(ssh.load_key(machine.state["hostKey"]))


def user_data(machine: Machine[Any], files: dict[str, str] | None = None) -> str:
    """Returns the same text on every call, as a request with an idempotency token requires."""
    config: CloudConfig = machine.config
    login = {
        "name": config.ssh_user,
        # A group with the user's name may exist already, as `admin` does on Ubuntu.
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
    # JSON is valid YAML, and its strings are never mistaken for numbers or booleans.
    own_config = f"#cloud-config\n{json.dumps(settings)}\n"
    if not config.userdata:
        return own_config
    kind = "x-shellscript" if config.userdata.startswith("#!") else "cloud-config"
    user_part = MIMEText(f"{config.userdata}\n", kind, "utf-8")
    user_part["Merge-Type"] = MERGE
    parts = [MIMEText(own_config, "cloud-config"), user_part]
    return MIMEMultipart(boundary=f"moorage-{machine.uid.hex}", _subparts=parts).as_string()
