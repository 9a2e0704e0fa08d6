"""Keeps a platform's list and its users' own flags equal, and passes its groups' role on to their people."""

from typing import Any

from django.db.models import Q

from console.core.models import User
from console.core.resource import writes
from tenancy.models import Platform


def on_platform(obj: Platform, **_: Any) -> None:
    _appoint(obj, obj.administrators)
    _appoint_groups(obj, obj.administrator_groups)


def on_platform_dropped(obj: Platform, **_: Any) -> None:
    Platform.objects.filter(pk=obj.pk).update(administrators=[], administrator_groups=[])
    _appoint(obj, [])
    _appoint_groups(obj, [])


def on_user(obj: User, before: User | None, **_: Any) -> None:
    platform = Platform.objects.for_display().filter(tenant=obj.tenant).first()
    if platform is None:
        return
    if platform.appoints_a_group_of(obj) != obj.administrator_by_group:
        obj.administrator_by_group = not obj.administrator_by_group
        writes.save(None, obj)  # which comes back here, for the rest
        return
    if (obj.name in platform.administrators) == obj.is_administrator:
        return
    if obj.is_administrator:
        platform.administrators = [*platform.administrators, obj.name]
        writes.save(None, platform)
    elif before or obj.identity_provider_id:  # at a provider, people may choose their own names
        take_off(obj)
    else:  # the platform was waiting for this user
        obj.is_administrator = True
        writes.save(None, obj)


def take_off(user: User) -> None:
    for platform in Platform.objects.for_display().filter(tenant=user.tenant, administrators__contains=[user.name]):
        platform.administrators = [name for name in platform.administrators if name != user.name]
        writes.save(None, platform)


def _appoint(platform: Platform, names: list[str]) -> None:
    promoted = platform.users.filter(is_administrator=False, name__in=names)
    for user in promoted | platform.users.filter(is_administrator=True).exclude(name__in=names):
        user.is_administrator = user.name in names
        writes.save(None, user)


def _appoint_groups(platform: Platform, groups: list[str]) -> None:
    inside = Q(groups__overlap=groups)
    for user in platform.users.filter(inside ^ Q(administrator_by_group=True)):
        user.administrator_by_group = not user.administrator_by_group
        writes.save(None, user)
