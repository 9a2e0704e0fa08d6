"""For each of the usual kinds, the answer to the usual question about it.

To add one, write a function from the client, the object and its events to an `Insight`, and list it here.
"""

from collections.abc import Callable

from console.site.browser.client import Client
from console.site.workloads.objects import Object

from . import data, network, policies, storage, workloads
from .base import Insight

BY_RESOURCE: dict[str, Callable[[Client, Object, list[Object]], Insight]] = {
    "pods": workloads.of_pod,
    **dict.fromkeys(("deployments.apps", "statefulsets.apps", "daemonsets.apps"), workloads.of_workload),
    **dict.fromkeys(("jobs.batch", "cronjobs.batch"), workloads.of_workload),
    "services": network.of_service,
    "ingresses.networking.k8s.io": network.of_ingress,
    "networkpolicies.networking.k8s.io": policies.of_policy,
    "persistentvolumeclaims": storage.of_claim,
    "configmaps": data.of_config_map,
    "secrets": data.of_secret,
}
