"""A token takes with it the tokens that were made with it."""

from typing import Any

from django.apps import apps

from . import deletion
from .models import Bearer, Token, User


def _drop_issued(obj: Token, actor: User | None, **_: Any) -> None:
    """One by one, so that each is audited, and ends what was taken with it in turn."""
    for model in apps.get_models():
        if issubclass(model, Bearer):
            for issued in model.objects.for_display().filter(issued_with=obj):
                deletion.drop(issued, actor)


def _drop_issued_by_user(obj: User, actor: User | None, **_: Any) -> None:
    for token in Token.objects.filter(user=obj):
        _drop_issued(token, actor)


def connect() -> None:
    deletion.dropping.connect(_drop_issued, sender=Token)
    deletion.dropping.connect(_drop_issued_by_user, sender=User)
