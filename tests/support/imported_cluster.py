"""An imported cluster whose node mirror runs in the test's own process, and helpers for attention items."""

from datetime import timedelta

from django.utils import timezone
from lightkube.resources import core_v1

from clusters.models import Cluster
from console.core.resource import status
from console.core.values.conditions import RECONCILED, Condition
from console.site.alerts import sync
from console.site.models import AttentionItem
from nodes.status.mirror import NodeMirror
from tests.support.world import kubeconfig_text

CAPACITY = {"cpu": "4", "memory": "8Gi", "pods": "110"}
SILENT = "Kubelet stopped posting node status."


class ImportedCluster:
    def __init__(self, world, name="far", person=None, **kubeconfig):
        created = (person or world.admin).create(
            "clusters/", name, importedConfig={"kubeconfig": kubeconfig_text(**kubeconfig)}
        )
        self.cluster = Cluster.objects.get(pk=created["metadata"]["uid"])
        status.write(self.cluster, Condition("Provisioned", True), Condition("Ready", True))
        self.mirror = NodeMirror(self.cluster.pk)

    def report(self, *names, message=SILENT, labels=None, **states):
        states = {"Ready": "True", **states}
        conditions = [
            {"type": type, "status": state, "reason": "Set", "message": message} for type, state in states.items()
        ]
        for name in names:
            reported = {"conditions": conditions, "capacity": CAPACITY, "allocatable": CAPACITY}
            node = {"metadata": {"name": name, "labels": labels or {}}, "spec": {}, "status": reported}
            self.mirror.observe(core_v1.Node.from_dict(node), deleted=False)
        self.mirror.flush()()

    def lose(self):
        status.write(self.cluster, Condition("Ready", False, "Unreachable", "Cannot reach it."))
        self.mirror.lost()()

    def regain(self):
        self.mirror = NodeMirror(self.cluster.pk)
        status.write(self.cluster, Condition("Ready", True))


def mark_failed(obj, message="It broke.", halted=True):
    status.write(obj, Condition(RECONCILED, False, "Broken", message), halted=halted)


def open_item_titles():
    """Runs the checks as if every problem had outlasted its delay, and returns the titles of the open items."""
    sync.update()
    AttentionItem.objects.filter(raised_at=None).update(noticed_at=timezone.now() - timedelta(hours=1))
    sync.update()
    return sorted(AttentionItem.objects.open().values_list("title", flat=True))
