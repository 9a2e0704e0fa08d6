"""Translates a Kubernetes document into a cluster that Moorage's engine builds."""

import re
from collections.abc import Iterator

from console.core.values.problems import suggestion
from console.site.apply.documents import Document
from console.site.apply.readers.schema import Values
from nodes.models import AddOn, NodePool

from . import pools, templates
from .cluster import KubernetesDocument, read_manifest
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


def fill_spec(cluster: KubernetesDocument, values: Values) -> list[Document]:
    """Fills in the cluster's spec, and returns the documents of its templates, pools and add-ons."""
    cluster.data["spec"]["rkeConfig"] = {}
    for path, target in SETTINGS.items():
        cluster.copy_value(path, target)
    # These two are derived from the service range, so their errors point there.
    for derived in ("kubeController.serviceClusterIPRange", "kubelet.clusterDNSServer"):
        cluster.positions[f"spec.rkeConfig.services.{derived}"] = values.position(f"{NETWORK}.clusterCidr")
    login = {key: values.text(f"{REGISTRY}.{file_key}") for file_key, key in LOGIN.items()}
    login = {key: text for key, text in login.items() if text}
    if login:
        cluster.set_spec("rkeConfig.privateRegistries", [login], values.position(REGISTRY))
        for file_key, key in LOGIN.items():
            position = values.expected_position(f"{REGISTRY}.{file_key}")
            cluster.positions[f"spec.rkeConfig.privateRegistries.0.{key}"] = position
    if values.text(STRATEGY):
        cluster.positions["spec.recoveryPassphrase"] = values.expected_position(PASSPHRASE)
    return [*_pools(cluster, values), *_add_ons(cluster, values)]


def _pools(cluster: KubernetesDocument, values: Values) -> Iterator[Document]:
    listed = list(pools.read(values))
    cluster.pool_names = {pool.name for pool in listed}
    types = {pool.type for pool in listed}
    if len(listed) == len(values.entries.get(POOLS, ())) and pools.CONTROL_PLANE not in types:
        values.report.error(values.expected_position(POOLS), f"A cluster needs a pool of type {pools.CONTROL_PLANE}.")
    elif pools.LINUX_WORKER not in types:
        values.warn(POOLS, f"With no pool of type {pools.LINUX_WORKER}, the cluster runs no pods.")
    for pool in listed:
        if pool.type not in ROLES:
            values.error(f"{pool.entry}.nodeType", NO_WINDOWS)
            continue
        name, template = templates.for_pool(cluster, pool, values)
        spec = {role: str(role in ROLES[pool.type]).lower() for roles in ROLES.values() for role in roles}
        spec |= {"nodeTemplateName": name, "quantity": values.text(f"{pool.entry}.replicas") or "1"}
        document = cluster.child(NodePool, pool.name, spec, values.position(pool.entry))
        document.positions |= {
            **{
                f"spec.{role}": values.position(f"{pool.entry}.nodeType") for role in ("etcd", "controlPlane", "worker")
            },
            "metadata.name": values.position(f"{pool.entry}.name"),
            "spec.quantity": values.position(f"{pool.entry}.replicas"),
            "spec.nodeTemplateName": values.position(templates.base_path(pool, values) or pool.entry),
        }
        if pool.type == pools.LOAD_BALANCER:
            document.positions["spec.loadBalancer"] = values.expected_position(f"{NETWORK}.loadBalancerVip")
        yield from filter(None, (template, document))


def _add_ons(cluster: KubernetesDocument, values: Values) -> Iterator[Document]:
    if source := _storage_source(values):
        yield cluster.child(AddOn, source.get("preset", "csi"), source, values.position(CSI))
    if manifest := read_manifest(values):
        yield cluster.child(AddOn, "deployment-manifest", {"manifest": manifest}, values.position(MANIFEST))


def _storage_source(values: Values) -> dict[str, str]:
    csi = values.text(CSI)
    unset = dict.fromkeys(("chart", "version", "manifestURL"), "")
    if preset := STORAGE_PRESETS.get(csi.lower()):
        return {"preset": preset}
    if tagged := re.fullmatch(r"(oci://.+/[^/:]+):([^/:]+)", csi):
        return unset | {"chart": tagged[1], "version": tagged[2]}
    if csi.lower().startswith(("http://", "https://")):
        return unset | {"chart" if csi.partition("?")[0].endswith(".tgz") else "manifestURL": csi}
    if csi.lower() not in ("", "none"):
        choice = "local-storage, none, the URL of a manifest or of a chart's .tgz, or oci://HOST/CHART:VERSION"
        values.error(CSI, f"Moorage has no driver '{csi[:40]}'. Give {choice}.{suggestion(csi, STORAGE_PRESETS)}")
    return {}
