"""The ClusterRoleBinding for a cluster's administrators. It is created when one of them first needs it."""

import asyncio
import json
from contextlib import suppress

from lightkube.models.meta_v1 import ObjectMeta
from lightkube.models.rbac_v1 import Subject
from lightkube.resources.rbac_authorization_v1 import ClusterRoleBinding

from clusters.access.grants import CLUSTER_ADMIN
from clusters.kube import ownership
from clusters.kube.client import Api, call_api
from clusters.models import Cluster
from console.core.outcomes import Retry
from console.core.reconcile.run import Run
from console.core.resource.deletion import Finalizer

from .rights import Acting, cluster_group

REVIEW_PATH = b"/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
ALL_RIGHTS_REVIEW = json.dumps({"spec": {"resourceAttributes": {"verb": "*", "group": "*", "resource": "*"}}}).encode()
MAX_POLLS = 50
POLL_SECONDS = 0.1


def binding_name(cluster: Cluster) -> str:
    return f"moorage-administrators-{cluster.uid.hex[:12]}"


async def ensure(api: Api, acting: Acting) -> None:
    """Creates the binding if it is needed, and waits until the API server's authorizer has seen it."""
    if await _has_all_rights(api, acting):
        return
    subject = Subject(kind="Group", name=cluster_group(acting.cluster))
    metadata = ObjectMeta(name=binding_name(acting.cluster))
    await ownership.apply(api, ClusterRoleBinding(metadata=metadata, roleRef=CLUSTER_ADMIN, subjects=[subject]))
    for _ in range(MAX_POLLS):
        if await _has_all_rights(api, acting):
            return
        await asyncio.sleep(POLL_SECONDS)


def remove(cluster: Cluster, run: Run) -> None:
    """Deletes the binding if it can. Using it needs the right to impersonate, so a failure never blocks a detach."""
    if not cluster.is_owned and cluster.condition("Ready").status and cluster.connection:
        with suppress(Retry):
            name = binding_name(cluster)
            call_api(run, cluster.connection, lambda api: ownership.delete(api, ClusterRoleBinding, name))


async def _has_all_rights(api: Api, acting: Acting) -> bool:
    headers = [(b"content-type", b"application/json"), *acting.identity.headers]
    response = await api.forward("POST", REVIEW_PATH, headers, ALL_RIGHTS_REVIEW)
    await response.aread()
    return bool(response.raise_for_status().json()["status"]["allowed"])


CLOSE_PROXY = Finalizer("Closing the proxy", remove)
