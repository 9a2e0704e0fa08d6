"""Tags. Their keys are those of labels, and their values are free, since sizes and images have names of any kind."""

from django.core.exceptions import ValidationError
from django.db import models

from console.core.values import names

MAX_VALUE_LENGTH = 256


def validate_tags(tags: dict[str, str]) -> None:
    names.validate_annotations(tags)
    for key, value in tags.items():
        if len(value) > MAX_VALUE_LENGTH or not value.isprintable():
            raise ValidationError(f"The value of '{key}' must be one line of at most {MAX_VALUE_LENGTH} characters.")


def in_words(tags: dict[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in sorted(tags.items()))


class WithTags(models.Model):
    tags = models.JSONField(default=dict, blank=True, validators=[validate_tags])

    class Meta:
        abstract = True
