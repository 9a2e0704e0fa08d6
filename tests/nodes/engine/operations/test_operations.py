"""What is decided about an operation without contacting a host."""

from datetime import UTC, datetime, timedelta

import pytest

from clusters.models import Cluster
from console.core.models import AuditEntry
from console.core.resource import deletion, status
from console.core.resource.queue import wake_all
from nodes.engine.operations import schedule
from nodes.models import Node, NodePool, Operation
from nodes.values.operations import Plan, Step
from tests.support.built import built
from tests.support.engine import CLUSTER, advance, plan
from tests.support.imported_cluster import open_item_titles
from tests.support.world import conditions, errors, kubeconfig_text, reconcile_due

OPERATIONS = f"{CLUSTER}operations/"
NEW_FLAG = {"services": {"scheduler": {"extraArgs": {"v": "2"}}}}


def window(hours_from_now, **more):
    start = datetime.now(UTC) + timedelta(hours=hours_from_now)
    return {"maintenanceWindow": {"start": f"{start:%H:%M}", "end": f"{start + timedelta(hours=2):%H:%M}", **more}}


def planned(world, name="o", **spec):
    world.root.create(OPERATIONS, name, **{"action": "Patch", **spec})
    operation = Operation.objects.get(name=name)
    status.write(operation, stored_plan=Plan(steps=[Step(title="Patch", node="web-1")], digest="abc").model_dump())
    return operation


def post(world, action, **body):
    return world.root.api("POST", f"{OPERATIONS}o/{action}/", body)


def up_to_date(world):
    return conditions(world.root.get(CLUSTER))["UpToDate"]


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({}, "spec.action"),
        ({"action": "Pach"}, "spec.action"),
        ({"action": "Patch", "nodes": ["web-9"]}, "spec.nodes"),
        ({"action": "Reboot", "keys": ["encryption"]}, "spec.keys"),
        ({"action": "RotateKeys", "keys": ["ca"]}, "spec.keys"),
        ({"action": "RotateKeys", "nodes": ["web-1"]}, "spec.nodes"),
    ],
)
def test_a_mistaken_operation_is_refused_by_its_field(world, spec, field):
    built(world)
    assert list(errors(world.root.try_create(OPERATIONS, "o", **spec))) == [field]


def test_letter_case_does_not_matter_and_all_keys_is_the_default(world):
    built(world)
    spec = world.root.create(OPERATIONS, "", action="rotatekeys")["spec"]
    assert (spec["action"], spec["keys"]) == ("RotateKeys", ["authorities", "serviceAccount", "encryption"])


def test_an_imported_cluster_has_no_operations(world):
    world.root.create("clusters/", "far", importedConfig={"kubeconfig": kubeconfig_text()})
    assert "Moorage builds" in str(errors(world.root.try_create("clusters/far/operations/", "o", action="Patch")))


def test_a_node_is_in_one_unfinished_run_at_a_time(world):
    built(world)
    planned(world, nodes=["web-1"])
    assert world.root.try_create(OPERATIONS, "all", action="Patch").status_code == 409
    assert world.root.try_create(OPERATIONS, "other", action="Patch", nodes=["WEB-2"]).status_code == 201


def test_actions_out_of_order_are_refused(world):
    built(world, approvedPlan="any")
    planned(world)
    assert world.root.get(f"{OPERATIONS}o/")["status"]["phase"] == "AwaitingApproval"
    assert "Operation c/o awaits approval" in open_item_titles()
    assert [post(world, action).status_code for action in ("pause", "resume")] == [409, 409]
    assert post(world, "approve", digest="other").status_code == 409
    assert [post(world, "approve", digest="ABC").status_code for _ in range(2)] == [202, 409]
    assert [post(world, action).status_code for action in ("pause", "pause", "resume")] == [202, 409, 202]
    assert AuditEntry.objects.filter(action="Approved", user_name="root").count() == 1


def test_an_approved_operation_takes_no_turn_outside_the_window(world):
    built(world, rkeConfig=window(5))
    planned(world)
    post(world, "approve")
    reconcile_due(Operation)
    assert conditions(world.root.get(f"{OPERATIONS}o/"))["Reconciled"]["reason"] == "AwaitingWindow"


def test_a_window_is_no_change_to_the_hosts(world):
    built(world)
    assert plan(world, rkeConfig=window(5))["steps"] == []


def test_an_approved_plan_waits_for_the_window(world):
    built(world, rkeConfig=window(5), approvedPlan="any")
    world.root.patch(CLUSTER, rkeConfig=NEW_FLAG)
    advance()
    assert up_to_date(world)["reason"] == "AwaitingWindow"


def test_now_lets_a_plan_past_the_window_but_not_past_an_operations_step(world):
    built(world, rkeConfig=window(5))
    status.write(planned(world), has_turn=True)
    world.root.patch(CLUSTER, rkeConfig=NEW_FLAG)
    assert world.root.api("POST", f"{CLUSTER}approve/", {"now": True}).status_code == 202
    advance()
    assert up_to_date(world)["message"] == "Waiting for a step of the operation o."


@pytest.mark.parametrize(("opens_in", "patch", "count"), [(-1, True, 1), (-1, None, 0), (5, True, 0)])
def test_only_an_open_window_that_patches_starts_a_run(world, opens_in, patch, count):
    cluster = built(world, rkeConfig=window(opens_in, patch=patch))
    for _ in range(2):
        schedule.reconcile_schedule(cluster)
    assert Operation.objects.filter(scheduled=True, approved_at__isnull=False).count() == count


def test_a_cancelled_run_does_not_return_in_the_same_window(world):
    schedule.reconcile_schedule(built(world, rkeConfig=window(-1, patch=True)))
    Operation.objects.all().delete()
    schedule.reconcile_schedule(Cluster.objects.get())
    assert not Operation.objects.exists()


def test_a_rotation_that_has_begun_does_not_keep_its_cluster_from_being_deleted(world):
    built(world)
    status.write(planned(world, action="RotateKeys"), has_turn=True)
    assert world.root.api("DELETE", f"{OPERATIONS}o/").status_code == 409
    assert world.root.api("DELETE", CLUSTER).status_code == 202
    for node in Node.objects.all():
        deletion.drop(node)
    for _ in range(3):
        wake_all(Cluster.objects.all())
        reconcile_due(NodePool, Operation, Cluster)
    assert not Cluster.objects.exists()
