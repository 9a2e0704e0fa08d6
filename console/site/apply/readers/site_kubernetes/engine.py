"""A Kubernetes document as a cluster that the engine builds."""

import re
from collections.abc import Iterator

from console.core.values.problems import suggestion
from console.site.apply.documents import Document
from console.site.apply.readers.rke.walk import Values
from nodes.models import AddOn, NodePool

from . import pools, templates
from .cluster import KubernetesDocument, manifest_of
from .keys import CSI, MANIFEST, NETWORK, PASSPHRASE, POOLS, REGISTRY, STRATEGY

SETTINGS = {
    f"{NETWORK}.cni": "rkeConfig.networkPlugin",
    f"{NETWORK}.pidCidr": "rkeConfig.services.kubeController.clusterCIDR",
    f"{NETWORK}.clusterCidr": "rkeConfig.services.kubeAPI.serviceClusterIPRange",
    f"{NETWORK}.controlPlaneCidr": "rkeConfig.controlPlaneCidr",
    f"{NETWORK}.loadBalancerVip": "rkeConfig.loadBalancerVip",
    STRATEGY: "managementStrategy",
    PASSPHRASE: "recoveryPassphrase",
}
LOGIN = {"name": "url", "username": "user", "password": "password"}
ROLES = {
    pools.CONTROL_PLANE: ("etcd", "controlPlane"),
    pools.LINUX_WORKER: ("worker",),
    pools.LOAD_BALANCER: ("loadBalancer",),
}
STORAGE_PRESETS = dict.fromkeys(("local-storage", "local-path"), "local-storage")
NO_WINDOWS = (
    "Moorage's engine builds only Linux hosts. For Windows, have Cluster API build the cluster: "
    "give properties.clusterapi, with a managementCluster."
)


def fill(cluster: KubernetesDocument, values: Values) -> list[Document]:
    """Returns the cluster's parts."""
    cluster.data["spec"]["rkeConfig"] = {}
    for path, target in SETTINGS.items():
        cluster.take(path, target)
    # These follow from the service range.
    for follower in ("kubeController.serviceClusterIPRange", "kubelet.clusterDNSServer"):
        cluster.places[f"spec.rkeConfig.services.{follower}"] = values.place(f"{NETWORK}.clusterCidr")
    if login := {key: text for typed, key in LOGIN.items() if (text := values.text(f"{REGISTRY}.{typed}"))}:
        cluster.put("rkeConfig.privateRegistries", [login], values.place(REGISTRY))
        for typed, key in LOGIN.items():
            cluster.places[f"spec.rkeConfig.privateRegistries.0.{key}"] = values.place_for(f"{REGISTRY}.{typed}")
    if values.text(STRATEGY):
        cluster.places["spec.recoveryPassphrase"] = values.place_for(PASSPHRASE)
    return [*_pools(cluster, values), *_add_ons(cluster, values)]


def _pools(cluster: KubernetesDocument, values: Values) -> Iterator[Document]:
    listed = list(pools.of(values))
    cluster.listed = {pool.name for pool in listed}
    types = {pool.type for pool in listed}
    if len(listed) == len(values.entries.get(POOLS, ())) and pools.CONTROL_PLANE not in types:
        values.notes.errors.append(
            values.place_for(POOLS).says(f"A cluster needs a pool of type {pools.CONTROL_PLANE}.")
        )
    elif pools.LINUX_WORKER not in types:
        values.warn(POOLS, f"With no pool of type {pools.LINUX_WORKER}, the cluster runs no pods.")
    for pool in listed:
        if pool.type not in ROLES:
            values.refuse(f"{pool.entry}.nodeType", NO_WINDOWS)
            continue
        name, template = templates.of(cluster, pool, values)
        spec = {role: str(role in ROLES[pool.type]).lower() for roles in ROLES.values() for role in roles}
        spec |= {"nodeTemplateName": name, "quantity": values.text(f"{pool.entry}.replicas") or "1"}
        document = cluster.part(NodePool, pool.name, spec, values.place(pool.entry))
        document.places |= {
            **{f"spec.{role}": values.place(f"{pool.entry}.nodeType") for role in ("etcd", "controlPlane", "worker")},
            "metadata.name": values.place(f"{pool.entry}.name"),
            "spec.quantity": values.place(f"{pool.entry}.replicas"),
            "spec.nodeTemplateName": values.place(templates.base_path(pool, values) or pool.entry),
        }
        if pool.type == pools.LOAD_BALANCER:
            document.places["spec.loadBalancer"] = values.place_for(f"{NETWORK}.loadBalancerVip")
        yield from filter(None, (template, document))


def _add_ons(cluster: KubernetesDocument, values: Values) -> Iterator[Document]:
    if source := _storage(values):
        yield cluster.part(AddOn, source.get("preset", "csi"), source, values.place(CSI))
    if manifest := manifest_of(values):
        yield cluster.part(AddOn, "deployment-manifest", {"manifest": manifest}, values.place(MANIFEST))


def _storage(values: Values) -> dict[str, str]:
    typed, unset = values.text(CSI), dict.fromkeys(("chart", "version", "manifestURL"), "")
    if preset := STORAGE_PRESETS.get(typed.lower()):
        return {"preset": preset}
    if tagged := re.fullmatch(r"(oci://.+/[^/:]+):([^/:]+)", typed):
        return unset | {"chart": tagged[1], "version": tagged[2]}
    if typed.lower().startswith(("http://", "https://")):
        return unset | {"chart" if typed.partition("?")[0].endswith(".tgz") else "manifestURL": typed}
    if typed.lower() not in ("", "none"):
        choice = "local-storage, none, the URL of a manifest or of a chart's .tgz, or oci://HOST/CHART:VERSION"
        values.refuse(CSI, f"Moorage has no driver '{typed[:40]}'. Give {choice}.{suggestion(typed, STORAGE_PRESETS)}")
    return {}
