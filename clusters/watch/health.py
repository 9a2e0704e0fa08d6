"""Whether a cluster's API server and components answer."""

import uuid
from dataclasses import dataclass
from typing import Any

from lightkube.resources.core_v1 import ComponentStatus

from clusters.kube.client import ERRORS, Api
from clusters.kube.errors import BadAnswer
from clusters.models import Cluster
from console.core.resource import status
from console.core.values.conditions import Condition, find, storable

from . import controllers
from .remedies import with_remedy

READY = Condition("Ready", True, "Ready", "The API server answers and passes its checks.")


@dataclass(frozen=True)
class Health:
    ready: Condition
    version: str = ""
    components: tuple[dict[str, Any], ...] = ()

    @property
    def is_perfect(self) -> bool:
        conditions = (each for component in self.components for each in component["conditions"])
        return bool(self.ready.status) and all(each["status"] == "True" for each in conditions)


async def probe(api: Api) -> Health:
    version = (await api.http.get("version")).raise_for_status().json()
    if not isinstance(version, dict) or "gitVersion" not in version:
        raise BadAnswer("It gives no version.")
    if failing := await api.failing_checks():
        ready = Condition("Ready", False, "Unhealthy", f"The API server fails its checks: {', '.join(failing[:8])}.")
    else:
        ready = READY
    return Health(ready, storable(str(version["gitVersion"]))[:100], await _components(api))


async def _components(api: Api) -> tuple[dict[str, Any], ...]:
    try:
        found = [each.to_dict() async for each in api.list(ComponentStatus)]
    except ERRORS:
        return ()  # the route is deprecated, and some clusters close it
    components = (
        {"metadata": {"name": each["metadata"]["name"]}, "conditions": each.get("conditions", [])} for each in found
    )
    return tuple(sorted(components, key=lambda each: each["metadata"]["name"]))


def record(cluster_uid: uuid.UUID, health: Health) -> bool:
    """Says whether Ready now shows it."""
    with status.editing(Cluster.objects.filter(pk=cluster_uid, deleted_at=None, duplicate_of="")) as rows:
        for cluster in rows:
            cluster.running_version = health.version or cluster.running_version
            cluster.component_statuses = list(health.components)
            if cluster.uses_engine:
                status.assign(cluster, controllers.condition(cluster))
            # An API server answers long before its cluster is fit for use.
            if cluster.condition("Provisioned").status:
                status.assign(cluster, with_remedy(cluster, health.ready))
    return any(cluster.condition("Provisioned").status for cluster in rows)


def record_loss(cluster_uid: uuid.UUID, reason: str, message: str) -> bool:
    """As `record`, at the cost of one light query if it shows already."""
    stored = Cluster.objects.filter(pk=cluster_uid).values_list("conditions", flat=True).first() or []
    ready = find(stored, "Ready")
    is_shown = ready.status is False and ready.reason == reason and ready.message.startswith(message.rstrip("."))
    return is_shown or record(cluster_uid, Health(Condition("Ready", False, reason, message)))
