"""A restore brings back old node objects, and the console puts them right."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from clusters.models import Cluster
from console.core.resource import writes
from nodes.machines import lifecycle
from nodes.models import Node, Snapshot
from nodes.scheduling import metadata
from nodes.values.restore import Restore
from tests.nodes.drain.test_api_server import kubectl, pooled, raw  # noqa: F401
from tests.support.objects import sync_nodes

pytestmark = [pytest.mark.lab, pytest.mark.django_db(transaction=True)]
POOL, TAINT = "clusters/lab/nodepools/web/", {"key": "gpu", "value": "yes", "effect": "NoSchedule"}


@pytest.fixture(autouse=True)
def no_machines(monkeypatch):
    """An edit of the pool wakes its node, which would boot a local host that nothing removes."""
    monkeypatch.setattr(lifecycle, "_provision", lambda node, run: None)


def test_what_was_removed_after_the_snapshot_is_removed_again_and_all_else_stays(pooled, kubectl):  # noqa: F811
    def change(**spec):
        assert pooled.patch(POOL, **spec).status_code == 200
        for _ in range(2):
            sync_nodes(kubectl)

    def marks():
        found = kubectl.get("node", "web-1")
        return found["metadata"].get("labels", {}), TAINT in found["spec"].get("taints", [])

    change(nodeLabels={"earlier": "ours", "gone": "ours", "kept": "ours"}, nodeTaints=[TAINT])
    change(nodeLabels={"earlier": None})
    long_ago = {"labels": dict.fromkeys(Node.objects.get(name="web-1").removed_keys["labels"], "2020-01-01T00:00:00Z")}
    Node.objects.filter(name="web-1").update(removed_keys=long_ago)
    kubectl("label", "node", "web-1", "earlier=theirs")
    snapshot_had, cluster = kubectl.get("node", "web-1"), Cluster.objects.get()
    taken = {"taken_at": timezone.now() - timedelta(seconds=1), "tenant": cluster.tenant}
    with writes.tenant_lock(cluster):
        snapshot = Snapshot.objects.create(cluster=cluster, name="before", **taken)

    change(nodeLabels={"gone": None}, nodeTaints=[])
    wanted = marks()
    assert wanted == ({key: value for key, value in snapshot_had["metadata"]["labels"].items() if key != "gone"}, False)

    old = {"metadata": {"labels": snapshot_had["metadata"]["labels"]}, "spec": snapshot_had["spec"]}
    kubectl("patch", "node", "web-1", "--type=merge", "-p", json.dumps(old))
    sync_nodes(kubectl)
    assert marks()[1]
    cluster.restore = Restore(id="1", snapshot=str(snapshot.pk), snapshotName="before").stored()
    metadata.remove_restored_metadata(cluster, None)
    sync_nodes(kubectl)
    assert marks() == wanted and wanted[0]["earlier"] == "theirs"
