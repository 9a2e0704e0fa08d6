from datetime import timedelta
from itertools import pairwise

from django.utils import timezone

from nodes.models import ConditionSpan, Node
from nodes.status import timeline
from tests.support.imported_cluster import ImportedCluster


def test_only_changes_are_stored_and_their_spans_do_not_overlap(world):
    fleet = ImportedCluster(world)
    fleet.report("a", DiskPressure="False")
    fleet.report("a", DiskPressure="False", message="Other words.")
    assert not ConditionSpan.objects.exists()

    fleet.report("a", Ready="False", DiskPressure="True", message="<b>full</b>")
    fleet.lose()
    fleet.regain()
    fleet.report("a", DiskPressure="True")
    rows = timeline.bars_by_condition(Node.objects.get(), timedelta(days=1), timezone.now())
    assert {type: [each.tone for each in row] for type, row in rows.items()} == {
        "Ready": ["good", "bad", "idle", "good"],
        "DiskPressure": ["good", "bad"],
    }
    assert all(earlier.span.until <= later.span.since for earlier, later in pairwise(rows["Ready"]))
    assert all(each.width > 0 and each.x + each.width <= timeline.WIDTH for each in rows["Ready"])
    page = world.admin.pages.get("/clusters/far/nodes/a/timeline/?range=week").text
    assert "Ready became False" in page
    assert "&lt;b&gt;full" in page


def test_the_history_is_bounded_in_time_and_for_each_node(world, monkeypatch):
    fleet = ImportedCluster(world)
    monkeypatch.setattr(ConditionSpan, "MAX_PER_NODE", 2)
    for ready in ("True", "False", "Unknown", "True"):
        fleet.report("a", "b", Ready=ready)
    ConditionSpan.objects.filter(node__name="b").update(until=timezone.now() - timedelta(days=8))
    timeline.delete_expired()
    assert [(each.node.name, each.status) for each in ConditionSpan.objects.all()] == [("a", False), ("a", None)]
