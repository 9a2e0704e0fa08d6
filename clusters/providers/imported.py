"""The provider of clusters that were built elsewhere and are attached by a kubeconfig."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from django.db.models import Q

from clusters.kube import kubeconfig
from clusters.kube.connection import Connection
from clusters.models import Cluster
from clusters.watch import identity
from console.core.models import Change
from console.core.net import addresses
from console.core.reconcile.loop import Reconciler
from console.core.reconcile.run import Run
from console.core.resource import status
from console.core.values.conditions import Condition
from console.core.values.problems import REQUIRED

from .external import ExternalProvider, connecting

GRANTS_WOULD_STAY = (
    "This has another address and another CA, so it may be another cluster. Revoke the access grants first, "
    "or the kubeconfigs that were downloaded for the old one could never be revoked."
)

#: An app appends what an imported cluster's reconcile should do. See `Provider.reconcile`.
reconcilers: list[Reconciler] = []


class Imported(ExternalProvider):
    name = Cluster.IMPORTED
    title = "Imported"
    owns_cluster = False

    def reconcile(self, cluster: Cluster, run: Run) -> float | None:
        return min((delay for each in reconcilers if (delay := each(cluster, run)) is not None), default=None)

    def admit(self, cluster: Cluster, change: Change) -> None:
        old: Cluster | None = change.old
        if cluster.kubernetes_version:
            change.refuse("kubernetes_version", "An imported cluster runs its own version. Leave this out.")
        self.refuse_engine_fields(cluster, change)
        if not cluster.kubeconfig.strip():
            change.refuse("kubeconfig", REQUIRED)
            return
        if old and old.kubeconfig == cluster.kubeconfig:
            cluster.kube_context = cluster.kube_context or old.kube_context
            if cluster.kube_context == old.kube_context:
                return
        # A context that is left over from the previous kubeconfig may be missing from the new one.
        is_carried_over = old is not None and cluster.kube_context == old.kube_context
        cluster.kube_context, connection = kubeconfig.read(cluster.kubeconfig, cluster.kube_context, is_carried_over)
        cluster.kubeconfig = kubeconfig.minify(cluster.kubeconfig, cluster.kube_context)
        if old and old.kubeconfig == cluster.kubeconfig:
            return
        connection = connection.model_copy(update={"trusted": change.by_superuser})
        _refuse_forbidden_address(connection, change)
        if old and _is_another_cluster(old, connection) and old.accessgrants.exclude(last_issued_at=None).exists():
            change.refuse("kubeconfig", GRANTS_WOULD_STAY)
        if duplicate := _find_duplicate(cluster, connection):
            change.refuse("kubeconfig", f"{identity.duplicate_message(duplicate.name)} Use that one.")
        status.assign(cluster, **connection.columns())
        if cluster.duplicate_of:  # the new kubeconfig may be for another cluster
            cluster.identity = cluster.duplicate_of = ""
        if not old:
            status.assign(
                cluster,
                Condition("Provisioned", True, "Imported", "Built elsewhere, and attached by its kubeconfig."),
                Condition("Updating", False, "Imported"),
                connecting(connection),
            )


def _find_duplicate(cluster: Cluster, connection: Connection) -> Cluster | None:
    """Find another record of this cluster by its CA and address. The watcher finds the remaining duplicates later."""
    if not connection.ca or (cluster.identity and not cluster.duplicate_of and connection.ca == cluster.ca_cert):
        return None
    others = Cluster.objects.filter(tenant=cluster.tenant_id, deleted_at=None, custody="", duplicate_of="")
    # Only a CA that Moorage created is known to belong to a single cluster.
    candidates = others.filter(
        Q(api_endpoint=connection.server) | Q(provider_name=Cluster.ENGINE), ca_cert=connection.ca
    )
    for other in candidates.exclude(pk=cluster.pk).exclude(provider_name=Cluster.CLUSTER_API):
        if other.uses_engine or (other.connection and _route(other.connection) == _route(connection)):
            return other
    return None


def _route(connection: Connection) -> tuple[str, str]:
    return connection.proxy.url if connection.proxy else "", connection.tls_server_name


def _is_another_cluster(old: Cluster, connection: Connection) -> bool:
    return connection.server != old.api_endpoint and not (connection.ca and connection.ca == old.ca_cert)


def _refuse_forbidden_address(connection: Connection, change: Change) -> None:
    """Refuse a literal IP address at once. A host name is checked on every connection instead."""
    urls = [connection.server]
    if connection.proxy:
        urls.append(connection.proxy.url)
    for url in urls:
        try:
            addresses.check(str(ip_address(str(urlsplit(url).hostname))), trusted=connection.trusted)
        except addresses.AddressRefused as refusal:
            change.refuse("kubeconfig", str(refusal))
        except ValueError:  # a host name
            pass
