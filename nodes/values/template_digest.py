"""Compares the settings that a node was made from with its template's current ones."""

import json
from typing import Any

from django.utils.crypto import salted_hmac
from django.utils.text import Truncator

from console.core.values.nested import Settings

DIGEST_SALT = "nodes.snapshots"  # stored digests depend on this exact text

SECRETS = "its secrets"
MachineSettings = dict[str, Any]


def machine_settings(schema: type[Settings], spec: dict[str, Any], secrets: str) -> MachineSettings:
    """Return every setting that affects a machine. Defaults are filled in, so that a new setting outdates no node."""
    config = {
        key: spec["config"].get(key, None if info.is_required() else info.get_default(call_default_factory=True))
        for key, info in schema.declared().items()
    }
    common = {key: value for key, value in spec.items() if key not in ("config", "displayName")}
    # A plug-in's own flag may share its name with a common setting.
    config = {f"config.{key}" if key in common else key: value for key, value in config.items()}
    merged = {"useInternalIpAddress": True} | common | config | {SECRETS: secrets}
    return {key: value for key, value in merged.items() if value not in (None, "", [], {})}


def differences(actual: MachineSettings, desired: MachineSettings) -> list[str]:
    return [
        key if key == SECRETS else f"{key}: {_display(actual.get(key))} → {_display(desired.get(key))}"
        for key in desired | actual
        if actual.get(key) != desired.get(key)
    ]


def digest(desired: MachineSettings) -> str:
    """Return a keyed digest, because the settings include secrets."""
    return salted_hmac(DIGEST_SALT, json.dumps(desired, sort_keys=True), algorithm="sha256").hexdigest()[:32]


def _display(value: object) -> str:
    if value is None:
        return "unset"
    return Truncator(value if isinstance(value, str) else json.dumps(value)).chars(60)
