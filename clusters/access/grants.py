"""Issues and revokes direct kubeconfigs. Each names its user, and gets its rights from a removable binding."""

import time
import uuid
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

from asgiref.sync import async_to_sync
from django.db.models import F, Func, UUIDField
from django.utils import timezone
from lightkube.models.meta_v1 import ObjectMeta
from lightkube.models.rbac_v1 import RoleRef
from lightkube.resources.rbac_authorization_v1 import ClusterRoleBinding

from clusters import post_restore
from clusters.kube import kubeconfig, ownership
from clusters.kube.client import ERRORS, Api, call_api, explain
from clusters.models import AccessGrant, Cluster, Holder
from clusters.models.grants import valid_tokens
from clusters.watch.cluster_watcher import in_database
from console.core.models import Event, ResourceQuerySet, Token, User
from console.core.outcomes import Retry, Wait
from console.core.reconcile import loop, periodic
from console.core.reconcile.run import Run
from console.core.resource import deletion, status, writes
from console.core.resource.queue import wake_all
from console.core.values.conditions import BLOCKED, Condition
from console.core.values.problems import Conflict

from . import revocations
from .lifetimes import DEFAULT_DAYS, Lifetime

BINDING_TIMEOUT_SECONDS = 10
CLUSTER_ADMIN = RoleRef(apiGroup="rbac.authorization.k8s.io", kind="ClusterRole", name="cluster-admin")

#: For each model of grant, a function that has the bindings of the given rows rewritten. It is called when an API token
#: of theirs is revoked or expires. An app with its own model of grant adds an entry at startup.
grant_kinds: dict[Any, Callable[[ResourceQuerySet[Any]], None]] = {AccessGrant: wake_all}


@dataclass(frozen=True)
class IssuedKubeconfig:
    kubeconfig: str = field(repr=False)
    expires_at: datetime
    #: Says why it expires sooner than requested, if it does.
    message: str


def issue_kubeconfig(user: User, cluster: Cluster, days: int = DEFAULT_DAYS) -> IssuedKubeconfig:
    token_uid, lifetime = user.limits.token_uid, Lifetime.of(user, days)
    _wait_for_revocation(user, cluster)
    with writes.editing(user, cluster) as cluster:
        connection = cluster.connection
        if cluster.deleted_at:
            raise Conflict("The cluster is being deleted.")
        if connection is None:
            raise Conflict("Its API server is not up yet.")
        if cluster.custody:
            raise Conflict("This console no longer manages the cluster.")
        grant = cluster.accessgrants.filter(name=user.name).first()
        if grant is None:
            grant = writes.save(None, AccessGrant(cluster=cluster, name=user.name, user=user, without_token=False))
        elif grant.deleted_at or grant.user != user:
            raise Conflict("An earlier access under your name is still being revoked. Try again in a moment.")
        grant = writes.locked(None, grant)
        holder = grant.holder_for(token_uid)
        was_bound = bool(grant.condition("Bound").status) and holder in grant.holders
        status.write(grant, **grant.columns_with(token_uid))
        writes.resume(writes.locked(None, grant))  # repairs a binding that was removed by hand
    grant = _wait_for_binding(grant, holder, was_bound)

    async def issue() -> tuple[dict[str, str], datetime]:
        async with Api(connection) as api:
            return await cluster.credential_provider.issue_credential(api, cluster, holder, lifetime.duration)

    try:
        credential, issued_end = async_to_sync(issue)()
    except ERRORS as error:
        raise Conflict(explain(error, connection)[1]) from error
    status.write(grant, last_issued_at=timezone.now())
    end = lifetime.end(issued_end)
    message = f"Issued a kubeconfig to {user}, valid until {end:%Y-%m-%d %H:%M} UTC"
    Event.record(cluster, "KubeconfigIssued", message, actor=user)
    text = kubeconfig.write(cluster.name, connection.for_kubeconfig(), user.name, credential)
    return IssuedKubeconfig(text, end, lifetime.early_expiry_notice(issued_end))


def _wait_for_revocation(user: User, cluster: Cluster) -> None:
    """Wait for the user's previous grant to go, since a script that replaces its token asks again at once."""
    revoking = cluster.accessgrants.filter(name=user.name, deleted_at__isnull=False, attempts=0)
    deadline = time.monotonic() + BINDING_TIMEOUT_SECONDS / 2
    while revoking.exists() and time.monotonic() < deadline:
        time.sleep(0.05)


def _wait_for_binding(grant: AccessGrant, holder: Holder, was_bound: bool) -> AccessGrant:
    """Wait for the worker, so that the file works from the moment it is saved."""
    deadline = time.monotonic() + BINDING_TIMEOUT_SECONDS
    rows = AccessGrant.objects.for_display().filter(pk=grant.pk, deleted_at=None)
    while (current := rows.first()) and holder in current.holders:
        is_late = time.monotonic() > deadline
        has_run = current.lease is None and (current.due_at is None or current.attempts > 0)
        if (has_run and current.outcome.status) or (was_bound and (has_run or is_late)):
            return current
        if has_run or is_late:
            cause = current.outcome.message or "No worker answered."
            raise Conflict(f"Your access could not be set up in the cluster. {cause}")
        time.sleep(0.05)
    raise Conflict("Your access was revoked just now.")


def reconcile(grant: AccessGrant, run: Run) -> None:
    cluster, connection = grant.cluster, grant.cluster.connection
    if not (grant.user and cluster.is_accessible_to(grant.user, "change") and connection):
        deletion.mark(grant)
        return
    ended = set(grant.token_uids) - set(valid_tokens(grant.token_uids).values_list("pk", flat=True))
    former = list(map(grant.holder_for, ended))
    holders = [holder for holder in grant.holders if holder not in former]
    if not holders:
        with writes.editing(None, grant) as current:
            if current.holders == grant.holders:  # otherwise a kubeconfig is being issued right now
                deletion.mark(current)
        return

    async def bind(api: Api) -> None:
        subjects = [await cluster.credential_provider.add_subject(api, holder) for holder in holders]
        metadata = ObjectMeta(name=grant.binding_name, annotations={"moorage.io/user": grant.name})
        await ownership.apply(api, ClusterRoleBinding(metadata=metadata, roleRef=CLUSTER_ADMIN, subjects=subjects))
        for holder in former:
            await cluster.credential_provider.remove_subject(api, holder)

    try:
        call_api(run, connection, bind)
    except Retry as retry:
        if not grant.condition("Bound").status:
            run.write(Condition("Bound", False, retry.reason, retry.message))
        raise
    run.write(Condition("Bound", True, "Bound", f"ClusterRoleBinding {grant.binding_name} gives cluster-admin."))
    with status.editing(run.leased_row) as rows:
        for row in rows:
            row.token_uids = [uid for uid in row.token_uids if uid not in ended]


def unbind(grant: AccessGrant, run: Run) -> None:
    # A grant that was never bound has had no credential issued, and must not block a detach.
    try:
        if connection := grant.cluster.connection:
            call_api(run, connection, partial(_remove_binding, cluster=grant.cluster, **_removal_arguments(grant)))
    except Retry:
        if grant.condition("Bound").status:
            raise
    run.write(Condition("Bound", False, "Revoked"))


def _removal_arguments(grant: AccessGrant) -> dict[str, Any]:
    return {"name": grant.binding_name, "user_name": grant.name, "keys": [holder.key.hex for holder in grant.holders]}


async def _remove_binding(api: Api, cluster: Cluster, name: str, user_name: str, keys: list[str]) -> None:
    await ownership.delete(api, ClusterRoleBinding, name)
    for key in keys:
        await cluster.credential_provider.remove_subject(api, Holder(user_name, uuid.UUID(key)))


def revoke_all(cluster: Cluster, run: Run) -> None:
    if cluster.is_owned:
        return
    grants = list(cluster.accessgrants.for_display())
    for grant in grants:
        deletion.mark(grant)
    if cause := next((grant.outcome.message for grant in grants if grant.outcome.status is False), ""):
        raise Wait(BLOCKED, cause, seconds=10)
    if grants:
        raise Wait("Revoking", "Removing their bindings from the cluster.", seconds=1)
    revocations.run_all(cluster, run)


def drop_unknown_bindings(cluster: Cluster, run: Run) -> None:
    """Delete the bindings of grants that were revoked after a snapshot, or that another console created."""

    async def binding_names(api: Api) -> list[str]:
        return [str(binding.metadata.name) async for binding in api.list(ClusterRoleBinding) if binding.metadata]

    assert cluster.connection
    found = {name for name in call_api(run, cluster.connection, binding_names) if name.startswith(AccessGrant.PREFIX)}
    # Compare with the grants of all clusters, since another tenant may have imported this one.
    for name in found - {grant.binding_name for grant in AccessGrant.objects.only("pk")}:
        call_api(run, cluster.connection, partial(ownership.delete, resource=ClusterRoleBinding, name=name))
    wake_all(cluster.accessgrants.all())


def recheck_ended_tokens() -> None:
    """Wake the grants whose API tokens have expired. This is polled, since expiry involves no write."""
    unnested = Func(F("token_uids"), function="unnest", output_field=UUIDField())
    used: set[uuid.UUID] = set()
    for model in grant_kinds:
        used.update(model.objects.order_by().annotate(token_uid=unnested).values_list("token_uid", flat=True))
    if used:
        _recheck_tokens(used - set(valid_tokens(used).values_list("pk", flat=True)))


def _recheck_tokens(uids: Collection[uuid.UUID]) -> None:
    if uids:
        for model, wake in grant_kinds.items():
            wake(model.objects.filter(token_uids__overlap=list(uids)))


def _describe(grant: AccessGrant) -> list[str]:
    return [f"The access of {grant.name}'s kubeconfigs (ClusterRoleBinding {grant.binding_name})"]


def _describe_all(cluster: Cluster) -> list[str]:
    if cluster.is_owned:
        return []
    of_grants = (text for grant in cluster.accessgrants.all() for text in _describe(grant))
    return [*of_grants, *map(str, cluster.revocations.all())]


REVOKE_KUBECONFIGS = deletion.Finalizer("Revoking kubeconfigs", revoke_all, _describe_all)


def _recheck_grants(obj: User | Cluster, **_: Any) -> None:
    wake_all(AccessGrant.objects.filter(**{"user" if isinstance(obj, User) else "cluster": obj}))


def _on_token_dropped(obj: Token, **_: Any) -> None:
    _recheck_tokens([obj.pk])


def _on_grant_dropped(obj: AccessGrant, **_: Any) -> None:
    if obj.condition("Bound").status:
        revocations.request(obj.cluster, "AccessGrant", *_describe(obj), **_removal_arguments(obj))


def _on_cluster_phases(objects: list[Cluster], **_: Any) -> None:
    """Retry failed grants as soon as their cluster is reachable, so that a revocation skips its back-off."""
    reachable = [cluster for cluster in objects if cluster.phase != "Unavailable"]
    wake_all(AccessGrant.objects.filter(cluster__in=reachable, attempts__gt=0))


def connect() -> None:
    loop.register(AccessGrant, reconcile)
    post_restore.hooks.append(drop_unknown_bindings)
    revocations.handlers["AccessGrant"] = _remove_binding
    periodic.registered += [
        periodic.PeriodicTask("Revoking access that was left behind", revocations.run_due, pause_seconds=3),
        periodic.PeriodicTask(
            "Looking for expired tokens", partial(in_database, recheck_ended_tokens), pause_seconds=15
        ),
    ]
    deletion.register(AccessGrant, [deletion.Finalizer("Removing the binding", unbind, _describe)])
    deletion.dropping.connect(_on_token_dropped, sender=Token)
    deletion.dropping.connect(_on_grant_dropped, sender=AccessGrant)
    status.phases_changed.connect(_on_cluster_phases, sender=Cluster)
    writes.written.connect(_recheck_grants, sender=User)
    writes.written.connect(_recheck_grants, sender=Cluster)
