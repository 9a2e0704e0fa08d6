"""The template tag of a list of attention items."""

from collections.abc import Iterable
from uuid import UUID

from django import template

from console.core import kinds
from console.core.models import User

from .models import CONSOLE, AttentionItem

register = template.Library()


@register.simple_tag
def changeable_subjects(user: User, items: Iterable[AttentionItem]) -> set[UUID]:
    """A remedy is offered only to those who can change its subject."""
    found = {item.subject_uid for item in items if user.is_superuser or item.subject_kind == CONSOLE}
    for kind in kinds.by_plural().values():
        if uids := {item.subject_uid for item in items if item.subject_kind == kind.model.__name__} - found:
            found |= set(kind.model.objects.for_user(user, "change").filter(pk__in=uids).values_list("pk", flat=True))
    return found
