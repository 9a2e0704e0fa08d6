"""Drives a fleet update whose clusters are only rows. tests/lab/fleet has real ones."""

from django.utils import timezone

from clusters.models import Cluster
from console.core.resource import status
from console.core.resource.queue import wake_all
from console.core.values.conditions import Condition
from nodes.models import ClusterCheck, FleetUpdate
from tests.support.world import reconcile_due

NAMES = ("a", "b", "c")
UPDATE = "fleetupdates/u/"
UPGRADE = {"kubernetesVersion": "1.34", "clusterSelector": "env=prod", "waveSizes": [1, 2], "soakSeconds": 0}


def step(world):
    """Runs the updates' reconciler once more, and returns the status."""
    wake_all(FleetUpdate.objects.all())
    reconcile_due(FleetUpdate)
    return world.root.get(UPDATE)["status"]


def planned(world, **spec):
    world.root.create("fleetupdates/", "u", **{**UPGRADE, **spec})
    return step(world)


def post(world, action, **body):
    return world.root.api("POST", f"{UPDATE}{action}/", body)


def started(world, **spec):
    assert post(world, "approve", digest=planned(world, **spec)["plan"]["digest"]).status_code == 202
    return step(world)


def states(found):
    return " ".join(cluster["state"] for cluster in found["plan"]["clusters"])


def versions():
    return " ".join(cluster.kubernetes_version[:4] for cluster in Cluster.objects.order_by("name"))


def settle(name):
    """What the reconcilers write once a cluster runs its spec."""
    cluster = Cluster.objects.get(name=name)
    status.write(cluster, observed_generation=cluster.generation)
    for pool in cluster.nodepools.all():
        status.write(pool, Condition("Updated", True), observed_generation=pool.generation)


def end_check(name, result="Passed"):
    check = ClusterCheck.objects.get(cluster__name=name, finished_at=None)
    findings = [{"name": "DNS", "result": result, "message": "No answer."}]
    status.write(check, findings=findings, finished_at=timezone.now())


def complete(world, *names, result="Passed"):
    for name in names:
        settle(name)
    step(world)
    for name in names:
        end_check(name, result)
    return step(world)
