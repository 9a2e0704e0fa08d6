"""What clusters have in common when Moorage holds none of their keys."""

from datetime import datetime, timedelta

from lightkube.models.meta_v1 import ObjectMeta
from lightkube.models.rbac_v1 import Subject
from lightkube.resources.core_v1 import ServiceAccount

from clusters.kube import ownership
from clusters.kube.client import Api
from clusters.models import AccessGrant, Cluster, Holder
from clusters.models.providers import Provider
from clusters.values.built import DISTINCT
from console.core.models import Change

NAMESPACE = "kube-system"


class Foreign(Provider):
    """People's kubeconfigs sign in as service accounts."""

    def refuse_engine_fields(self, cluster: Cluster, change: Change) -> None:
        for name in Cluster.BUILT_FIELDS:
            if getattr(cluster, name) not in ("", DISTINCT):
                change.refuse(name, "This is only for clusters that Moorage builds.")

    async def add_subject(self, api: Api, holder: Holder) -> Subject:
        name, notes = _account_name(holder), {"moorage.io/user": holder.user_name}
        account = ServiceAccount(metadata=ObjectMeta(name=name, namespace=NAMESPACE, annotations=notes))
        await ownership.apply(api, account)
        return Subject(kind="ServiceAccount", name=name, namespace=NAMESPACE)

    async def remove_subject(self, api: Api, holder: Holder) -> None:
        await ownership.delete(api, ServiceAccount, _account_name(holder), NAMESPACE)

    async def issue_credential(
        self, api: Api, cluster: Cluster, holder: Holder, duration: timedelta
    ) -> tuple[dict[str, str], datetime]:
        route = f"api/v1/namespaces/{NAMESPACE}/serviceaccounts/{_account_name(holder)}/token"
        answer = await api.http.post(route, json={"spec": {"expirationSeconds": int(duration.total_seconds())}})
        issued = answer.raise_for_status().json()["status"]
        return {"token": issued["token"]}, datetime.fromisoformat(issued["expirationTimestamp"])


def _account_name(holder: Holder) -> str:
    return f"{AccessGrant.PREFIX}{holder.key.hex[:12]}"
