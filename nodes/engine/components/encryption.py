"""The API server's EncryptionConfiguration."""

from typing import Any

from nodes.engine.topology.keys import FIRST_ENCRYPTION_KEY, ClusterKeys

from .base import as_json

IDENTITY: dict[str, Any] = {"identity": {}}
NAMES_OF_SECRETS = {"secrets", "*.", "*.*"}


def configuration(keys: ClusterKeys) -> str:
    own = {"secretbox": {"keys": [{"name": name, "secret": secret} for name, secret in keys.encryption_keys.items()]}}
    resources = [{"resources": ["secrets"], "providers": [own, IDENTITY]}]
    if keys.inherited_encryption is not None:
        resources = _beside_inherited(keys, own)
    header = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration"}
    return as_json({**header, "resources": resources})


def entry_for_secrets(resources: list[dict[str, Any]]) -> dict[str, Any] | None:
    return next((entry for entry in resources if NAMES_OF_SECRETS.intersection(entry["resources"])), None)


def _beside_inherited(keys: ClusterKeys, own: dict[str, Any]) -> list[dict[str, Any]]:
    """The first provider encrypts. It stays the inherited one until a rotation, so the old API servers can read all."""
    resources = list(keys.inherited_encryption or ())
    entry = entry_for_secrets(resources)
    if entry is None:
        entry = {"resources": ["secrets"], "providers": [IDENTITY]}
        resources.insert(0, entry)
    is_rotated = keys.encryption_key_name != FIRST_ENCRYPTION_KEY
    providers = [own, *entry["providers"]] if is_rotated else [*entry["providers"], own]
    return [{**other, "providers": providers} if other is entry else other for other in resources]
