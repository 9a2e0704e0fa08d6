"""Mirrors a cluster's nodes, and the demands of their pods, into node rows and the cluster's sums."""

import copy
import uuid
from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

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
from nodes.models.nodes import LIFE_CYCLE
from nodes.values import observations
from nodes.values.observations import ObservedNode, SeenPod

from . import timeline
from .tally import Snapshot, Sums, Tally

#: The conditions that Moorage writes, and that a node's own of the same name must not overwrite.
OWN_CONDITIONS = {*LIFE_CYCLE, "Updated", "Removed", "Drained", RECONCILED} - {"Ready"}


class NodeMirror(Mirror):
    sources = (
        Source(core_v1.Node, is_essential=True),
        Source(
            core_v1.Pod, {"namespace": ALL_NS, "fields": {"status.phase": operators.not_in(["Succeeded", "Failed"])}}
        ),
    )
    seconds_apart = 0.1

    def __init__(self, cluster_uid: uuid.UUID) -> None:
        super().__init__(cluster_uid)
        self.nodes: dict[str, ObservedNode] = {}
        self.pods: dict[str, dict[str, SeenPod]] = defaultdict(dict)
        self.tally = Tally()
        self.dirty: set[str] = set()
        self.flushed: Sums | None = None

    def observe(self, obj: Any, *, deleted: bool) -> bool:
        seen: Any
        known: dict[str, Any]
        if isinstance(obj, core_v1.Node):
            seen, known = ObservedNode.of(obj), self.nodes
            name = key = str(obj.metadata and obj.metadata.name)
        elif name := (seen := SeenPod.of(obj)).node:
            known, key = self.pods[name], obj.metadata.uid
        else:
            return False
        if known.get(key) == (None if deleted else seen):
            return False
        if deleted:
            del known[key]
        else:
            known[key] = seen
        self.dirty.add(name)
        return True

    def flush(self) -> Write:
        changed, self.dirty = self.dirty, set()
        for name in changed:
            if node := self.nodes.get(name):
                room = (quantities.parse(node.status.get(key)) for key in ("capacity", "allocatable"))
                self.tally.put(name, Snapshot(node, *observations.usage(self.pods[name].values()), *room))
            else:
                self.tally.put(name, None)
        before, self.flushed = self.flushed, self.tally.sums()
        sums = None if self.flushed == before else self.flushed
        return partial(_write, self.cluster_uid, dict(self.tally.snapshots), changed if before else None, sums)

    def lost(self) -> Write:
        return partial(_write_lost, self.cluster_uid)


def _write(cluster_uid: uuid.UUID, snapshots: dict[str, Snapshot], changed: set[str] | None, sums: Sums | None) -> None:
    rows = Node.objects.filter(cluster=cluster_uid, **({} if changed is None else {"name__in": changed}))
    gone, astray, is_one_missing = [], [], False
    with status.editing(rows.for_lists(), in_bulk=True) as nodes, timeline.recording(nodes):
        for node in nodes:
            if node.name not in snapshots:
                gone += [node] * node.imported
                is_one_missing |= _mark_missing(node)
            elif node.imported or node.pod_cidr:  # otherwise its machine is not joining yet, and this is a namesake
                before = _scheduling_of(node)
                _mirror(node, snapshots[node.name])
                if _scheduling_of(node) != before and (node.has_wrong_marks or node.has_outdated_drain):
                    astray.append(node.pk)
        wake_all(Node.objects.filter(pk__in=astray))
        if is_one_missing:
            wake_all(Cluster.objects.filter(pk=cluster_uid))
    new = (snapshots.keys() if changed is None else changed & snapshots.keys()) - {node.name for node in nodes}
    if new or gone:
        _add_and_drop(cluster_uid, {name: snapshots[name] for name in new}, gone)
    if sums:
        with status.editing(Cluster.objects.filter(pk=cluster_uid)) as clusters:
            for cluster in clusters:
                status.assign(cluster, *sums.conditions, **sums.columns)


def _scheduling_of(node: Node) -> tuple[object, ...]:
    return node.node_name, node.node_labels, node.node_annotations, node.internal_spec


def _mirror(node: Node, snapshot: Snapshot) -> None:
    seen = snapshot.node
    reported = [each for each in seen.conditions if each.type not in OWN_CONDITIONS]
    kept = OWN_CONDITIONS | {"Ready"} | {each.type for each in reported}
    node.conditions = [entry for entry in node.conditions if entry["type"] in kept]
    if not any(each.type == "Ready" for each in reported):
        reported.append(Condition("Ready", None, "NoStatus", "The kubelet has not reported yet."))
    status.assign(
        node,
        Condition("Registered", True, "Registered", "The cluster has a node of this name."),
        *reported,
        has_been_ready=node.has_been_ready or seen.reports("Ready"),
        internal_spec=seen.spec,
        internal_status=seen.status,
        node_labels=seen.labels,
        node_annotations=seen.annotations,
        requested=quantities.as_text(snapshot.requested),
        limits=quantities.as_text(snapshot.limits),
    )
    if node.imported:
        node.etcd, node.worker = seen.has_role("etcd"), seen.is_worker
        node.control_plane = seen.has_role("control-plane", "controlplane", "master")
        node.internal_address = seen.address("InternalIP")[:253]
        node.address = seen.address("ExternalIP")[:253] or node.internal_address


def _mark_missing(node: Node) -> bool:
    if not node.condition("Registered").status or node.imported or node.deleted_at:
        return False
    message = "The Kubernetes node was deleted. Moorage is registering it again."
    status.assign(node, *(Condition(type, False, "NodeMissing", message) for type in ("Registered", "Ready")))
    # A kubelet registers only as it starts.
    node.applied = {name: digest for name, digest in node.applied.items() if name not in ("kubelet", REGISTRATION)}
    node.own_first_taints()
    return True


def _add_and_drop(cluster_uid: uuid.UUID, new: dict[str, Snapshot], gone: list[Node]) -> None:
    cluster = Cluster.objects.for_display().filter(pk=cluster_uid, deleted_at=None).first()
    if cluster is None:
        return
    added, blank = [], Node(tenant=cluster.tenant, cluster=cluster, imported=True)
    for name, snapshot in new.items():
        node = copy.copy(blank)  # which is far quicker than working out sixty defaults
        node.uid, node.name, node.requested_hostname = uuid.uuid4(), name, name
        _mirror(node, snapshot)
        node.phase = node.state
        added.append(node)
    with writes.exclusively(cluster):
        # One may have been added meanwhile, by a person or by the watcher before this one.
        taken = set(Node.objects.filter(cluster=cluster).values_list("name", flat=True)) if added else set()
        bulk.insert([node for node in added if node.name not in taken])
        Node.objects.filter(pk__in=[node.pk for node in gone]).delete()
        publish.changed([*added, *gone], listed=True)


def _write_lost(cluster_uid: uuid.UUID) -> None:
    unknown = Condition("Ready", None, "ClusterUnreachable", "Unknown while Moorage cannot follow the cluster.")
    not_marked = Node.objects.filter(cluster=cluster_uid).exclude(conditions__contains=[{"reason": unknown.reason}])
    # This is repeated while a cluster stays away, and asking costs a tenth of editing.
    if not_marked.exists():
        with status.editing(not_marked.for_lists(), in_bulk=True) as nodes, timeline.recording(nodes):
            for node in nodes:
                if node.condition("Registered").status:
                    status.assign(node, unknown)
    marks = [{"type": type, "reason": unknown.reason} for type in observations.PRESSURES]
    outdated = Cluster.objects.filter(pk=cluster_uid).exclude(ready_node_count=0, conditions__contains=marks)
    if outdated.exists():
        with status.editing(outdated) as clusters:
            for cluster in clusters:
                pressures = (replace(unknown, type=type) for type in observations.PRESSURES)
                status.assign(cluster, *pressures, ready_node_count=0)
