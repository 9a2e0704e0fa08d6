"""The end of a takeover: the imported cluster becomes one that the engine manages, in one transaction."""

from clusters.models import Cluster
from console.core.live import publish
from console.core.models import Event
from console.core.resource import status, writes
from console.core.resource.queue import wake_all
from console.core.values.conditions import Condition
from nodes.engine.topology import loader
from nodes.models import Node, Takeover
from nodes.releases import sources

from .conversion import snapshot
from .record import Record


def hand_over(cluster: Cluster, takeover: Takeover, record: Record) -> None:
    """`cluster` is locked."""
    before = Cluster.objects.get(pk=cluster.pk)
    list(cluster.nodes.locked())  # the watcher writes to them too
    for host in record.hosts:  # a node that registered again has a new row, and the host's mark names the old one
        cluster.nodes.filter(name=host.name).exclude(pk=host.uid).delete()
    built, nodes = record.as_built(cluster, trusted=takeover.trusted)
    for node in nodes:
        node.phase, node.generation = node.state, node.generation + 1
        node.resource_version, node.revision = node.resource_version + 1, node.revision + 1
        node.save()
    layout = loader.load_layout(built, nodes, loader.applied_configs(built), loader.Routes(), sources.release_of(built))
    columns = {
        **record.cluster_columns(),
        **layout.connection(endpoint=cluster.api_endpoint).columns(),
        "kubeconfig": "",
        "kube_context": "",
        "is_being_taken_over": False,
        "generation": cluster.generation + 1,
        "resource_version": cluster.resource_version + 1,
    }
    message = f"Taken over from {record.inherited.origin}."
    status.write(cluster, Condition("Provisioned", True, "TakenOver", message), **columns)
    first = snapshot.unsaved(cluster, record.snapshot)
    first.phase = first.state
    first.save(force_insert=True)
    Event.record(cluster, "TakenOver", f"{message} Deleting the cluster now wipes its hosts")
    writes.announce(cluster, before=before)
    writes.announce(first, listed=True)
    publish.changed(nodes, listed=True)
    wake_all(Node.objects.filter(cluster=cluster))
