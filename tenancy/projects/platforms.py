"""Keeps a platform's lists of administrators, auditors and groups in sync with the flags on each user."""

from typing import Any

from django.db.models import Q
from django.dispatch import receiver

from console.core.models import NOTHING, User
from console.core.models.roles import fields_of
from console.core.resource import deletion, writes
from tenancy.models import Platform
from tenancy.models.platforms import AUDITOR


@receiver(writes.written, sender=Platform)
def update_users(obj: Platform, **_: Any) -> None:
    _set_administrators(obj, obj.administrators)
    _set_administrator_groups(obj, obj.administrator_groups)
    _set_auditors(obj, obj.holders_filter(AUDITOR))


@receiver(deletion.dropping, sender=Platform)
def demote_users(obj: Platform, **_: Any) -> None:
    Platform.objects.filter(pk=obj.pk).update(**{field: [] for field in fields_of(*obj.ROLES)})
    _set_administrators(obj, [])
    _set_administrator_groups(obj, [])
    _set_auditors(obj, NOTHING)


def sync_with_user(user: User, before: User | None) -> None:
    platform = Platform.objects.for_display().filter(tenant=user.tenant).first()
    if platform is None:
        return
    flags = platform.appoints_a_group_of(user), bool(platform.holders_among([user], AUDITOR))
    if flags != (user.administrator_by_group, user.is_auditor):
        user.administrator_by_group, user.is_auditor = flags
        writes.save(None, user)  # this save calls the function again, for the remaining checks
        return
    if (user.name in platform.administrators) == user.is_administrator:
        return
    if user.is_administrator:
        platform.administrators = [*platform.administrators, user.name]
        writes.save(None, platform)
    elif before or user.identity_provider_id:  # at an identity provider, people may choose their own names
        remove_administrator(user)
    else:  # the platform listed this user before the user existed
        user.is_administrator = True
        writes.save(None, user)


def remove_administrator(user: User) -> None:
    for platform in Platform.objects.for_display().filter(tenant=user.tenant, administrators__contains=[user.name]):
        platform.administrators = [name for name in platform.administrators if name != user.name]
        writes.save(None, platform)


def _set_administrators(platform: Platform, names: list[str]) -> None:
    promoted = platform.users.filter(is_administrator=False, name__in=names)
    for user in promoted | platform.users.filter(is_administrator=True).exclude(name__in=names):
        user.is_administrator = user.name in names
        writes.save(None, user)


def _set_administrator_groups(platform: Platform, groups: list[str]) -> None:
    in_groups = Q(groups__overlap=groups)
    for user in platform.users.filter(in_groups ^ Q(administrator_by_group=True)):
        user.administrator_by_group = not user.administrator_by_group
        writes.save(None, user)


def _set_auditors(platform: Platform, holders: Q) -> None:
    auditors = platform.users.filter(holders).values("pk")
    for user in platform.users.filter(Q(pk__in=auditors) ^ Q(is_auditor=True)):
        user.is_auditor = not user.is_auditor
        writes.save(None, user)
