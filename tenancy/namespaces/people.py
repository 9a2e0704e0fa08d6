"""Who may work in a namespace now, and who has left it."""

from dataclasses import dataclass

from django.db.models import Q

from clusters.models.grants import valid_tokens
from console.core.models import ResourceQuerySet, User, Verb
from console.core.reconcile.run import Run
from console.core.resource import deletion, status, writes
from tenancy.models import Namespace, NamespaceGrant


@dataclass(frozen=True)
class Access:
    #: By user name: "member" or "viewer". An administrator who is on no list is here only with a grant.
    roles: dict[str, str]
    grants: list[NamespaceGrant]

    def named(self, role: str) -> list[str]:
        return sorted(name for name, held in self.roles.items() if held == role)

    def granted(self, role: str) -> list[NamespaceGrant]:
        return [grant for grant in self.grants if self.roles[grant.user.name] == role]


def settle(record: Namespace, run: Run) -> Access:
    """Needs no cluster, so grants end and the pull secret is withdrawn even while that cannot be reached."""
    listed = {name: role for name, (role, _) in record.project.roles().items()}
    grants = _without_ended_tokens(record)
    holders = {grant.user.name for grant in grants}
    rights = {}
    of_the_tenant = Q(tenant=record.tenant) | Q(is_superuser=True)
    for user in User.objects.filter(of_the_tenant, is_active=True, name__in={*listed, *holders, *record.bound_members}):
        if role := "member" if user.is_staff else listed.get(user.name):
            rights[user.name] = role
    for grant in grants:
        if grant.user.name not in rights:
            deletion.drop(grant)
    _note_departures(record, {name for name, role in rights.items() if role == "member"}, run)
    roles = {name: role for name, role in rights.items() if name in listed or name in holders}
    return Access(roles, [grant for grant in grants if grant.user.name in rights])


def open_to(user: User, verb: Verb) -> ResourceQuerySet[Namespace]:
    """Those that Moorage has made or adopted, and still answers for."""
    return Namespace.objects.for_user(user, verb).filter(deleted_at=None, detached=False).exclude(real_uid="")


def _without_ended_tokens(record: Namespace) -> list[NamespaceGrant]:
    """Its grants, less the holders whose token is gone, has expired, or is for a project that it has left."""
    grants = list(record.grants.for_display())
    if not (used := {uid for grant in grants for uid in grant.token_uids}):
        return grants
    reaching = valid_tokens(used).filter(Q(project_uid=None) | Q(project_uid__in=record.project.lineage))
    if not (ended := used - set(reaching.values_list("pk", flat=True))):
        return grants
    with writes.exclusively(record):
        with status.editing(record.grants.all()) as grants:
            for grant in grants:
                grant.token_uids = [uid for uid in grant.token_uids if uid not in ended]
        for grant in grants:
            if not grant.holders:
                deletion.drop(grant)
    return [grant for grant in grants if grant.holders]


def _note_departures(record: Namespace, members: set[str], run: Run) -> None:
    left = set(record.bound_members) - members
    if not (left or members & set(record.former_members)):
        return
    with writes.exclusively(record), status.editing(run.held) as rows:
        for row in rows:
            row.former_members = sorted({*row.former_members, *left} - members)
            row.bound_members = record.bound_members = sorted(set(row.bound_members) - left)
            row.pull_epoch = record.pull_epoch = row.pull_epoch + bool(left)
