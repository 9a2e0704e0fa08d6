"""Issues a user's direct kubeconfig for one namespace. Its key or token is returned and never stored."""

import time
from dataclasses import dataclass, field, replace

from asgiref.sync import async_to_sync
from django.core.exceptions import PermissionDenied
from django.http import Http404
from django.utils import timezone

from clusters.access.lifetimes import DEFAULT_DAYS, MAX_DAYS, Lifetime
from clusters.kube import kubeconfig
from clusters.kube.client import ERRORS, explain
from clusters.kube.connection import Connection
from console.core.models import Event, User
from console.core.resource import status, writes
from console.core.values.problems import Conflict, Invalid, Problem, no_such
from tenancy.models import Namespace, NamespaceGrant
from tenancy.models.grants import account_name

from . import signing

BINDING_TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class Issued:
    kubeconfig: str = field(repr=False)
    credential: signing.Credential
    connection: Connection = field(repr=False)
    #: Explains how the credential differs from what was requested.
    message: str

    @property
    def method(self) -> str:
        return "serviceAccount" if self.credential.token else "certificate"


def parse_valid_days(typed: object) -> int:
    text = "" if typed is None else str(typed).strip()
    if not text:
        return DEFAULT_DAYS
    if not (text.isascii() and text.isdecimal() and len(text) < 10 and 1 <= int(text) <= MAX_DAYS):
        raise Invalid(Problem("validDays", f"Enter a whole number of days, from 1 to {MAX_DAYS}."))
    return int(text)


def issue(user: User, record: Namespace, days: int) -> Issued:
    grant = _ensure_bound_grant(user, record)
    holder = grant.holder_for(user.limits.token_uid)
    lifetime = Lifetime.of(user, days)
    connection = record.cluster.connection
    assert connection  # the grant could not have been bound without one
    notes = []
    try:
        try:
            sign = async_to_sync(signing.certificate)
            credential = sign(connection, holder.identity, lifetime.duration, record.namespace)
        except signing.NoCertificate as cause:
            notes.append(f"{cause} This kubeconfig holds a service account's token instead, which can be revoked.")
            grant = _ensure_bound_grant(user, record, with_account=True)
            account = account_name(grant.holder_for(user.limits.token_uid))
            credential = async_to_sync(signing.token)(connection, account, lifetime.duration, record.namespace)
    except ERRORS as error:
        raise Conflict(explain(error, connection)[1]) from error
    if shortfall := lifetime.early_expiry_notice(credential.expires_at):
        notes.append(shortfall)
    credential = replace(credential, expires_at=lifetime.end(credential.expires_at))
    until = f"{credential.expires_at:%Y-%m-%d %H:%M} UTC"
    last_expiry = max(filter(None, (grant.expires_at, credential.expires_at)))
    status.write(grant, last_issued_at=timezone.now(), expires_at=last_expiry)
    Event.record(record, "KubeconfigIssued", f"Issued a kubeconfig to {user}, valid until {until}", actor=user)
    context = f"{record.cluster_name}-{record.namespace}"
    public_connection = connection.for_kubeconfig()
    text = kubeconfig.write(context, public_connection, user.name, credential.for_kubeconfig(), record.namespace)
    return Issued(text, credential, public_connection, " ".join(notes))


def _ensure_bound_grant(user: User, record: Namespace, *, with_account: bool = False) -> NamespaceGrant:
    """Creates or updates the user's grant, and waits until a worker has added it to the role bindings."""
    with writes.tenant_lock(record):
        current = Namespace.objects.for_user(user).for_display().filter(pk=record.pk).first()
        if current is None:
            raise Http404(no_such(record.noun(), record.name))
        if not current.is_usable_by(user):
            raise PermissionDenied("An auditor reads a namespace only through the console. Download that kubeconfig.")
        current.require_not_moving()
        if current.state not in ("Available", "Locked"):
            raise Conflict(f"The namespace '{current}' is {current.state}. {current.status_message}".strip())
        grant = current.grants.for_display().filter(user=user).first()
        if grant is None:
            name = f"{user.name[:120]}.{current.name}"
            grant = NamespaceGrant(
                project=current.project, name=name, namespace=current, user=user, without_token=False
            )
            writes.save(None, grant)
        token_uid = user.limits.token_uid
        has_account = with_account or grant.has_service_account
        status.write(grant, has_service_account=has_account, **grant.columns_with(token_uid))
        binding_id = grant.binding_id(grant.holder_for(token_uid))
        if binding_id not in current.bound_grants:
            writes.resume(writes.locked(None, current))
    deadline = time.monotonic() + BINDING_TIMEOUT_SECONDS
    while (current := Namespace.objects.filter(pk=record.pk).first()) and time.monotonic() < deadline:
        if binding_id in current.bound_grants:
            return grant
        time.sleep(0.05)
    cause = current.status_message if current and current.status_message else "No worker answered."
    raise Conflict(f"Your access could not be set up in the cluster. {cause}")
