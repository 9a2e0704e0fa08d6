"""Probes a cluster's API server and components, and stores the result in the cluster's status."""

import uuid
from dataclasses import dataclass, replace
from typing import Any

from lightkube.resources.core_v1 import ComponentStatus

from clusters.kube.client import ERRORS, Api
from clusters.kube.errors import BadResponse
from clusters.models import Cluster
from clusters.values.built import CONTROLLERS_READY
from console.core.resource import status
from console.core.values.conditions import Condition, storable

READY = Condition("Ready", True, "Ready", "The API server answers and passes its checks.")
CONTROLLER_UNITS = {"scheduler": "kube-scheduler", "controller-manager": "kube-controller-manager"}
NEW_KUBECONFIG = "Edit the cluster and give it a new kubeconfig; its projects and grants stay."
#: What a user can do about an imported cluster, by the reason of its Ready condition.
REMEDIES = {
    "Unreachable": "Check that it runs and that no firewall is in the way. Moorage keeps trying.",
    "ProxyFailed": "Check the proxy, or edit the cluster and give it a kubeconfig with another proxy-url.",
    "CredentialExpired": NEW_KUBECONFIG,
    "Unauthorized": NEW_KUBECONFIG,
    "Forbidden": "Bind its user to cluster-admin, or let it list and watch nodes and pods. Moorage keeps trying.",
    "UntrustedCertificate": "Edit the cluster and give it a kubeconfig with the right CA or tls-server-name.",
    "NotKubernetes": "Check the server's address in the kubeconfig.",
}


@dataclass(frozen=True)
class Health:
    ready: Condition
    version: str = ""
    components: tuple[dict[str, Any], ...] = ()

    @property
    def is_fully_healthy(self) -> bool:
        return bool(self.ready.status) and all(map(_is_healthy, self.components))


async def probe(api: Api) -> Health:
    version = (await api.http.get("version")).raise_for_status().json()
    if not isinstance(version, dict) or "gitVersion" not in version:
        raise BadResponse("It gives no version.")
    failing = await api.failing_checks()
    if failing:
        ready = Condition("Ready", False, "Unhealthy", f"The API server fails its checks: {', '.join(failing[:8])}.")
    else:
        ready = READY
    return Health(ready, storable(str(version["gitVersion"]))[:100], await _components(api))


async def _components(api: Api) -> tuple[dict[str, Any], ...]:
    try:
        items = [item.to_dict() async for item in api.list(ComponentStatus)]
    except ERRORS:
        return ()  # the route is deprecated, and some clusters close it
    components = (
        {"metadata": {"name": item["metadata"]["name"]}, "conditions": item.get("conditions", [])} for item in items
    )
    return tuple(sorted(components, key=lambda component: component["metadata"]["name"]))


def record(cluster_uid: uuid.UUID, health: Health) -> bool:
    """Stores a probe's result, and returns whether the Ready condition now shows it."""
    with status.editing(Cluster.objects.filter(pk=cluster_uid, deleted_at=None, duplicate_of="")) as rows:
        for cluster in rows:
            cluster.running_version = health.version or cluster.running_version
            cluster.component_statuses = list(health.components)
            if cluster.uses_engine:
                status.assign(cluster, _controllers_condition(cluster))
            # An API server answers long before its cluster is fit for use.
            if cluster.condition("Provisioned").status:
                status.assign(cluster, _with_remedy(cluster, health.ready))
    return any(cluster.condition("Provisioned").status for cluster in rows)


def record_outage(cluster_uid: uuid.UUID, reason: str, message: str) -> bool:
    return record(cluster_uid, Health(Condition("Ready", False, reason, message)))


def _is_healthy(component: dict[str, Any]) -> bool:
    return all(condition["status"] == "True" for condition in component["conditions"])


def _controllers_condition(cluster: Cluster) -> Condition:
    """Says whether a built cluster's scheduler and controller manager run, as its API server sees them."""
    services = cluster.rke.services
    is_running = {}
    for component in cluster.component_statuses:
        unit = CONTROLLER_UNITS.get(component["metadata"]["name"])
        # The API server probes them only at their default address.
        if unit and not {"secure-port", "bind-address"} & (services.of_unit(unit).extra_args or {}).keys():
            is_running[unit] = _is_healthy(component)
    if not is_running:
        return Condition(CONTROLLERS_READY, None, "NotSeen", "The API server does not say whether they run.")
    down = [unit for unit in is_running if not is_running[unit]]
    if down:
        remedy = f"See `journalctl -u {down[0]}` on the control-plane hosts."
        return Condition(CONTROLLERS_READY, False, "NotRunning", f"Not running: {', '.join(down)}. {remedy}")
    return Condition(CONTROLLERS_READY, True, "Running", f"Running: {', '.join(is_running)}.")


def _with_remedy(cluster: Cluster, ready: Condition) -> Condition:
    if cluster.provider_name != Cluster.IMPORTED or ready.reason not in REMEDIES:
        return ready
    return replace(ready, message=f"{ready.message.rstrip('.')}. {REMEDIES[ready.reason]}")
