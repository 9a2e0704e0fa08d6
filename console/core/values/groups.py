"""The names of an identity provider's groups, which are case-sensitive."""

from collections.abc import Iterable
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.core.validators import MaxLengthValidator
from django.db import models

MAX_GROUPS = 1000
MAX_NAME_LENGTH = 253


def field(**options: Any) -> Any:
    limit = MaxLengthValidator(MAX_GROUPS, message=f"At most {MAX_GROUPS:,} groups can be listed.")
    return ArrayField(
        models.CharField(max_length=MAX_NAME_LENGTH), default=list, blank=True, validators=[limit], **options
    )


def normalize(names: Iterable[str]) -> list[str]:
    """Strip the names, and drop empty ones and duplicates."""
    return list(dict.fromkeys(name.strip() for name in names if name.strip()))
