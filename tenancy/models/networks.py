"""Whether a cluster's network enforces network policies. Kubernetes does not say, so this goes by what runs."""

import uuid
from collections.abc import Collection

from django.db import models

from clusters.models import Cluster
from clusters.values.rke import DEFAULT_NETWORK
from console.core.values.conditions import Condition

ISOLATED = "Isolated"
#: An administrator puts this on the DaemonSet of a network that enforces policies, if Moorage does not know its name.
ENFORCES = "moorage.io/enforces-network-policies"


class ClusterNetwork(models.Model):
    """What the watcher last saw among a cluster's DaemonSets."""

    cluster = models.OneToOneField(Cluster, primary_key=True, on_delete=models.CASCADE, related_name="+")
    #: The name of one that enforces network policies.
    enforcer = models.CharField(max_length=253, default="")
    has_flannel = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"The network of {self.cluster}"


def isolation_on(tenant_uid: uuid.UUID, cluster_names: Collection[str]) -> dict[str, Condition]:
    """By cluster name."""
    rows = Cluster.objects.filter(tenant=tenant_uid, name__in=cluster_names)
    clusters = list(rows.only("name", "provider_name", "running_version", "rke_config"))
    seen = ClusterNetwork.objects.in_bulk([cluster.pk for cluster in clusters])
    return {cluster.name: _judge(cluster, seen.get(cluster.pk)) for cluster in clusters}


def _judge(cluster: Cluster, seen: ClusterNetwork | None) -> Condition:
    if seen and seen.enforcer:
        return Condition(ISOLATED, True, "Enforced", f"On {cluster}, {seen.enforcer} enforces network policies.")
    if "+k3s" in cluster.running_version:
        return Condition(ISOLATED, True, "Enforced", f"On {cluster}, K3s enforces network policies unless told not to.")
    is_built_without = cluster.uses_engine and cluster.rke.network_plugin in (DEFAULT_NETWORK, "flannel")
    if is_built_without or (seen and (seen.has_flannel or cluster.provider_name in (Cluster.GKE, Cluster.AKS))):
        message = f"The network of {cluster} does not enforce network policies, so any pod there can connect."
        return Condition(ISOLATED, False, "NotEnforced", message)
    message = (
        f"Nothing that is known to enforce network policies runs on {cluster}. "
        f"If its network does, label that DaemonSet {ENFORCES}=true."
    )
    return Condition(ISOLATED, None, "UnknownNetwork", message)
