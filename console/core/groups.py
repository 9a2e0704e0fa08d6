"""Names of groups, which are an identity provider's to choose. Their case counts."""

from collections.abc import Iterable
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.core.validators import MaxLengthValidator
from django.db import models

MOST, LONGEST = 1000, 253


def field(**options: Any) -> Any:
    most = MaxLengthValidator(MOST, message=f"At most {MOST:,} groups can be listed.")
    return ArrayField(models.CharField(max_length=LONGEST), default=list, blank=True, validators=[most], **options)


def tidy(typed: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name for each in typed if (name := each.strip())))
