"""A Kubernetes document as a cluster that Cluster API builds. Its fields become the variables of the template."""

import re
from typing import Any

from console.site.apply.readers.rke.walk import Values

from . import pools
from .cluster import KubernetesDocument, manifest_of
from .keys import (
    CLUSTER_API,
    CLUSTER_API_KEYS,
    COMPUTE,
    CSI,
    MANIFEST,
    NETWORK,
    PASSPHRASE,
    PUBLIC_KEY,
    REGISTRY,
    STRATEGY,
)

CONFIG = "clusterApiConfig"
PASSWORD = f"{REGISTRY}.password"
VARIABLES = {
    f"{NETWORK}.cni": "CNI",
    f"{NETWORK}.pidCidr": "POD_CIDR",
    f"{NETWORK}.clusterCidr": "SERVICE_CIDR",
    f"{NETWORK}.controlPlaneCidr": "CONTROL_PLANE_CIDR",
    f"{NETWORK}.virtualNetwork": "VIRTUAL_NETWORK",
    f"{NETWORK}.loadBalancerVip": "CONTROL_PLANE_ENDPOINT_IP",
    CSI: "CSI",
    f"{COMPUTE}.cri": "CRI",
    PUBLIC_KEY: "SSH_AUTHORIZED_KEY",
    f"{REGISTRY}.name": "REGISTRY_NAME",
    f"{REGISTRY}.username": "REGISTRY_USERNAME",
    PASSWORD: "REGISTRY_PASSWORD",
    "location": "LOCATION",
}
PREFIXES = {
    pools.CONTROL_PLANE: "CONTROL_PLANE",
    pools.LINUX_WORKER: "WORKER",
    pools.WINDOWS_WORKER: "WINDOWS_WORKER",
    pools.LOAD_BALANCER: "LOAD_BALANCER",
}
SUFFIXES = {"replicas": "MACHINE_COUNT", "vmSize": "MACHINE_TYPE", "imageReference": "MACHINE_IMAGE"}
#: All that can be counted on in a template that has not been fetched yet.
USUAL = {"CONTROL_PLANE_MACHINE_COUNT", "WORKER_MACHINE_COUNT"}


def fill(cluster: KubernetesDocument, values: Values) -> None:
    config: dict[str, Any] = {}
    cluster.data["spec"][CONFIG] = config
    cluster.places[f"spec.{CONFIG}"] = values.place(CLUSTER_API)
    for key in CLUSTER_API_KEYS:
        cluster.take(f"{CLUSTER_API}.{key}", f"{CONFIG}.{key}")
    if "managementCluster" not in config:
        remedy = "Name the cluster that runs Cluster API, or remove clusterapi to have Moorage's engine build this one."
        values.notes.errors.append(values.place_for(f"{CLUSTER_API}.managementCluster").says(remedy))
    cluster.places[f"spec.{CONFIG}.deploymentManifest"] = values.place_for(MANIFEST)
    if manifest := manifest_of(values):
        if config.get("configurationEndpoint"):
            values.warn(f"{CLUSTER_API}.configurationEndpoint", "This is not fetched, since a manifest is given.")
        config |= {"deploymentManifest": manifest, "configurationEndpoint": None}
    _refuse_engine_keys(values)
    # In what clusterctl has already filled in, a `${…}` belongs to a script.
    is_template = "${CLUSTER_NAME}" in manifest or config.get("variables") or config.get("secretVariables")
    used = set(re.findall(r"\$\{(\w+)", manifest) if is_template else ()) if manifest else USUAL
    for path, name in (VARIABLES | _pool_variables(cluster, values)).items():
        if path in values and name in used:
            _give(config, "secretVariables" if path == PASSWORD else "variables", name, values.text(path))
        elif path in values and path != "location":
            cause = (
                f"the manifest has no ${{{name}}}" if manifest else "give the template's own name for it in `variables`"
            )
            values.warn(path, f"This has no effect: {cause}.")


def _give(config: dict[str, object], key: str, name: str, text: str) -> None:
    if isinstance(given := config.setdefault(key, {}), dict):
        given.setdefault(name, text)


def _pool_variables(cluster: KubernetesDocument, values: Values) -> dict[str, str]:
    """A pool that has a name is the manifest's pool of that name, and its size needs no variable."""
    found, sizes, prefixes = dict[str, str](), list[dict[str, str]](), list[str]()
    for pool in pools.of(values):
        prefixes.append(PREFIXES[pool.type])
        number = prefixes.count(prefixes[-1])
        prefix = prefixes[-1] if number == 1 else f"{prefixes[-1]}{number}"
        found |= {f"{pool.entry}.{key}": f"{prefix}_{suffix}" for key, suffix in SUFFIXES.items()}
        if all(f"{pool.entry}.{key}" in values for key in ("name", "replicas")) and pool.type != pools.CONTROL_PLANE:
            for key in ("name", "replicas"):
                cluster.places[f"spec.{CONFIG}.nodePools.{len(sizes)}.{key}"] = values.place(f"{pool.entry}.{key}")
            sizes.append({"name": pool.name, "replicas": values.text(f"{pool.entry}.replicas")})
            del found[f"{pool.entry}.replicas"]
    if sizes:
        cluster.data["spec"][CONFIG]["nodePools"] = sizes
    return found


def _refuse_engine_keys(values: Values) -> None:
    if values.text(STRATEGY).lower() not in ("", "distinct"):
        values.refuse(STRATEGY, "With Cluster API the management cluster stays a separate one. Give Distinct.")
    for path in values.items:
        if path == PASSPHRASE or path.endswith(".nodeTemplate"):
            values.refuse(path, "This is for a cluster that Moorage's engine builds, and not for Cluster API.")
