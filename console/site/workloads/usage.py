"""The CPU and memory that pods use, where the cluster has metrics."""

from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlencode

from clusters.kube import quantities
from clusters.kubectl.rights import Acting

from . import calls, objects
from .objects import Object, Workload


@dataclass(frozen=True)
class Usage:
    cpu: str
    memory: str


def read(acting: Acting, namespace: str, **query: str) -> list[Object]:
    """Returns nothing if the cluster has no metrics, or only part of them, since a partial sum would be untrue."""
    place = f"/namespaces/{namespace}" if namespace else ""
    path = f"/apis/metrics.k8s.io/v1beta1{place}/pods?{urlencode({**query, 'limit': calls.MAX_ITEMS})}"
    [page] = calls.send_all(acting, [calls.Request(path.encode())])
    return (page.get("items") or []) if isinstance(page, dict) and not page["metadata"].get("continue") else []


def total(containers: Iterable[Object]) -> Usage | None:
    used = quantities.total(quantities.parse(container.get("usage")) for container in containers)
    if not used.keys() >= {"cpu", "memory"}:
        return None
    return Usage(f"{used['cpu'] * 1000:.0f}m", quantities.format_rounded("memory", used["memory"]))


def of_pods(pods: Iterable[Object]) -> Usage | None:
    return total(container for pod in pods for container in pod.get("containers") or ())


def of_workload(workload: Workload, pods: list[Object]) -> Usage | None:
    selector, namespace = workload.obj["spec"].get("selector"), workload.meta["namespace"]
    here = (pod for pod in pods if selector and pod["metadata"].get("namespace") == namespace)
    return of_pods(pod for pod in here if objects.selects(selector, pod["metadata"].get("labels", {})))
