"""Watches each cluster's DaemonSets for one that enforces network policies."""

import uuid
from functools import partial
from typing import Any

from django.db.models import Q, Value
from lightkube.core.generic_client import ALL_NS
from lightkube.resources.apps_v1 import DaemonSet

from clusters.models import Cluster
from clusters.watch.mirrors import OptionalMirror, Source, Write
from console.core.resource import writes
from console.core.resource.queue import wake_all
from tenancy.models import ClusterNetwork, Project
from tenancy.models.networks import ENFORCES

#: The starts of their DaemonSets' names.
ENFORCERS = (
    "anetd",
    "antrea-agent",
    "azure-npm",
    "calico-node",
    "canal",
    "cilium",
    "kube-network-policies",
    "kube-ovn-cni",
    "kube-router",
    "ovnkube-node",
    "rke2-canal",
    "weave-net",
)


class NetworkMirror(OptionalMirror):
    sources = (Source(DaemonSet, {"namespace": ALL_NS}),)

    def __init__(self, cluster_uid: uuid.UUID) -> None:
        super().__init__(cluster_uid)
        #: By namespace and name: True for an enforcer, and False for flannel.
        self.seen: dict[tuple[str, str], bool] = {}

    @classmethod
    def wanted_by(cls) -> Q:
        """A write asks no cluster, so the answer must be there before a project first asks for isolation."""
        return Q(Value(True))

    def observe(self, obj: Any, *, deleted: bool) -> bool:
        name = obj.metadata.name
        before = self.seen.pop(key := (obj.metadata.namespace, name), None)
        enforces = name.startswith(ENFORCERS) or (obj.metadata.labels or {}).get(ENFORCES) == "true"
        if not deleted and (enforces or "flannel" in name):
            self.seen[key] = enforces
        return self.seen.get(key) != before

    def flush(self) -> Write:
        return partial(_write, self.cluster_uid, dict(self.seen))

    def lost(self) -> Write:
        """A cluster that is unreachable keeps the network that it had."""
        return lambda: None


def _write(cluster_uid: uuid.UUID, seen: dict[tuple[str, str], bool]) -> None:
    rows = Cluster.objects.filter(pk=cluster_uid).only("name", "tenant")
    if not (cluster := rows.first()):
        return
    # A member could name a DaemonSet of their own anything.
    shared = set(cluster.namespaces.values_list("namespace", flat=True))
    found = {name: enforces for (namespace, name), enforces in seen.items() if namespace not in shared}
    enforcer = min((name for name, enforces in found.items() if enforces), default="")
    columns = {"enforcer": enforcer, "has_flannel": not all(found.values())}
    if ClusterNetwork.objects.filter(cluster=cluster, **columns).exists():
        return
    with writes.exclusively(cluster):
        if rows.exists():
            ClusterNetwork.objects.update_or_create(cluster=cluster, defaults=columns)
            isolating = Project.objects.filter(tenant=cluster.tenant_id, network_isolation=True)
            wake_all(isolating.filter(clusters__has_key=cluster.name))
            wake_all(cluster.namespaces.filter(project__network_isolation=True))
