"""The binding that gives a cluster's administrators their rights. It is made when one of them first needs it."""

import asyncio
import json
from contextlib import suppress

from lightkube.models.meta_v1 import ObjectMeta
from lightkube.models.rbac_v1 import Subject
from lightkube.resources.rbac_authorization_v1 import ClusterRoleBinding

from clusters.access.grants import CLUSTER_ADMIN
from clusters.kube import ownership
from clusters.kube.calls import call_api
from clusters.kube.client import Api
from clusters.models import Cluster
from console.core.outcomes import Retry
from console.core.reconcile.run import Run
from console.core.resource.deletion import Finalizer

from .rights import Acting, cluster_group

REVIEWS = b"/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
EVERYTHING = json.dumps({"spec": {"resourceAttributes": {"verb": "*", "group": "*", "resource": "*"}}}).encode()
LOOKS, LOOK_SECONDS = 50, 0.1


def name_of(cluster: Cluster) -> str:
    return f"moorage-administrators-{cluster.uid.hex[:12]}"


async def ensure(api: Api, acting: Acting) -> None:
    """Returns once the API server's authorizer knows of it."""
    if await _has_all_rights(api, acting):
        return
    subject = Subject(kind="Group", name=cluster_group(acting.cluster))
    metadata = ObjectMeta(name=name_of(acting.cluster))
    await ownership.apply(api, ClusterRoleBinding(metadata=metadata, roleRef=CLUSTER_ADMIN, subjects=[subject]))
    for _ in range(LOOKS):
        if await _has_all_rights(api, acting):
            return
        await asyncio.sleep(LOOK_SECONDS)


def remove(cluster: Cluster, run: Run) -> None:
    """Only someone who may impersonate can use it, so it never holds up a detach."""
    if not cluster.is_owned and cluster.condition("Ready").status and (connection := cluster.connection):
        with suppress(Retry):
            call_api(run, connection, lambda api: ownership.delete(api, ClusterRoleBinding, name_of(cluster)))


async def _has_all_rights(api: Api, acting: Acting) -> bool:
    headers = [(b"content-type", b"application/json"), *acting.identity.headers]
    answer = await api.pass_on("POST", REVIEWS, headers, EVERYTHING)
    await answer.aread()
    return bool(answer.raise_for_status().json()["status"]["allowed"])


CLOSE_PROXY = Finalizer("Closing the proxy", remove)
