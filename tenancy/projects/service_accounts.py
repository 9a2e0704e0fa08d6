"""Keeps the user that a service account acts as in step with the account."""

from typing import Any

from django.dispatch import receiver

from console.core.live import publish
from console.core.models import User
from console.core.resource import deletion, writes
from tenancy.models import Project, ServiceAccount


@receiver(writes.written, sender=ServiceAccount)
def update_user(obj: ServiceAccount, before: ServiceAccount | None, **_: Any) -> None:
    if obj.user_id is None:
        user = User(name=obj.user_name, tenant=obj.tenant, project_uid=obj.project_id)
        user.set_unusable_password()
        user.is_active, user.project_role = obj.is_enabled, obj.role
        user.phase = user.state
        user.save(force_insert=True)
        obj.user = user
        ServiceAccount.objects.filter(pk=obj.pk).update(user=user)
        writes.written.send(User, obj=user, before=None)
    elif before and (before.is_enabled, before.role) != (obj.is_enabled, obj.role):
        with writes.editing(None, User.objects.get(pk=obj.user_id)) as user:
            earlier = User.objects.get(pk=user.pk)
            user.is_active, user.project_role = obj.is_enabled, obj.role
            user.generation += 1
            writes.store(user, "is_active", "project_role", "generation")
            publish.access_changed(user)
            writes.written.send(User, obj=user, before=earlier)


@receiver(deletion.dropping, sender=ServiceAccount)
def drop_user(obj: ServiceAccount, actor: User | None, **_: Any) -> None:
    user = User.objects.get(pk=str(obj.user_id))
    for token in user.tokens.for_display():
        deletion.drop(token, actor)
    publish.access_changed(user)
    writes.written.send(User, obj=user, before=None)
    deletion.dropping.send(User, obj=user, actor=actor)
    user.delete()


@receiver(deletion.dropping, sender=Project)
def drop_accounts_of_subtree(obj: Project, actor: User | None, **_: Any) -> None:
    for account in ServiceAccount.objects.for_display().filter(project__in=obj.subtree):
        deletion.drop(account, actor)
