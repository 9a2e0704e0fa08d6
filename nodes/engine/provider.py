"""The engine, as a source of clusters."""

from lightkube.models.rbac_v1 import Subject

from clusters import kubeconfig, pki
from clusters.client import Api
from clusters.models import AccessGrant, Cluster
from clusters.providers import Provider
from console.core.models import Change
from console.core.reconcile.run import Run

from . import admission, provisioning, releases
from .keys import ClusterKeys

KUBECONFIG_DAYS = 365


class Engine(Provider):
    name = Cluster.ENGINE
    lead = "Moorage installs Kubernetes over SSH, on machines that it makes or on hosts of your own."
    title = "Built by Moorage"
    owns_cluster = True

    def versions(self) -> list[str]:
        return releases.VERSIONS

    def facts(self, cluster: Cluster) -> list[tuple[str, str]]:
        return [("Control plane", str(hosts))] if (hosts := cluster.rke.control_plane_cidr) else []

    def admit(self, cluster: Cluster, change: Change) -> None:
        admission.admit(cluster, change)

    def reconcile(self, cluster: Cluster, run: Run) -> float | None:
        return provisioning.reconcile(cluster, run)

    async def add_subject(self, api: Api, grant: AccessGrant) -> Subject:
        return Subject(kind="User", name=grant.identity)

    async def issue_credential(self, api: Api, grant: AccessGrant) -> dict[str, str]:
        authority = ClusterKeys.model_validate_json(grant.cluster.provider_secrets).authorities["kubernetes"]
        pair = pki.issue(authority, pki.Request(grant.identity, days=KUBECONFIG_DAYS))
        return {
            "client-certificate-data": kubeconfig.encode(pair.certificate),
            "client-key-data": kubeconfig.encode(pair.key),
        }
