"""Registers the engine as a cluster provider."""

from datetime import datetime, timedelta

from cryptography import x509
from django.conf import settings
from lightkube.models.rbac_v1 import Subject

from clusters.kube import kubeconfig
from clusters.kube.client import Api
from clusters.models import Cluster, Holder
from clusters.models.providers import Provider
from clusters.pki import certificates
from console.core.models import Change
from console.core.reconcile.run import Run
from console.variables import UPSTREAM
from nodes.models import ReleaseSource
from nodes.releases import sources

from . import admission, reconciler
from .topology.keys import ClusterKeys


class Engine(Provider):
    name = Cluster.ENGINE
    lead = "Moorage installs Kubernetes over SSH, on machines that it makes or on hosts of your own."
    title = "Built by Moorage"
    owns_cluster = True

    def versions(self, cluster: Cluster) -> list[tuple[str, str]]:
        return sources.version_choices(cluster)

    def known_versions(self) -> list[str]:
        return sources.Offer.at(settings.MOORAGE.releases or UPSTREAM).versions

    def release_sources(self) -> list[str]:
        return list(ReleaseSource.objects.order_by("name").values_list("name", flat=True))

    def facts(self, cluster: Cluster) -> list[tuple[str, str]]:
        hosts = cluster.rke.control_plane_cidr
        return [("Control plane", str(hosts))] if hosts else []

    def admit(self, cluster: Cluster, change: Change) -> None:
        admission.admit(cluster, change)

    def reconcile(self, cluster: Cluster, run: Run) -> float | None:
        return reconciler.reconcile(cluster, run)

    async def add_subject(self, api: Api, holder: Holder) -> Subject:
        return Subject(kind="User", name=holder.identity)

    async def issue_credential(
        self, api: Api, cluster: Cluster, holder: Holder, duration: timedelta
    ) -> tuple[dict[str, str], datetime]:
        authority = ClusterKeys.of(cluster).authorities["kubernetes"]
        pair = certificates.issue(authority, certificates.Request(holder.identity, days=duration / timedelta(days=1)))
        credential = {
            "client-certificate-data": kubeconfig.encode(pair.certificate),
            "client-key-data": kubeconfig.encode(pair.key),
        }
        chain = x509.load_pem_x509_certificates(f"{pair.certificate}\n{authority.certificate}".encode())
        return credential, min(certificate.not_valid_after_utc for certificate in chain)
