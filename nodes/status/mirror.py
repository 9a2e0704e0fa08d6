"""Mirrors a cluster's nodes, and the requests of their pods, into the node rows and the cluster's totals."""

import copy
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import UUID, uuid4

from lightkube import operators
from lightkube.core.generic_client import ALL_NS
from lightkube.resources import core_v1

from clusters.kube import quantities
from clusters.models import Cluster
from clusters.watch.mirrors import Mirror, Source, Write
from console.core.db import bulk
from console.core.live import publish
from console.core.resource import status, writes
from console.core.resource.queue import wake_all
from console.core.values.conditions import RECONCILED, Condition
from nodes.engine.install.plan import REGISTRATION
from nodes.models import Node
from nodes.models.nodes import HOST_HEALTHY, LIFECYCLE_CONDITIONS
from nodes.values import observations
from nodes.values.observations import ObservedNode, ObservedPod

from . import timeline
from .totals import NodeUsage, RunningTotals, Totals

#: The conditions that Moorage writes. A Kubernetes condition of the same type must not overwrite them.
OWN_CONDITIONS = {*LIFECYCLE_CONDITIONS, "Updated", "Removed", "Drained", HOST_HEALTHY, RECONCILED} - {"Ready"}


class NodeMirror(Mirror):
    sources = (
        Source(core_v1.Node, is_essential=True),
        Source(
            core_v1.Pod, {"namespace": ALL_NS, "fields": {"status.phase": operators.not_in(["Succeeded", "Failed"])}}
        ),
    )
    min_write_interval = 0.1

    def __init__(self, cluster_uid: UUID) -> None:
        super().__init__(cluster_uid)
        self.nodes: dict[str, ObservedNode] = {}
        self.pods: dict[str, dict[str, ObservedPod]] = defaultdict(dict)
        self.running = RunningTotals()
        self.dirty: set[str] = set()
        self.flushed: Totals | None = None

    def observe(self, obj: Any, *, deleted: bool) -> bool:
        observed: Any
        known: dict[str, Any]
        if isinstance(obj, core_v1.Node):
            observed, known = ObservedNode.of(obj), self.nodes
            name = key = str(obj.metadata and obj.metadata.name)
        else:
            observed = ObservedPod.of(obj)
            name = observed.node
            if not name:
                return False
            known, key = self.pods[name], obj.metadata.uid
        if known.get(key) == (None if deleted else observed):
            return False
        if deleted:
            del known[key]
        else:
            known[key] = observed
        self.dirty.add(name)
        return True

    def flush(self) -> Write:
        changed, self.dirty = self.dirty, set()
        for name in changed:
            if node := self.nodes.get(name):
                resources = (quantities.parse(node.status.get(key)) for key in ("capacity", "allocatable"))
                self.running.put(name, NodeUsage(node, *observations.usage(self.pods[name].values()), *resources))
            else:
                self.running.put(name, None)
        before, self.flushed = self.flushed, self.running.totals()
        totals = None if self.flushed == before else self.flushed
        return partial(_write, self.cluster_uid, dict(self.running.usages), changed if before else None, totals)

    def lost(self) -> Write:
        return partial(_write_lost, self.cluster_uid)


def _write(cluster_uid: UUID, usages: dict[str, NodeUsage], changed: set[str] | None, totals: Totals | None) -> None:
    rows = Node.objects.filter(cluster=cluster_uid, **({} if changed is None else {"name__in": changed}))
    gone, drifted = [], []
    is_one_missing = False
    with status.editing(rows.for_lists(), in_bulk=True) as nodes, timeline.recording(nodes):
        for node in nodes:
            if node.name not in usages:
                if node.imported:
                    gone.append(node)
                is_one_missing |= _mark_missing(node)
            elif node.imported or node.pod_cidr:  # otherwise it is not joining yet, and another machine has its name
                before = _scheduling_of(node)
                _copy_to_row(node, usages[node.name])
                if _scheduling_of(node) != before and (node.has_metadata_drift or node.has_stale_drain):
                    drifted.append(node.pk)
        wake_all(Node.objects.filter(pk__in=drifted))
        if is_one_missing:
            wake_all(Cluster.objects.filter(pk=cluster_uid))
    new = (usages.keys() if changed is None else changed & usages.keys()) - {node.name for node in nodes}
    if new or gone:
        _add_and_drop(cluster_uid, {name: usages[name] for name in new}, gone)
    if totals:
        with status.editing(Cluster.objects.filter(pk=cluster_uid)) as clusters:
            for cluster in clusters:
                status.assign(cluster, *totals.conditions, **totals.columns)
                if cluster.uses_engine:
                    cluster.ready_node_count = _count_ready(cluster)


def recount_ready_nodes(cluster_uids: Iterable[UUID]) -> None:
    """Kubernetes calls a node ready for most of a minute after its power was cut."""
    with status.editing(Cluster.objects.filter(pk__in=cluster_uids)) as clusters:
        for cluster in clusters:
            cluster.ready_node_count = _count_ready(cluster)


def _count_ready(cluster: Cluster) -> int:
    reporting = Node.objects.filter(cluster=cluster, conditions__contains=[{"type": "Ready", "status": "True"}])
    return reporting.exclude(power="off").count()


def _scheduling_of(node: Node) -> tuple[object, ...]:
    return node.node_name, node.node_labels, node.node_annotations, node.internal_spec


def _copy_to_row(node: Node, usage: NodeUsage) -> None:
    observed = usage.node
    reported = [condition for condition in observed.conditions if condition.type not in OWN_CONDITIONS]
    types = OWN_CONDITIONS | {"Ready"} | {condition.type for condition in reported}
    node.conditions = [entry for entry in node.conditions if entry["type"] in types]
    if not any(condition.type == "Ready" for condition in reported):
        reported.append(Condition("Ready", None, "NoStatus", "The kubelet has not reported yet."))
    status.assign(
        node,
        Condition("Registered", True, "Registered", "The cluster has a node of this name."),
        *reported,
        has_been_ready=node.has_been_ready or observed.reports("Ready"),
        internal_spec=observed.spec,
        internal_status=observed.status,
        node_labels=observed.labels,
        node_annotations=observed.annotations,
        requested=quantities.as_text(usage.requested),
        limits=quantities.as_text(usage.limits),
    )
    if node.imported:
        node.etcd, node.worker = observed.has_role("etcd"), observed.is_worker
        node.control_plane = observed.has_role("control-plane", "controlplane", "master")
        node.internal_address = observed.address("InternalIP")[:253]
        node.address = observed.address("ExternalIP")[:253] or node.internal_address


def _mark_missing(node: Node) -> bool:
    """Make a provisioned node register again after its Kubernetes node was deleted. Return whether it must."""
    if not node.condition("Registered").status or node.imported or node.deleted_at:
        return False
    message = "The Kubernetes node was deleted. Moorage is registering it again."
    status.assign(node, *(Condition(type, False, "NodeMissing", message) for type in ("Registered", "Ready")))
    # A kubelet registers only as it starts.
    node.applied = {name: digest for name, digest in node.applied.items() if name not in ("kubelet", REGISTRATION)}
    node.own_registration_taints()
    return True


def _add_and_drop(cluster_uid: UUID, new: dict[str, NodeUsage], gone: list[Node]) -> None:
    cluster = Cluster.objects.for_display().filter(pk=cluster_uid, deleted_at=None).first()
    if cluster is None:
        return
    with writes.tenant_lock(cluster):
        # A user or the previous watcher may have added a node meanwhile.
        taken = set(Node.objects.filter(cluster=cluster).values_list("name", flat=True)) if new else set()
        blank = Node(tenant=cluster.tenant, cluster=cluster, imported=True, observed_generation=1)
        status.assign(blank, Condition(RECONCILED, True, "Done"))  # or the first resync would write it to every node
        bulk.insert(_new_row(blank, name, usage) for name, usage in new.items() if name not in taken)
        Node.objects.filter(pk__in=[node.pk for node in gone]).delete()
        # No page shows a new node yet, so the blank one stands for them all in refreshing the lists.
        publish.changed([blank, *gone], listed=True)


def _new_row(blank: Node, name: str, usage: NodeUsage) -> Node:
    node = copy.copy(blank)  # much faster than computing the defaults of sixty fields
    node.uid, node.name, node.requested_hostname = uuid4(), name, name
    _copy_to_row(node, usage)
    node.phase = node.state
    return node


def _write_lost(cluster_uid: UUID) -> None:
    unknown = Condition("Ready", None, "ClusterUnreachable", "Unknown while Moorage cannot watch the cluster.")
    not_marked = Node.objects.filter(cluster=cluster_uid).exclude(conditions__contains=[{"reason": unknown.reason}])
    # This runs repeatedly while a cluster is unreachable, and the check costs a tenth of the edit.
    if not_marked.exists():
        with status.editing(not_marked.for_lists(), in_bulk=True) as nodes, timeline.recording(nodes):
            for node in nodes:
                if node.condition("Registered").status:
                    status.assign(node, unknown)
    markers = [{"type": type, "reason": unknown.reason} for type in observations.PRESSURES]
    outdated = Cluster.objects.filter(pk=cluster_uid).exclude(ready_node_count=0, conditions__contains=markers)
    if outdated.exists():
        with status.editing(outdated) as clusters:
            for cluster in clusters:
                pressures = (replace(unknown, type=type) for type in observations.PRESSURES)
                status.assign(cluster, *pressures, ready_node_count=0)
