"""Who can reach an object, and what a user can reach. Both read the lists that the access filter reads."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from django.db.models import Q

from clusters.models import Cluster
from clusters.models.clusters import OWNER as CLUSTER_OWNER
from console.core.models import ADMINISTRATORS, GivesRoles, Resource, Role, TenantResource, User
from console.core.people.roles import role_models
from tenancy.models import Namespace, Platform, Project
from tenancy.models.platforms import ADMINISTRATOR, AUDITOR

#: A page or an answer has at most this many rows.
MAX_HOLDINGS = 1000
SUPERUSER = Role("superuser", "Manages every tenant, and the clusters on the console's own machine.")
ON_LOCAL_HOSTS = "Sees it. Its hosts are the console's own machine, so only a superuser changes it."
IN_NAMESPACES = {
    True: "Reads the project's namespaces here, without their Secrets.",
    False: "Works in the project's namespaces here.",
}


@dataclass(frozen=True)
class Holding:
    """One role that a user has, or that a group gives to whoever signs in with it."""

    role: Role
    #: The object whose lists say so, or the tenant. None for a superuser, or if the reader cannot see that object.
    giver: Resource | None
    user: User | None = None
    #: With a user: those of their groups that give the role, unless they are listed by name.
    groups: tuple[str, ...] = ()
    giver_kind: str = "Tenant"


def who_reaches(reader: User, obj: TenantResource) -> list[Holding]:
    holdings = list(_of_tenant(obj))
    givers = _givers_of(obj)[:MAX_HOLDINGS]
    visible = {
        uid
        for model in {type(giver) for giver in givers}
        for uid in model.objects.for_user(reader)
        .filter(pk__in=[each.pk for each in givers])
        .values_list("pk", flat=True)
    }
    anyone = Q(*(giver.holders_filter(role) for giver in givers for role in giver.ROLES), _connector=Q.OR)
    users = list(User.objects.for_display().filter(anyone)[: MAX_HOLDINGS + 1]) if givers else []
    for giver in givers:
        for holding in _given_by(giver, users):
            holdings.append(holding if giver.pk in visible else replace(holding, giver=None))
    return [_as_it_holds_for(holding, obj) for holding in holdings]


def reach_of(reader: User, user: User) -> list[Holding]:
    holdings = [Holding(SUPERUSER, None, user)] if user.is_superuser else []
    holdings += [holding for holding in _of_tenant(user, Q(pk=user.pk)) if holding.user]
    for model in role_models():
        if model is not Platform:
            for giver in model.objects.for_user(reader).for_display().filter(model.listing(user))[: MAX_HOLDINGS + 1]:
                given = (holding for holding in _given_by(giver, [user]) if holding.user)
                holdings += [_as_it_holds_for(holding, giver) for holding in given]
    return holdings


def _givers_of(obj: TenantResource) -> list[GivesRoles]:
    if isinstance(obj, Namespace):
        return [obj.cluster, *_givers_of(obj.project)]
    if isinstance(obj, Project):
        return list(obj.ancestry.for_display().order_by("lineage__len"))
    assert isinstance(obj, GivesRoles)
    if not isinstance(obj, Cluster):
        return [obj]
    lineages = Namespace.objects.filter(cluster=obj, deleted_at=None, detached=False).values_list("project__lineage")
    uids = {uid for [lineage] in lineages.order_by().distinct() for uid in lineage}
    return [obj, *Project.objects.for_display().filter(pk__in=uids)]


def _of_tenant(obj: TenantResource, among: Q | None = None) -> Iterator[Holding]:
    """A tenant may have no platform, and then only the flag on each user says who administers it."""
    platform = Platform.objects.filter(tenant=obj.tenant_id).first() or Platform(tenant=obj.tenant)
    users = User.objects.for_display().filter(among or Q(), tenant=obj.tenant_id)
    for role, holders in ((ADMINISTRATOR, ADMINISTRATORS), (AUDITOR, Q(is_auditor=True))):
        for user in users.filter(holders)[: MAX_HOLDINGS + 1]:
            yield Holding(role, obj.tenant, user, _groups_that_give(platform, role, user))
        yield from (Holding(role, obj.tenant, groups=(group,)) for group in getattr(platform, role.groups_field))


def _given_by(giver: GivesRoles, users: list[User]) -> Iterator[Holding]:
    for role in giver.ROLES:
        for user in giver.holders_among(users, role):
            yield Holding(role, giver, user, _groups_that_give(giver, role, user), giver.kind)
        for group in getattr(giver, role.groups_field):
            yield Holding(role, giver, groups=(group,), giver_kind=giver.kind)


def _groups_that_give(giver: GivesRoles, role: Role, user: User) -> tuple[str, ...]:
    if user.name in getattr(giver, role.users_field):
        return ()
    return tuple(group for group in getattr(giver, role.groups_field) if group in user.groups)


def _as_it_holds_for(holding: Holding, obj: Resource) -> Holding:
    rights = holding.role.rights
    if isinstance(obj, Cluster) and holding.giver_kind == Project.__name__:
        rights = IN_NAMESPACES[holding.role.name == "viewer"]
    elif isinstance(obj, Cluster) and obj.superuser_only and holding.role in (ADMINISTRATOR, CLUSTER_OWNER):
        rights = ON_LOCAL_HOSTS
    elif isinstance(obj, Namespace) and obj.cluster.superuser_only and holding.role == CLUSTER_OWNER:
        rights = IN_NAMESPACES[True]
    return replace(holding, role=replace(holding.role, rights=rights))
