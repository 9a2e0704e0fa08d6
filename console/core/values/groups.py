"""Names of groups, which are an identity provider's to choose. Their case counts."""

from collections.abc import Iterable
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.core.validators import MaxLengthValidator
from django.db import models

MAX_GROUPS, MAX_NAME_LENGTH = 1000, 253


def field(**options: Any) -> Any:
    most = MaxLengthValidator(MAX_GROUPS, message=f"At most {MAX_GROUPS:,} groups can be listed.")
    return ArrayField(
        models.CharField(max_length=MAX_NAME_LENGTH), default=list, blank=True, validators=[most], **options
    )


def tidy(typed: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name for each in typed if (name := each.strip())))
