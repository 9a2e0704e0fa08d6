"""Checks that the encryption keys can decrypt the stored secrets, and rotates those secrets to a new key."""

from collections.abc import Iterator
from typing import Any

from allauth.mfa.models import Authenticator
from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import connection, transaction
from django.db.models import TextField, Value
from django.db.models.functions import Cast

from console.core.values import secrets
from console.environment import ENCRYPTION_KEYS, StartupError

#: The keys of `Authenticator.data` that hold encrypted values.
SECOND_FACTOR_KEYS = ("secret", "seed")
FERNET_TOKEN = r"^gAAAAA[-_A-Za-z0-9]+=*$"


def check() -> None:
    """Decrypt one secret of each column, or raise StartupError. This can run before migrations, which need the keys."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT table_name, column_name FROM information_schema.columns")
        present = set(cursor.fetchall())
    columns = [rows for rows, field in _columns() if (rows.model._meta.db_table, field.column) in present]
    # A column is still in clear if the migration that encrypts it has yet to run.
    samples = [rows.filter(stored__regex=FERNET_TOKEN).values_list("stored", flat=True)[:1] for rows in columns]
    for stored in samples[0].union(*samples[1:], all=True) if samples else ():
        try:
            secrets.decrypt(stored)
        except ImproperlyConfigured:
            raise missing_key("database") from None


def missing_key(what: str) -> StartupError:
    path = settings.MOORAGE.home / "keys" / ENCRYPTION_KEYS.file_name
    return StartupError(
        f"This {what} was encrypted with a key that Moorage has not been given. Nothing was changed. "
        f"Put the key in {path}, or in {ENCRYPTION_KEYS.variable}, which wins."
    )


def reencrypt() -> int:
    """Encrypt every secret with the first key, and return the count. It is safe to repeat, and beside other writes."""
    count = 0
    for rows, field in _columns():
        for key in list(rows.values_list("pk", flat=True)):
            with transaction.atomic():
                for _, stored in rows.filter(pk=key).select_for_update(of=("self",), no_key=True):
                    count += rows.filter(pk=key).update(**{field.name: Value(_reencrypted(stored), TextField())})
    for key in list(Authenticator.objects.values_list("pk", flat=True)):
        with transaction.atomic():
            for factor in Authenticator.objects.filter(pk=key).select_for_update():
                factor.data |= {
                    name: _reencrypted(factor.data[name]) for name in SECOND_FACTOR_KEYS if name in factor.data
                }
                factor.save(update_fields=["data"])
                count += 1
    return count


def _reencrypted(stored: str) -> str:
    return secrets.encrypt(secrets.decrypt(stored))


def _columns() -> Iterator[tuple[Any, secrets.SecretField]]:
    """Yield each secret field, with a query for the primary key and the stored text of its rows."""
    for model in apps.get_models():
        for field in model._meta.local_concrete_fields:
            if isinstance(field, secrets.SecretField):
                rows = model._base_manager.annotate(stored=Cast(field.name, TextField())).exclude(stored="")
                yield rows.order_by().values_list("pk", "stored"), field
