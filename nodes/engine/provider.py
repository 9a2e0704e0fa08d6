"""The engine, as a source of clusters."""

from collections.abc import Iterator
from ipaddress import IPv4Network

from django.conf import settings
from lightkube.models.rbac_v1 import Subject

from clusters import addressing, kubeconfig, pki
from clusters.addressing import Addressing
from clusters.client import Api
from clusters.models import AccessGrant, Cluster
from clusters.providers import Provider
from clusters.rke import RKEConfig
from console.core import nested
from console.core.models import Change
from console.core.reconcile.run import Run

from ..models import NodeTemplate
from ..models.roles import planned_nodes
from . import provisioning, releases
from .keys import ClusterKeys

KUBECONFIG_DAYS = 365
FIXED_BY_BUILD = "This cannot be changed once the cluster's build has started."


class Engine(Provider):
    name = Cluster.ENGINE
    title = "Built by Moorage"
    owns_cluster = True

    def versions(self) -> list[str]:
        return releases.VERSIONS

    def admit(self, cluster: Cluster, change: Change) -> None:
        old: Cluster | None = change.old
        if cluster.kube_context:
            change.refuse("kube_context", "Only an imported cluster has a context. Give its kubeconfig too.")
        _admit_version(cluster, change)
        config = nested.parse(RKEConfig, cluster.rke_config or {}, "rke_config")
        before = Addressing.of(old.rke) if old else None
        wanted = addressing.settle(config, before, _ranges_in_use(cluster))
        wanted.fill(config)
        cluster.rke_config = config.stored()
        if not old or wanted == before:
            return
        if old.build_started:
            for name, path in addressing.PATHS.items():
                if getattr(wanted, name) != getattr(before, name):
                    change.refuse(path, FIXED_BY_BUILD)
            return
        if (planned := planned_nodes(cluster)) > wanted.most_nodes:
            change.refuse(
                addressing.PATHS["pods"], f"This has room for {wanted.most_nodes} nodes, and there are {planned}."
            )
        in_use = NodeTemplate.objects.filter(pools__cluster=cluster) | NodeTemplate.objects.filter(
            nodes__cluster=cluster
        )
        for conflict in {each.conflict(wanted) for each in in_use.distinct()} - {""}:
            change.refuse(addressing.PATHS["pods" if "pod range" in conflict else "services"], conflict)

    def reconcile(self, cluster: Cluster, run: Run) -> None:
        provisioning.reconcile(cluster, run)

    async def add_subject(self, api: Api, grant: AccessGrant) -> Subject:
        return Subject(kind="User", name=grant.identity)

    async def issue_credential(self, api: Api, grant: AccessGrant) -> dict[str, str]:
        authority = ClusterKeys.model_validate_json(grant.cluster.provider_secrets).authorities["kubernetes"]
        pair = pki.issue(authority, pki.Request(grant.identity, days=KUBECONFIG_DAYS))
        return {
            "client-certificate-data": kubeconfig.encode(pair.certificate),
            "client-key-data": kubeconfig.encode(pair.key),
        }


def _admit_version(cluster: Cluster, change: Change) -> None:
    current = change.old.kubernetes_version if change.old else ""
    asked = cluster.kubernetes_version or current or releases.VERSIONS[0]
    version = current if asked == current else releases.resolve(asked)
    if version is None:
        change.refuse("kubernetes_version", releases.not_offered(asked))
    elif change.old and change.old.build_started and version != current:
        change.refuse("kubernetes_version", FIXED_BY_BUILD)
    else:
        cluster.kubernetes_version = version


def _ranges_in_use(cluster: Cluster) -> Iterator[IPv4Network]:
    yield settings.MOORAGE.local_network
    others = Cluster.objects.filter(tenant=cluster.tenant, provider_name=Cluster.ENGINE).exclude(pk=cluster.pk)
    for config in others.values_list("rke_config", flat=True):
        theirs = Addressing.of(RKEConfig.model_validate(config))
        yield from (theirs.pods, theirs.services)
