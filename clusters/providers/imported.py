"""A cluster that something else built, attached by its kubeconfig."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from django.db.models import Q

from clusters.kube import kubeconfig
from clusters.kube.connection import Connection
from clusters.models import Cluster
from clusters.watch import identity
from console.core.models import Change
from console.core.net import addresses
from console.core.resource import status
from console.core.values.conditions import Condition
from console.core.values.problems import REQUIRED

from .foreign import Foreign

GRANTS_WOULD_STAY = (
    "This has another address and another CA, so it may be another cluster. Revoke the access grants first, "
    "or the kubeconfigs that were downloaded for the old one could never be revoked."
)


class Imported(Foreign):
    name = Cluster.IMPORTED
    title = "Imported"
    owns_cluster = False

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
        # A context that was only carried over from the last file need not be in this one.
        is_carried_over = old is not None and cluster.kube_context == old.kube_context
        cluster.kube_context, connection = kubeconfig.read(cluster.kubeconfig, cluster.kube_context, is_carried_over)
        cluster.kubeconfig = kubeconfig.minify(cluster.kubeconfig, cluster.kube_context)
        if old and old.kubeconfig == cluster.kubeconfig:
            return
        connection = connection.model_copy(update={"trusted": change.by_superuser})
        _refuse_barred_address(connection, change)
        if old and _is_another_cluster(old, connection) and old.accessgrants.exclude(last_issued_at=None).exists():
            change.refuse("kubeconfig", GRANTS_WOULD_STAY)
        if original := _evident_original(cluster, connection):
            change.refuse("kubeconfig", f"{identity.refusal(original.name)} Use that one.")
        status.assign(cluster, **connection.columns())
        if cluster.duplicate_of:  # it may lead elsewhere now
            cluster.identity = cluster.duplicate_of = ""
        if not old:
            status.assign(
                cluster,
                Condition("Provisioned", True, "Imported", "Built elsewhere, and attached by its kubeconfig."),
                Condition("Updating", False, "Imported"),
                Condition("Ready", None, "InProgress", f"Connecting to {connection.server}."),
            )


def _evident_original(cluster: Cluster, connection: Connection) -> Cluster | None:
    """An early answer. A cluster that is reached in another way is known by its identity, once it has answered."""
    if not connection.ca or (cluster.identity and not cluster.duplicate_of and connection.ca == cluster.ca_cert):
        return None
    others = Cluster.objects.filter(tenant=cluster.tenant_id, deleted_at=None, custody="", duplicate_of="")
    # Only a CA that Moorage made is sure to serve one cluster.
    alike = others.filter(Q(api_endpoint=connection.server) | Q(provider_name=Cluster.ENGINE), ca_cert=connection.ca)
    for other in alike.exclude(pk=cluster.pk).exclude(provider_name=Cluster.CLUSTER_API):
        if other.uses_engine or (other.connection and _route(other.connection) == _route(connection)):
            return other
    return None


def _route(connection: Connection) -> tuple[str, str]:
    return connection.proxy.url if connection.proxy else "", connection.tls_server_name


def _is_another_cluster(old: Cluster, connection: Connection) -> bool:
    return connection.server != old.api_endpoint and not (connection.ca and connection.ca == old.ca_cert)


def _refuse_barred_address(connection: Connection, change: Change) -> None:
    """An early answer for a literal address. A name is checked each time that it is dialled."""
    for url in [connection.server, *([connection.proxy.url] if connection.proxy else [])]:
        try:
            addresses.check(str(ip_address(str(urlsplit(url).hostname))), trusted=connection.trusted)
        except addresses.AddressRefused as refusal:
            change.refuse("kubeconfig", str(refusal))
        except ValueError:
            pass
