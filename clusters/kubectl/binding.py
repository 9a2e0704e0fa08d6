"""The bindings of a cluster's administrators and of its viewers. Each is created when someone first needs it."""

import asyncio
import json
from contextlib import suppress
from typing import Any

from lightkube.models.meta_v1 import ObjectMeta
from lightkube.models.rbac_v1 import PolicyRule, RoleRef, Subject
from lightkube.resources.rbac_authorization_v1 import ClusterRole, ClusterRoleBinding

from clusters.access.grants import CLUSTER_ADMIN
from clusters.kube import ownership
from clusters.kube.client import Api, call_api
from clusters.models import Cluster
from console.core.outcomes import Retry
from console.core.reconcile.run import Run
from console.core.resource.deletion import Finalizer

from .rights import Identity, cluster_group, viewer_group

REVIEW_PATH = b"/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
#: No binding names this user, so a review shows the group's rights alone.
REVIEWER = "moorage:binding-check"
MAX_POLLS = 50
POLL_SECONDS = 0.1
#: What a viewer reads beyond Kubernetes' role `view`. It has no subresource, since a node's proxy can run commands.
CLUSTER_WIDE = {
    "": ["nodes", "persistentvolumes"],
    "apiextensions.k8s.io": ["customresourcedefinitions"],
    "apiregistration.k8s.io": ["apiservices"],
    "metrics.k8s.io": ["nodes", "pods"],
    "networking.k8s.io": ["ingressclasses"],
    "node.k8s.io": ["runtimeclasses"],
    "rbac.authorization.k8s.io": ["roles", "rolebindings", "clusterroles", "clusterrolebindings"],
    "scheduling.k8s.io": ["priorityclasses"],
    "storage.k8s.io": ["storageclasses", "csidrivers", "csinodes", "volumeattachments"],
}


def binding_name(cluster: Cluster) -> str:
    return f"moorage-administrators-{cluster.uid.hex[:12]}"


async def ensure(api: Api, cluster: Cluster, group: str) -> None:
    """Creates a group's bindings if they are needed, and waits until the API server's authorizer has seen them."""
    if group == cluster_group(cluster):
        objects, rights = _for_administrators(cluster), [("*", "*", "*")]
    elif group == viewer_group(cluster):
        objects, rights = _for_viewers(cluster), [("list", "", "nodes"), ("list", "", "pods")]
    else:
        return  # each namespace binds the tenant's administrators itself
    if await _has_rights(api, group, rights):
        return
    await ownership.apply(api, *objects)
    for _ in range(MAX_POLLS):
        if await _has_rights(api, group, rights):
            return
        await asyncio.sleep(POLL_SECONDS)


def remove(cluster: Cluster, run: Run) -> None:
    """Deletes the bindings if it can. Using them needs the right to impersonate, so a failure never blocks a detach."""

    async def delete_all(api: Api) -> None:
        for obj in (*_for_administrators(cluster), *_for_viewers(cluster)):
            await ownership.delete(api, type(obj), obj.metadata.name)

    if not cluster.is_owned and cluster.condition("Ready").status and cluster.connection:
        with suppress(Retry):
            call_api(run, cluster.connection, delete_all)


def _for_administrators(cluster: Cluster) -> list[Any]:
    return [_binding(binding_name(cluster), CLUSTER_ADMIN.name, cluster_group(cluster))]


def _for_viewers(cluster: Cluster) -> list[Any]:
    name, group = f"moorage-viewers-{cluster.uid.hex[:12]}", viewer_group(cluster)
    rules = [
        PolicyRule(apiGroups=[api_group], resources=resources, verbs=["get", "list", "watch"])
        for api_group, resources in CLUSTER_WIDE.items()
    ]
    role = ClusterRole(metadata=ObjectMeta(name=name), rules=rules)
    return [role, _binding(name, name, group), _binding(f"{name}-namespaced", "view", group)]


def _binding(name: str, role: str, group: str) -> ClusterRoleBinding:
    reference = RoleRef(apiGroup=CLUSTER_ADMIN.apiGroup, kind="ClusterRole", name=role)
    subjects = [Subject(kind="Group", name=group)]
    return ClusterRoleBinding(metadata=ObjectMeta(name=name), roleRef=reference, subjects=subjects)


async def _has_rights(api: Api, group: str, rights: list[tuple[str, str, str]]) -> bool:
    headers = [(b"content-type", b"application/json"), *Identity(REVIEWER, (group,)).headers]
    for verb, api_group, resource in rights:
        review = {"spec": {"resourceAttributes": {"verb": verb, "group": api_group, "resource": resource}}}
        response = await api.forward("POST", REVIEW_PATH, headers, json.dumps(review).encode())
        await response.aread()
        if not response.raise_for_status().json()["status"]["allowed"]:
            return False
    return True


CLOSE_PROXY = Finalizer("Closing the proxy", remove)
