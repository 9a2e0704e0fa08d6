"""Changes to the lists of any object that gives roles."""

from typing import Any

from django.apps import apps
from django.dispatch import receiver

from console.core.models import GivesRoles, User
from console.core.resource import deletion, writes
from console.core.values.problems import REQUIRED, Invalid, Problem


def role_models() -> list[type[GivesRoles]]:
    return [model for model in apps.get_models() if issubclass(model, GivesRoles)]


def set_role(actor: User, obj: GivesRoles, name: str, role_name: str, *, is_group: bool = False) -> GivesRoles:
    with writes.editing(actor, obj) as current:
        if not name.strip():
            raise Invalid(Problem("person", REQUIRED))
        current.set_role(name, role_name, is_group=is_group)
        return writes.save(actor, current)


@receiver(deletion.dropping, sender=User)
def remove_from_lists(obj: User, **_: Any) -> None:
    """A later user of the same name must inherit nothing."""
    for model in role_models():
        for giver in model.objects.filter(model.listing(obj)).for_display():
            if giver.names_user(obj.name):
                giver.set_role(obj.name, "")
                writes.save(None, giver)
