"""Whether a cluster's network enforces network policies. Kubernetes does not say, so this goes by what runs."""

from typing import Any

from lightkube.core.generic_client import ALL_NS
from lightkube.resources.apps_v1 import DaemonSet

from clusters.client import Api
from clusters.models import Cluster
from console.core.conditions import Condition

from ..models import Namespace

ISOLATED = "Isolated"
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


async def daemon_sets(api: Api) -> list[Any]:
    return [each async for each in api.list(DaemonSet, namespace=ALL_NS)]


def judge(cluster: Cluster, daemons: list[Any]) -> Condition:
    # A member could name a DaemonSet of their own anything.
    shared = set(Namespace.objects.filter(cluster=cluster).values_list("namespace", flat=True))
    names = [each.metadata.name for each in daemons if each.metadata.namespace not in shared]
    if enforcer := next((name for name in names if name.startswith(ENFORCERS)), None):
        return Condition(ISOLATED, True, "Enforced", f"On {cluster}, {enforcer} enforces network policies.")
    if "+k3s" in cluster.running_version:
        return Condition(ISOLATED, True, "Enforced", f"On {cluster}, K3s enforces network policies unless told not to.")
    if cluster.provider_name == Cluster.ENGINE or any("flannel" in name for name in names):
        message = f"The network of {cluster} does not enforce network policies, so any pod there can still connect."
        return Condition(ISOLATED, False, "NotEnforced", message)
    message = f"Nothing that is known to enforce network policies runs on {cluster}. Check its network plug-in."
    return Condition(ISOLATED, None, "UnknownNetwork", message)
