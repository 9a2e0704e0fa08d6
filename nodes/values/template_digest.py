"""Compares what a node was made from with its template as it is now. Pure."""

import json
from typing import Any

from django.utils.crypto import salted_hmac
from django.utils.text import Truncator

from console.core.values.nested import Settings

DIGEST_SALT = "nodes.snapshots"  # stored digests depend on this exact text

SECRETS = "its secrets"
Shape = dict[str, Any]


def shape(schema: type[Settings], spec: dict[str, Any], secrets: str) -> Shape:
    """All that shapes a machine. Defaults are filled in, so that a setting which a later version adds outdates none."""
    config = {
        key: spec["config"].get(key, None if info.is_required() else info.get_default(call_default_factory=True))
        for key, info in schema.declared().items()
    }
    common = {key: value for key, value in spec.items() if key not in ("config", "displayName")}
    # A plug-in's own flag may share its name with a common setting.
    config = {f"config.{key}" if key in common else key: value for key, value in config.items()}
    whole = {"useInternalIpAddress": True} | common | config | {SECRETS: secrets}
    return {key: value for key, value in whole.items() if value not in (None, "", [], {})}


def differences(made: Shape, wanted: Shape) -> list[str]:
    return [
        key if key == SECRETS else f"{key}: {_brief(made.get(key))} → {_brief(wanted.get(key))}"
        for key in wanted | made
        if made.get(key) != wanted.get(key)
    ]


def digest(wanted: Shape) -> str:
    """Keyed, since it covers secrets."""
    return salted_hmac(DIGEST_SALT, json.dumps(wanted, sort_keys=True), algorithm="sha256").hexdigest()[:32]


def _brief(value: object) -> str:
    return "unset" if value is None else Truncator(value if isinstance(value, str) else json.dumps(value)).chars(60)
