"""Adopts a cluster that another console built."""

import uuid
from dataclasses import dataclass
from typing import Any

from asgiref.sync import async_to_sync

from clusters.access import grants
from clusters.kube import kubeconfig
from clusters.kube.client import ERRORS, Api, explain
from clusters.models import CONDITIONS, Cluster
from console.core.models import Event, Reconciled, Tenant, User
from console.core.resource import status, writes
from console.core.values import names
from console.core.values.conditions import Condition
from console.core.values.problems import REQUIRED, Conflict, Invalid, Problem
from nodes.engine.install.build import Build
from nodes.models import CloudCredential, EtcdCluster, Node, NodeDriver, NodeTemplate

from . import bundle, claims, envelope, pivot, rules
from .release import require_superuser

ADOPTING = "Adopting"
#: Two credentials or templates that differ only in these columns count as identical.
IGNORED_COLUMNS = ("uid", "created_at", "conditions", "labels", "annotations", "description")


@dataclass(frozen=True)
class Request:
    passphrase: str = ""
    bundle: str = ""
    #: For a Pivoted cluster, instead of a bundle.
    kubeconfig: str = ""
    context: str = ""
    name: str = ""
    #: Adopt it even if another console has managed the cluster since the bundle was made.
    force: bool = False


def adopt(actor: User, tenant: Tenant, request: Request) -> Cluster:
    require_superuser(actor)
    if bool(request.bundle.strip()) == bool(request.kubeconfig.strip()):
        raise Invalid(Problem("bundle", "Give either a bundle, or the kubeconfig of a Pivoted cluster."))
    if not request.passphrase.strip():
        raise Invalid(Problem("passphrase", REQUIRED))
    rows = envelope.decrypt(request.bundle.strip() or _copy_in_cluster(request), request.passphrase)
    cluster = bundle.from_row(Cluster, rows["Cluster"][0])
    cluster.tenant, cluster.name = tenant, request.name or cluster.name
    cluster.tenure = _next_epoch(cluster, request.force)
    pending = (Condition(type, None, "Pending") for type in CONDITIONS if type != "Provisioned")
    status.assign(cluster, *pending, Condition(claims.MANAGED, None, ADOPTING, "Taking the cluster over."))
    with writes.tenant_lock(cluster):
        _require_no_conflict(cluster)
        for obj in _insert(cluster, rows):
            Event.record(obj, "Adopted", "Adopted from another console", actor=actor)
            writes.announce(obj, listed=True)
    return cluster


def is_adopting(build: Build) -> bool:
    return build.cluster.condition(claims.MANAGED).reason == ADOPTING


def complete(build: Build) -> None:
    """Revoke the kubeconfigs that the previous console issued, since this one could neither list nor revoke them."""
    grants.drop_unknown_bindings(build.cluster, build.run)
    build.run.write(Condition(claims.MANAGED, True, claims.MANAGED, "This console adopted it."))


def _copy_in_cluster(request: Request) -> str:
    connection = kubeconfig.read(request.kubeconfig, request.context)[1].model_copy(update={"trusted": True})

    async def read() -> str:
        async with Api(connection) as api:
            return await pivot.read_copy(api)

    try:
        copy = async_to_sync(read)()
    except ERRORS as error:
        raise Invalid(Problem("kubeconfig", explain(error, connection)[1])) from None
    if not copy:
        message = "The cluster keeps no copy of its state, so it is not Pivoted. Use a bundle."
        raise Invalid(Problem("kubeconfig", message))
    return copy


def _next_epoch(cluster: Cluster, force: bool) -> str:
    current = async_to_sync(claims.read_claim)(cluster.connection) if cluster.connection else None
    if not (current and current.supersedes(cluster.tenure)):
        return claims.Claim.after(cluster.tenure).epoch
    if not force:
        message = f"The cluster has been managed by {current.owner} since this was made. Release it there."
        raise Conflict(f"{message} {rules.BY_FORCE}")
    return claims.Claim.after(current.epoch).epoch


def _require_no_conflict(cluster: Cluster) -> None:
    if same := Cluster.objects.filter(pk=cluster.pk).first():
        raise Conflict(f"This console has the cluster already, as '{same}'. Take it back, or forget it first.")
    same_name = (model.objects.filter(tenant=cluster.tenant, name=cluster.name) for model in (Cluster, EtcdCluster))
    if not names.is_dns_label(cluster.name) or any(rows.exists() for rows in same_name):
        raise Invalid(Problem("name", f"The name '{cluster.name[:80]}' is taken, or is not a DNS label. Give another."))


def _insert(cluster: Cluster, rows: dict[str, list[dict[str, Any]]]) -> list[Reconciled]:
    """Insert the rows unvalidated: the other console admitted them. They keep their uids, which tag the machines."""
    inserted: list[Reconciled] = []
    shared: dict[object, Any] = {}
    for model in bundle.OBSERVED_COLUMNS:
        for row in rows.get(model.__name__, []):
            obj: Any = cluster if model is Cluster else bundle.from_row(model, row)
            obj.tenant = cluster.tenant
            for relation in ("credential", "bastion_credential", "template"):
                if row.get(relation):
                    setattr(obj, relation, shared[row[relation]])
            if isinstance(obj, CloudCredential | NodeTemplate):
                obj.driver = _driver(row["driver"])
                obj = shared[row["uid"]] = _identical_existing(obj) or _with_free_identity(obj)
            elif isinstance(obj, EtcdCluster):
                obj.name = cluster.name
            elif isinstance(obj, Node):
                _update_credential_names(obj)
            if obj._state.adding:
                obj.phase = obj.state
                obj.save(force_insert=True)
                inserted.append(obj)
    return inserted


def _driver(name: str) -> NodeDriver:
    if driver := NodeDriver.objects.filter(name=name, deleted_at=None).first():
        return driver
    raise Conflict(f"The cluster's machines need the node driver '{name}'. Install it here first.")


def _identical_existing(obj: CloudCredential | NodeTemplate) -> Any:
    existing = type(obj).objects.filter(tenant=obj.tenant, name=obj.name, deleted_at=None).first()
    ignored = dict.fromkeys(IGNORED_COLUMNS)
    return existing if existing and bundle.to_row(existing) | ignored == bundle.to_row(obj) | ignored else None


def _with_free_identity(obj: CloudCredential | NodeTemplate) -> Any:
    obj.uid = uuid.uuid4()  # an earlier adoption may have inserted an older version under this uid
    if type(obj).objects.filter(tenant=obj.tenant, name=obj.name).exists():
        obj.name = f"{obj.name[:50].rstrip('-')}-{obj.uid.hex[:6]}"
    return obj


def _update_credential_names(node: Node) -> None:
    """A node's settings refer to its credentials by name, and those may have been renamed on insertion."""
    custom_config = node.custom_config or {}
    for settings, key, credential in (
        (custom_config, "sshCredential", node.credential),
        (custom_config.get("bastion") or {}, "sshCredential", node.bastion_credential),
        (node.template_snapshot or {}, "cloudCredentialName", node.credential),
    ):
        if credential and settings.get(key):
            settings[key] = credential.name
