from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import BaseCommand

from console.core.models import DEFAULT_TENANT, AuditEntry, ControlPlane, Tenant
from console.core.ops import keyring
from console.core.values import secrets
from console.environment import ENCRYPTION_KEYS, StartupError, new_key

VARIABLE = ENCRYPTION_KEYS.variable
RETIRED_KEYS_FILE = "retired-encryption-keys"


class Command(BaseCommand):
    help = (
        "Encrypt every stored secret again. With the console stopped, this generates a new key in the home's keys/ "
        f"folder. If {VARIABLE} is set, it uses the first key there instead, and the console can keep running."
    )
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> str:
        return _rotate_to_given_key() if ENCRYPTION_KEYS.given else _rotate_to_generated_key()


def _rotate_to_given_key() -> str:
    if other := ControlPlane.objects.alive().exclude(key_digest=secrets.key_digest()).first():
        raise StartupError(f"{other} on {other.fqdn} still encrypts with another key. Restart it with this {VARIABLE}.")
    return f"{_reencrypt()} The other keys can now leave {VARIABLE}. Keep them for older backups that have no keys."


def _rotate_to_generated_key() -> str:
    if running := ControlPlane.objects.alive().first():
        raise StartupError(f"Stop the console first: {running} on {running.fqdn} could not read the new key.")
    environment, old, new = settings.MOORAGE, settings.ENCRYPTION_KEYS, new_key()
    # The key file can decrypt everything at every step, so this can be interrupted and run again.
    environment.replace_key(ENCRYPTION_KEYS.file_name, ",".join([new, *old]))
    secrets.reload_keys()
    done = _reencrypt()
    retired = environment.key_folder / RETIRED_KEYS_FILE
    older = retired.read_text().split() if retired.exists() else []
    environment.replace_key(RETIRED_KEYS_FILE, ",".join([*old, *older]))
    environment.replace_key(ENCRYPTION_KEYS.file_name, new)
    return f"{done} Only backups that have no keys still need the old key, which is in {retired}."


def _reencrypt() -> str:
    try:
        message = f"Encrypted {keyring.reencrypt():,} secrets with the new key"
    except ImproperlyConfigured as error:
        raise StartupError(str(error)) from None
    AuditEntry.record(Tenant.objects.get(name=DEFAULT_TENANT), "KeysRotated", message)
    return f"{message}."
