"""The console's own service account in a hosted cluster.

A cloud's token lasts an hour, so with that the watcher would depend on a worker, and on the cluster not being halted.
"""

import base64

from lightkube.models.meta_v1 import ObjectMeta
from lightkube.models.rbac_v1 import Subject
from lightkube.resources.core_v1 import Secret, ServiceAccount
from lightkube.resources.rbac_authorization_v1 import ClusterRoleBinding

from clusters.access.grants import CLUSTER_ADMIN
from clusters.kube import ownership
from clusters.kube.calls import call_api
from clusters.kube.client import Api
from clusters.kube.connection import Connection
from clusters.models import Cluster
from clusters.providers.foreign import NAMESPACE
from console.core.values.conditions import Condition
from nodes.drivers.cloud.api import polling

from .job import Job
from .values import Seen

TOKEN_SECONDS = 20


def account_name(cluster: Cluster) -> str:
    return f"moorage-console-{cluster.uid.hex[:12]}"


def connect(job: Job, seen: Seen) -> None:
    admin, name = _as_admin(job, seen), account_name(job.cluster)
    token = call_api(job.run, admin, lambda api: _token_of(api, name))
    connection = admin.model_copy(update={"token": token, "certificate": "", "key": ""})
    conditions = []
    if not job.is_provisioned:
        job.run.log(f"Connected to {connection.server} as the service account {NAMESPACE}/{name}.")
        origin = "Attached" if job.wanted.config.attach else "Created"
        conditions = [
            Condition("Provisioned", True, origin, f"{job.cloud} runs {job.provider.place(job.wanted)}."),
            Condition("Ready", None, "InProgress", f"Connecting to {connection.server}."),
        ]
    job.run.write(*conditions, **connection.columns())


def disconnect(job: Job, seen: Seen) -> None:
    name = account_name(job.cluster)

    async def remove(api: Api) -> None:
        await ownership.delete(api, ClusterRoleBinding, name)
        await ownership.delete(api, Secret, name, NAMESPACE)
        await ownership.delete(api, ServiceAccount, name, NAMESPACE)

    call_api(job.run, _as_admin(job, seen), remove)


def _as_admin(job: Job, seen: Seen) -> Connection:
    connection = job.ask(lambda api: api.admin_connection(job.wanted, seen))
    return connection.model_copy(update={"trusted": job.account.trusted})


async def _token_of(api: Api, name: str) -> str:
    subject = Subject(kind="ServiceAccount", name=name, namespace=NAMESPACE)
    of_secret = ObjectMeta(name=name, namespace=NAMESPACE, annotations={"kubernetes.io/service-account.name": name})
    await ownership.apply(
        api,
        ServiceAccount(metadata=ObjectMeta(name=name, namespace=NAMESPACE)),
        ClusterRoleBinding(metadata=ObjectMeta(name=name), roleRef=CLUSTER_ADMIN, subjects=[subject]),
        Secret(metadata=of_secret, type="kubernetes.io/service-account-token"),
    )
    async for _ in polling(TOKEN_SECONDS, "the cluster to issue a token"):
        secret = await api.find(Secret, name, NAMESPACE)
        if token := (secret.data or {}).get("token", "") if secret else "":
            break
    return base64.b64decode(token).decode()
