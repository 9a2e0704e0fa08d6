"""Separates the secrets in containerd's environment from the masked values that are shown."""

import re
from collections.abc import Mapping
from typing import Any

from console.core.values.secrets import pack, unpack

MASK = "xxxxx"
#: The environment's key in a node's template snapshot, and in its secrets.
KEY = "engineEnv"
_SECRET_NAME = re.compile(r"(^|_)(PASSWORD|PASSWD|SECRET|TOKEN)$|ACCESS_KEY$|API_KEY$", re.I)


def masked(name: str, value: str) -> str:
    if value and _SECRET_NAME.search(name):
        return MASK
    if "://" in value or name.upper().endswith("_PROXY"):
        return re.sub(r"^(\w+://)?.*@", rf"\g<1>{MASK}@", value)
    return value


def split(given: Mapping[str, str], stored: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the values to show, and the real values of the masked ones. A masked input keeps the stored value."""
    real = dict(given)
    for name, value in given.items():
        if name in stored and value == masked(name, stored[name]):
            real[name] = stored[name]
        elif value == MASK or (f"{MASK}@" in value and value == masked(name, value)):
            raise ValueError(f"The secret in {name[:80]} is masked as {MASK}. Give its whole value.")
    shown = {name: masked(name, value) for name, value in real.items()}
    return shown, {name: value for name, value in real.items() if value != shown[name]}


def encrypt_template_secrets(template: Any) -> None:
    """Move secrets into the encrypted column. Moorage 0.1.0 stored them in the clear."""
    if secret := _in_clear(template.engine_env):
        template.engine_env = {name: masked(name, value) for name, value in template.engine_env.items()}
        template.engine_secrets = pack(secret)


def encrypt_node_secrets(node: Any) -> None:
    environment = (node.template_snapshot or {}).get(KEY, {})
    if secret := _in_clear(environment):
        shown = {name: masked(name, value) for name, value in environment.items()}
        node.template_snapshot = {**node.template_snapshot, KEY: shown}
        node.snapshot_secrets = pack({**unpack(node.snapshot_secrets), KEY: secret})


def _in_clear(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if masked(name, value) != value}
