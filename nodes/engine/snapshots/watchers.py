"""Restarts the pods that may hold a cache of the API, for an etcd whose revision a restore cannot bump."""

from typing import Any

from lightkube.core.generic_client import ALL_NS
from lightkube.resources import core_v1
from lightkube.resources.rbac_authorization_v1 import ClusterRoleBinding, RoleBinding

from clusters.kube.client import Api
from nodes.values.drain.plan import Pod


async def restart(api: Api) -> list[str]:
    """A pod can watch only if a binding names its service account. Returns lines for the log."""
    bindings: list[Any] = [each async for each in api.list(ClusterRoleBinding)]
    bindings += [each async for each in api.list(RoleBinding, namespace=ALL_NS)]
    accounts = {
        (subject.namespace or binding.metadata.namespace, subject.name)
        for binding in bindings
        for subject in binding.subjects or ()
        if subject.kind == "ServiceAccount"
    }
    lines = []
    for raw in [each async for each in api.list(core_v1.Pod, namespace=ALL_NS)]:
        pod = Pod.of(raw)
        if raw.spec and (pod.namespace, raw.spec.serviceAccountName) in accounts and not pod.is_finished:
            if pod.has_controller:
                await api.remove(raw)
                lines.append(f"Restarted {pod.namespace}/{pod.name}, which may watch the API")
            else:
                lines.append(
                    f"Restart {pod.namespace}/{pod.name} yourself: it may watch the API, and has no controller"
                )
    return lines
