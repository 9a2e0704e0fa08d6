"""Helpers that fill a mesh. Nothing connects to the addresses here."""

from clusters.edge.models import EdgeCluster
from clusters.edge.values.derived import LABELS
from tests.support.world import reconcile_due


def connector(name, number, /, **changes):
    return {
        "id": f"C=CN, O=fabedge.io, CN={name}.connector",
        "name": f"{name}.connector",
        "publicAddresses": [f"192.0.2.{number}"],
        "subnets": [f"10.{100 + number}.0.0/16"],
        "nodeSubnets": [f"192.168.{number}.1"],
        "type": "Connector",
        **changes,
    }


def add_edge_cluster(person, name, number, **changes):
    end = connector(name, number, **changes)
    person.create("edgeclusters/", name, cidrs=end["subnets"], endpoints=[end])
    return EdgeCluster.objects.get(name=name, tenant=person.user.tenant)


def mark(world, cluster, node, role):
    answer = world.root.patch(f"clusters/{cluster}/nodes/{node}/", desiredNodeLabels={LABELS[role]: ""})
    assert answer.status_code == 200, answer.content


def reconciled(name):
    reconcile_due(EdgeCluster)
    return EdgeCluster.objects.for_display().get(name=name)
