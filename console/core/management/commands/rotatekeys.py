from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import BaseCommand

from console.core.models import DEFAULT_TENANT, AuditEntry, ControlPlane, Tenant
from console.core.ops import keyring
from console.core.values import secrets
from console.environment import ENCRYPTION_KEYS, StartupError, new_key

VARIABLE = ENCRYPTION_KEYS.variable
RETIRED = "retired-encryption-keys"


class Command(BaseCommand):
    help = f"Encrypt every stored secret with a new key. Where {VARIABLE} is set, that is its first."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> str:
        return _to_the_first_given() if ENCRYPTION_KEYS.given else _to_a_new_one()


def _to_the_first_given() -> str:
    if other := ControlPlane.objects.alive().exclude(key_digest=secrets.key_digest()).first():
        raise StartupError(f"{other} on {other.fqdn} still encrypts with another key. Restart it with this {VARIABLE}.")
    return f"{_encrypt_again()} The other keys can now leave {VARIABLE}. Keep them for older backups that have no keys."


def _to_a_new_one() -> str:
    if running := ControlPlane.objects.alive().first():
        raise StartupError(f"Stop the console first: {running} on {running.fqdn} could not read the new key.")
    home, old, new = settings.MOORAGE, settings.ENCRYPTION_KEYS, new_key()
    # At each moment the file opens everything, so this can be cut short and run again.
    home.replace_key(ENCRYPTION_KEYS.file_name, ",".join([new, *old]))
    secrets.read_keys_again()
    done, retired = _encrypt_again(), home.key_folder / RETIRED
    home.replace_key(RETIRED, ",".join([*old, *(retired.read_text().split() if retired.exists() else ())]))
    home.replace_key(ENCRYPTION_KEYS.file_name, new)
    return f"{done} Only backups that have no keys still need the old key, which is in {retired}."


def _encrypt_again() -> str:
    try:
        message = f"Encrypted {keyring.encrypt_again():,} secrets with the new key"
    except ImproperlyConfigured as error:
        raise StartupError(str(error)) from None
    AuditEntry.record(Tenant.objects.get(name=DEFAULT_TENANT), "KeysRotated", message)
    return f"{message}."
