"""Kubeconfigs for people. Each names its user, and gets its rights from a binding that can be removed."""

import time
from functools import partial
from typing import Any

from asgiref.sync import async_to_sync
from django.utils import timezone
from lightkube.models.meta_v1 import ObjectMeta
from lightkube.models.rbac_v1 import RoleRef
from lightkube.resources.rbac_authorization_v1 import ClusterRoleBinding

from console.core import deletion, status, writes
from console.core.conditions import BLOCKED, Condition
from console.core.models import Event, User
from console.core.problems import Conflict
from console.core.reconcile import loop
from console.core.reconcile.outcomes import Retry, Wait
from console.core.reconcile.queue import wake_all
from console.core.reconcile.run import Run

from . import aftermath, kubeconfig
from .calls import call_api
from .client import ERRORS, Api, explain
from .models import AccessGrant, Cluster

BINDING_SECONDS = 10
CLUSTER_ADMIN = RoleRef(apiGroup="rbac.authorization.k8s.io", kind="ClusterRole", name="cluster-admin")


def issue_kubeconfig(user: User, cluster: Cluster) -> str:
    with writes.editing(user, cluster) as cluster:
        connection = cluster.connection
        if connection is None or cluster.deleted_at:
            raise Conflict("The cluster is being deleted." if cluster.deleted_at else "Its API server is not up yet.")
        if cluster.custody:
            raise Conflict("This console no longer manages the cluster.")
        grant = cluster.accessgrants.filter(name=user.name).first()
        if grant is None:
            grant = writes.save(None, AccessGrant(cluster=cluster, name=user.name, user=user))
        elif grant.deleted_at or grant.user != user:
            raise Conflict("An earlier access under your name is still being revoked. Try again in a moment.")
        writes.resume(writes.locked(None, grant))  # mends a binding that was removed by hand
    grant = _once_bound(grant)

    async def issue() -> dict[str, str]:
        async with Api(connection) as api:
            return await cluster.provider.issue_credential(api, grant)

    try:
        credential = async_to_sync(issue)()
    except ERRORS as error:
        raise Conflict(explain(error, connection)[1]) from error
    status.write(grant, last_issued_at=timezone.now())
    Event.record(cluster, "KubeconfigIssued", f"Issued a kubeconfig to {user}", actor=user)
    return kubeconfig.write(cluster.name, connection.for_people(), user.name, credential)


def _once_bound(grant: AccessGrant) -> AccessGrant:
    """Wait for the worker, so that the file works from the moment it is saved."""
    deadline = time.monotonic() + BINDING_SECONDS
    while current := AccessGrant.objects.for_display().filter(pk=grant.pk).first():
        bound, is_late = current.condition("Bound"), time.monotonic() > deadline
        has_run = current.lease is None and (current.due_at is None or current.attempts > 0)
        if bound.status and (has_run or is_late):
            return current
        if is_late or (has_run and bound.status is False):
            raise Conflict(f"Your access could not be set up in the cluster. {bound.message or 'No worker answered.'}")
        time.sleep(0.05)
    raise Conflict("Your access was revoked just now.")


def reconcile(grant: AccessGrant, run: Run) -> None:
    cluster, connection = grant.cluster, grant.cluster.connection
    if not (grant.user and cluster.is_open_to(grant.user, "change") and connection):
        deletion.mark(grant)
        return

    async def bind(api: Api) -> None:
        subject = await cluster.provider.add_subject(api, grant)
        metadata = ObjectMeta(name=grant.binding_name, annotations={"moorage.io/user": grant.name})
        await api.ensure(ClusterRoleBinding(metadata=metadata, roleRef=CLUSTER_ADMIN, subjects=[subject]))

    try:
        call_api(run, connection, bind)
    except Retry as retry:
        if not grant.condition("Bound").status:
            run.write(Condition("Bound", False, retry.reason, retry.message))
        raise
    run.write(Condition("Bound", True, "Bound", f"ClusterRoleBinding {grant.binding_name} gives cluster-admin."))


def unbind(grant: AccessGrant, run: Run) -> None:
    cluster, connection = grant.cluster, grant.cluster.connection

    async def remove(api: Api) -> None:
        await api.discard(ClusterRoleBinding, grant.binding_name)
        await cluster.provider.remove_subject(api, grant)

    # A grant that was never bound has had no credential issued, and must not hold up a detach.
    try:
        if connection:
            call_api(run, connection, remove)
    except Retry:
        if grant.condition("Bound").status:
            raise


def revoke_all(cluster: Cluster, run: Run) -> None:
    grants = [] if cluster.is_owned else list(cluster.accessgrants.for_display())
    for grant in grants:
        deletion.mark(grant)
    if grants:
        cause = next((grant.outcome.message for grant in grants if grant.outcome.status is False), "")
        raise Wait(
            BLOCKED if cause else "Revoking",
            cause or "Removing their bindings from the cluster.",
            seconds=1 if not cause else 10,
        )


def drop_unknown_bindings(cluster: Cluster, run: Run) -> None:
    """Those of grants that were revoked after a snapshot, or that another console made."""

    async def listed(api: Api) -> list[str]:
        return [str(each.metadata and each.metadata.name) async for each in api.list(ClusterRoleBinding)]

    assert cluster.connection
    found = {name for name in call_api(run, cluster.connection, listed) if name.startswith(AccessGrant.PREFIX)}
    for name in found - {grant.binding_name for grant in cluster.accessgrants.all()}:
        call_api(run, cluster.connection, partial(Api.discard, resource=ClusterRoleBinding, name=name))
    wake_all(cluster.accessgrants.all())


def _described(grant: AccessGrant) -> list[str]:
    return [f"The access of {grant.name}'s kubeconfigs (ClusterRoleBinding {grant.binding_name})"]


def _recheck_grants(obj: User | Cluster, **_: Any) -> None:
    wake_all(AccessGrant.objects.filter(**{"user" if isinstance(obj, User) else "cluster": obj}))


def connect() -> None:
    loop.register(AccessGrant, reconcile)
    aftermath.steps.append(drop_unknown_bindings)
    deletion.add_finalizer(AccessGrant, deletion.Finalizer("Removing the binding", unbind, _described))
    deletion.add_finalizer(
        Cluster,
        deletion.Finalizer(
            "Revoking kubeconfigs",
            revoke_all,
            lambda cluster: [
                text for grant in ([] if cluster.is_owned else cluster.accessgrants.all()) for text in _described(grant)
            ],
        ),
    )
    writes.written.connect(_recheck_grants, sender=User)
    writes.written.connect(_recheck_grants, sender=Cluster)
