"""A bundle holds the rows that a console needs to manage a cluster. A column that it lacks takes its default."""

import json
from datetime import datetime
from typing import Any, TypeVar

from django.core.serializers.json import DjangoJSONEncoder

from clusters.models import Cluster
from clusters.models.clusters import PEOPLE_FIELDS
from clusters.values.hosted import Hosted
from console.core.models import Reconciled
from nodes.engine.topology import loader
from nodes.models import AddOn, CloudCredential, EtcdCluster, Node, NodePool, NodeTemplate, Snapshot
from nodes.values.runtime import passwords

R = TypeVar("R", bound=Reconciled)
#: Columns that are left out: those that belong to one console, and those that the next console observes again.
LOCAL_COLUMNS = {"tenant", "generation", "resource_version", "revision", "phase", "observed_generation"}
LOCAL_COLUMNS |= {"due_at", "sent_at", "lease", "lease_until", "attempts", "halted", "checked_at", "checked_digest"}
OBSERVED_COLUMNS: dict[type[Reconciled], set[str]] = {
    CloudCredential: set(),
    NodeTemplate: {"orphans"},
    Cluster: {
        *("custody", "copied_digest", "steps", "running_version", "component_statuses", "capacity", "allocatable"),
        *("requested", "limits", "node_count", "ready_node_count", "endpoint_address", "endpoints_are_stale"),
        *("identity", "identified_at", "duplicate_of"),
        *("group", "template_creator", *Cluster.TEMPLATE_FIELDS, *PEOPLE_FIELDS),  # these belong to one console
        *(field.name for field in Hosted._meta.fields),
    },
    EtcdCluster: {"members", "has_strays", "shrunk_revision"},
    NodePool: {"ready_count", "outdated_nodes", "unready_since", "empty_since", "blockers", "doubted_since"},
    Node: {
        *("internal_spec", "internal_status", "node_labels", "node_annotations", "requested", "limits", "drain"),
        *("certificates", "certificates_read_at", "certificates_of", "balancing"),
    },
    AddOn: {"workloads"},
    Snapshot: set(),
}
#: These conditions record what was done, and cannot be observed again.
KEPT_CONDITIONS = ("Initialized", "Provisioned", "Saved", "Registered", "Removed", "Verified", "Installed")


def pack(cluster: Cluster) -> str:
    """Return the bundle as JSON. Equal state gives equal text."""
    nodes = [node for node in loader.all_nodes(cluster) if not node.imported]
    pools = list(cluster.nodepools.all())
    templates = list(NodeTemplate.objects.filter(pk__in={obj.template_id for obj in (*nodes, *pools)}))
    credentials = [uid for node in nodes for uid in (node.credential_id, node.bastion_credential_id)]
    credentials += [template.credential_id for template in templates]
    objects: list[Reconciled] = [
        *CloudCredential.objects.filter(pk__in=[uid for uid in credentials if uid]),
        *templates,
        Cluster.objects.get(pk=cluster.pk),
        *EtcdCluster.objects.filter(cluster=cluster),
        *pools,
        *nodes,
        *cluster.addons.all(),
        *cluster.snapshots.filter(deleted_at=None).exclude(location=""),
    ]
    kinds = {model.__name__: [to_row(obj) for obj in objects if type(obj) is model] for model in OBSERVED_COLUMNS}
    return json.dumps(kinds, cls=DjangoJSONEncoder, sort_keys=True)


def to_row(obj: Any) -> dict[str, Any]:
    omitted = LOCAL_COLUMNS | OBSERVED_COLUMNS[type(obj)]
    row = {field.name: getattr(obj, field.attname) for field in obj._meta.concrete_fields if field.name not in omitted}
    for name, value in row.items():
        if isinstance(value, datetime):  # the encoder would write 500 µs as .000, and then 0 µs with no fraction
            row[name] = value.replace(microsecond=value.microsecond // 1000 * 1000)
    row["conditions"] = [condition for condition in obj.conditions if condition["type"] in KEPT_CONDITIONS]
    if "driver" in row:
        row["driver"] = obj.driver.name
    if isinstance(obj, AddOn):  # generations start again at 1
        row["installed_generation"] = int(obj.installed_generation == obj.generation)
    if isinstance(obj, Node) and obj.driver_state:
        row["driver_state"] = json.dumps(obj.driver.state_for_transfer(json.loads(obj.driver_state)))
    return row


def from_row(model: type[R], row: dict[str, Any]) -> R:
    """Return an unsaved object for a row, without its tenant and its driver."""
    fields = (field for field in model._meta.concrete_fields if field.name in row and field.name != "driver")
    obj = model(**{field.attname: field.to_python(row[field.name]) for field in fields})
    if isinstance(obj, NodeTemplate):
        passwords.encrypt_template_secrets(obj)
    elif isinstance(obj, Node):
        passwords.encrypt_node_secrets(obj)
    return obj
