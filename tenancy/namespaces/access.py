"""Works out who has access to a namespace, and records who has lost it."""

from dataclasses import dataclass

from django.db.models import Q

from clusters.models.grants import valid_tokens
from console.core.models import ResourceQuerySet, User, Verb
from console.core.reconcile.run import Run
from console.core.resource import deletion, status, writes
from tenancy.models import Namespace, NamespaceGrant
from tenancy.models.projects import VIEWER


@dataclass(frozen=True)
class Access:
    #: "member" or "viewer" by user name. An administrator whom no project lists is included only with a grant.
    roles: dict[str, str]
    grants: list[NamespaceGrant]

    def users(self, role: str) -> list[str]:
        return sorted(name for name, held in self.roles.items() if held == role)

    def grants_for(self, role: str) -> list[NamespaceGrant]:
        return [grant for grant in self.grants if self.roles[grant.user.name] == role]


def update(record: Namespace, run: Run) -> Access:
    """Drops the grants that have ended, records departures, and returns the access that remains.

    This calls no cluster, so grants end and the pull secret is rotated even while the cluster is unreachable.
    """
    listed = {name: "viewer" if role == VIEWER else "member" for name, (role, _) in record.project.roles().items()}
    grants = _prune_ended_tokens(record)
    holders = {grant.user.name for grant in grants}
    rights = {}
    eligible = Q(tenant=record.tenant) | Q(is_superuser=True)
    for user in User.objects.filter(eligible, is_active=True, name__in={*listed, *holders, *record.bound_members}):
        role = "member" if user.is_staff else listed.get(user.name)
        if role:
            rights[user.name] = role
    for grant in grants:
        if grant.user.name not in rights:
            deletion.drop(grant)
    _record_departures(record, {name for name, role in rights.items() if role == "member"}, run)
    roles = {name: role for name, role in rights.items() if name in listed or name in holders}
    return Access(roles, [grant for grant in grants if grant.user.name in rights])


def open_to(user: User, verb: Verb) -> ResourceQuerySet[Namespace]:
    """Returns the user's namespaces that Moorage has created or adopted and still manages."""
    return Namespace.objects.for_user(user, verb).filter(deleted_at=None, detached=False).exclude(real_uid="")


def _prune_ended_tokens(record: Namespace) -> list[NamespaceGrant]:
    """Drops holders whose API token is deleted, expired or limited to another project. Returns the grants left."""
    grants = list(record.grants.for_display())
    used = {uid for grant in grants for uid in grant.token_uids}
    if not used:
        return grants
    still_valid = valid_tokens(used).filter(Q(project_uid=None) | Q(project_uid__in=record.project.lineage))
    ended = used - set(still_valid.values_list("pk", flat=True))
    if not ended:
        return grants
    with writes.tenant_lock(record):
        with status.editing(record.grants.all()) as grants:
            for grant in grants:
                grant.token_uids = [uid for uid in grant.token_uids if uid not in ended]
        for grant in grants:
            if not grant.holders:
                deletion.drop(grant)
    return [grant for grant in grants if grant.holders]


def _record_departures(record: Namespace, members: set[str], run: Run) -> None:
    departed = set(record.bound_members) - members
    if not (departed or members & set(record.former_members)):
        return
    with writes.tenant_lock(record), status.editing(run.leased_row) as rows:
        for row in rows:
            row.former_members = sorted({*row.former_members, *departed} - members)
            row.bound_members = record.bound_members = sorted(set(row.bound_members) - departed)
            if departed:
                row.pull_epoch += 1
            record.pull_epoch = row.pull_epoch
