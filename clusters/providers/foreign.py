"""What clusters have in common when Moorage holds none of their keys."""

from lightkube.models.meta_v1 import ObjectMeta
from lightkube.models.rbac_v1 import Subject
from lightkube.resources.core_v1 import ServiceAccount

from console.core.models import Change

from .. import ownership
from ..built import DISTINCT
from ..client import Api
from ..models import AccessGrant, Cluster
from . import Provider

NAMESPACE = "kube-system"
TOKEN_SECONDS = 365 * 24 * 3600


class Foreign(Provider):
    """People's kubeconfigs sign in as service accounts."""

    def refuse_engine_fields(self, cluster: Cluster, change: Change) -> None:
        for name in Cluster.BUILT_FIELDS:
            if getattr(cluster, name) not in ("", DISTINCT):
                change.refuse(name, "This is only for clusters that Moorage builds.")

    async def add_subject(self, api: Api, grant: AccessGrant) -> Subject:
        metadata = ObjectMeta(name=grant.binding_name, namespace=NAMESPACE, annotations={"moorage.io/user": grant.name})
        await ownership.apply(api, ServiceAccount(metadata=metadata))
        return Subject(kind="ServiceAccount", name=grant.binding_name, namespace=NAMESPACE)

    async def remove_subject(self, api: Api, grant: AccessGrant) -> None:
        await ownership.delete(api, ServiceAccount, grant.binding_name, NAMESPACE)

    async def issue_credential(self, api: Api, grant: AccessGrant) -> dict[str, str]:
        route = f"api/v1/namespaces/{NAMESPACE}/serviceaccounts/{grant.binding_name}/token"
        answer = await api.http.post(route, json={"spec": {"expirationSeconds": TOKEN_SECONDS}})
        return {"token": answer.raise_for_status().json()["status"]["token"]}
