"""Translates a Kubernetes document for Cluster API. Its fields become the variables of the cluster template."""

import re
from typing import Any

from console.site.apply.readers.schema import Values

from . import keys, pools
from .cluster import KubernetesDocument, read_manifest
from .keys import CLUSTER_API, COMPUTE, CSI, MANIFEST, NETWORK, PASSPHRASE, PUBLIC_KEY, REGISTRY, STRATEGY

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
#: The only variables that a template can be assumed to have before it has been fetched.
STANDARD_VARIABLES = {"CONTROL_PLANE_MACHINE_COUNT", "WORKER_MACHINE_COUNT"}


def fill_spec(cluster: KubernetesDocument, values: Values) -> None:
    config: dict[str, Any] = {}
    cluster.data["spec"][CONFIG] = config
    cluster.positions[f"spec.{CONFIG}"] = values.position(CLUSTER_API)
    for key in keys.CLUSTER_API_KEYS:
        cluster.copy_value(f"{CLUSTER_API}.{key}", f"{CONFIG}.{key}")
    if "managementCluster" not in config:
        remedy = "Name the cluster that runs Cluster API, or remove clusterapi to have Moorage's engine build this one."
        values.report.error(values.expected_position(f"{CLUSTER_API}.managementCluster"), remedy)
    cluster.positions[f"spec.{CONFIG}.deploymentManifest"] = values.expected_position(MANIFEST)
    if manifest := read_manifest(values):
        if config.get("configurationEndpoint"):
            values.warn(f"{CLUSTER_API}.configurationEndpoint", "This is not fetched, since a manifest is given.")
        config |= {"deploymentManifest": manifest, "configurationEndpoint": None}
    _refuse_engine_keys(values)
    used = _used_variables(manifest, config)
    for path, name in (VARIABLES | _pool_variables(cluster, values)).items():
        if path in values and name in used:
            variables = config.setdefault("secretVariables" if path == PASSWORD else "variables", {})
            if isinstance(variables, dict):
                variables.setdefault(name, values.text(path))
        elif path in values and path != "location":
            cause = "give the template's own name for it in `variables`"
            if manifest:
                cause = f"the manifest has no ${{{name}}}"
            values.warn(path, f"This has no effect: {cause}.")


def _used_variables(manifest: str, config: dict[str, Any]) -> set[str]:
    if not manifest:
        return STANDARD_VARIABLES
    if "${CLUSTER_NAME}" in manifest or config.get("variables") or config.get("secretVariables"):
        return set(re.findall(r"\$\{(\w+)", manifest))
    return set()  # clusterctl has already rendered it, so any `${…}` belongs to a script


def _pool_variables(cluster: KubernetesDocument, values: Values) -> dict[str, str]:
    """Returns the variable for each pool field. A named worker pool is sized through `nodePools` instead."""
    variables: dict[str, str] = {}
    sizes: list[dict[str, str]] = []
    for pool in pools.read(values):
        prefix = PREFIXES[pool.type] + pool.suffix
        variables |= {f"{pool.entry}.{key}": f"{prefix}_{suffix}" for key, suffix in SUFFIXES.items()}
        if all(f"{pool.entry}.{key}" in values for key in ("name", "replicas")) and pool.type != pools.CONTROL_PLANE:
            for key in ("name", "replicas"):
                cluster.positions[f"spec.{CONFIG}.nodePools.{len(sizes)}.{key}"] = values.position(
                    f"{pool.entry}.{key}"
                )
            sizes.append({"name": pool.name, "replicas": values.text(f"{pool.entry}.replicas")})
            del variables[f"{pool.entry}.replicas"]
    if sizes:
        cluster.data["spec"][CONFIG]["nodePools"] = sizes
    return variables


def _refuse_engine_keys(values: Values) -> None:
    if values.text(STRATEGY).lower() not in ("", "distinct"):
        values.error(STRATEGY, "With Cluster API the management cluster stays a separate one. Give Distinct.")
    for path in values.items:
        if path == PASSPHRASE or path.endswith(".nodeTemplate"):
            values.error(path, "This is for a cluster that Moorage's engine builds, and not for Cluster API.")
