"""Kubernetes objects for drains, and a cluster whose watcher and worker run in the test's own process."""

import json

from lightkube.resources import core_v1

from clusters.models import Cluster
from nodes.models import Node
from nodes.status.mirror import NodeMirror

from .world import reconcile_due

EMPTY_DIR = {"volumes": [{"name": "scratch", "emptyDir": {}}]}


def node_object(name, ready="True", **spec):
    status = {"conditions": [{"type": "Ready", "status": ready, "reason": "Set"}]}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": spec, "status": status}


def pod_object(name, node, owner="ReplicaSet/web", metadata=None, **spec):
    """The pod has no grace period, so that it can be deleted without a kubelet."""
    meta = {"name": name, "labels": {"pod": name}, **(metadata or {})}
    if owner:
        kind, owner_name = owner.split("/")
        version = "v1" if kind == "Node" else "apps/v1"
        meta["ownerReferences"] = [
            {"apiVersion": version, "kind": kind, "name": owner_name, "uid": "1", "controller": True}
        ]
    base = {"nodeName": node, "terminationGracePeriodSeconds": 0, "automountServiceAccountToken": False}
    spec = {**base, "containers": [{"name": "c", "image": "none"}], **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": meta, "spec": spec}


def pdb_object(name, **labels):
    spec = {"minAvailable": 1, "selector": {"matchLabels": labels}}
    return {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name}, "spec": spec}


def mark_pod_running(kubectl, name):
    """Marks a pod as running, since a PodDisruptionBudget protects only running pods."""
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    kubectl("patch", "pod", name, "--subresource=status", "-p", json.dumps({"status": status}))


def pod_names(kubectl):
    return {line.removeprefix("pod/") for line in kubectl("get", "pods", "-o", "name").split()}


def sync_nodes(kubectl):
    """Runs one round of the watcher, and then one of the worker."""
    mirror = NodeMirror(Cluster.objects.get().uid)
    for node in kubectl.get("nodes")["items"]:
        mirror.observe(core_v1.Node.from_dict(node), deleted=False)
    mirror.flush()()
    reconcile_due(Node)
