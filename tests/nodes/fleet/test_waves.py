from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from clusters.models import Cluster
from console.core.models import AuditEntry, User
from console.core.resource import status
from console.core.values.conditions import Condition
from nodes.models import FleetUpdate, Operation
from tests.support.imported_cluster import open_item_titles
from tests.support.world import Person

from .helpers import UPDATE, complete, end_check, planned, post, started, states, step, versions

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("clusters")]


def cluster(name):
    return Cluster.objects.get(name=name)


@pytest.fixture
def later(monkeypatch):
    """Call it to move the clock on."""

    def move(**span):
        moment = timezone.now() + timedelta(**span)
        monkeypatch.setattr(timezone, "now", lambda: moment)

    return move


def test_each_wave_waits_for_the_check_and_the_soak_time(world, later):
    assert (states(started(world, soakSeconds=600)), versions()) == ("Updating Pending Pending", "1.34 1.33 1.33")
    assert (complete(world, "a")["phase"], versions()) == ("Soaking", "1.34 1.33 1.33")
    later(minutes=11)
    step(world)
    assert (states(step(world)), versions()) == ("Done Updating Updating", "1.34 1.34 1.34")
    assert complete(world, "b", "c")["phase"] == "Soaking"
    later(minutes=11)
    assert (step(world)["phase"], post(world, "pause").status_code) == ("Done", 409)


def test_the_changes_are_audited_as_the_approvers(world):
    started(world)
    changed = AuditEntry.objects.filter(subject_name="a", action="Updated")
    assert list(changed.values_list("user_name", flat=True)) == ["root"]


def test_a_failed_check_stops_it_and_needs_attention(world):
    started(world)
    found = complete(world, "a", result="Failed")
    assert (found["phase"], found["message"]) == ("Stopped", "a: Its check failed. DNS: No answer.")
    assert (states(step(world)), versions()) == ("Failed Pending Pending", "1.34 1.33 1.33")
    assert any("fleet update u" in title.lower() for title in open_item_titles())


def test_resumed_it_checks_the_failed_cluster_again(world):
    started(world)
    complete(world, "a", result="Failed")
    post(world, "resume")
    assert states(step(world)) == "Checking Pending Pending"
    end_check("a")
    step(world)
    assert states(step(world)) == "Done Updating Updating"


def test_a_skipped_failure_does_not_excuse_the_next(world):
    started(world, waveSizes=[1])
    complete(world, "a", result="Failed")
    post(world, "resume", skipFailed=True)
    step(world)
    assert states(step(world)) == "Skipped Updating Pending"
    complete(world, "b", result="Failed")
    assert (step(world)["phase"], versions()) == ("Stopped", "1.34 1.34 1.33")


def test_a_cluster_that_goes_down_in_the_soak_time_stops_it(world):
    started(world, soakSeconds=600)
    complete(world, "a")
    status.write(cluster("a"), Condition("Ready", False, "Unreachable", "No answer."))
    assert step(world)["message"] == "a: It became Unavailable in the soak time. No answer."


def test_a_pause_starts_the_soak_time_again(world, later):
    started(world, soakSeconds=600)
    complete(world, "a")
    post(world, "pause")
    step(world)
    later(minutes=11)
    post(world, "resume")
    assert (step(world)["phase"], versions()) == ("Soaking", "1.34 1.33 1.33")


def test_an_unhealthy_cluster_is_not_changed(world):
    planned(world)
    post(world, "approve")
    status.write(cluster("a"), Condition("Ready", False, "Unreachable", "No answer."))
    assert ("before its turn" in step(world)["message"], versions()) == (True, "1.33 1.33 1.33")


def test_a_cluster_waits_for_its_window_and_does_not_time_out(world, later):
    opens = datetime.now(UTC) + timedelta(hours=5)
    window = {"start": f"{opens:%H:%M}", "end": f"{opens + timedelta(hours=2):%H:%M}"}
    world.root.patch("clusters/a/", rkeConfig={"maintenanceWindow": window})
    assert ("window" in started(world)["plan"]["clusters"][0]["message"], versions()) == (True, "1.33 1.33 1.33")
    later(hours=6)
    assert (states(step(world)), versions()) == ("Updating Pending Pending", "1.34 1.33 1.33")


def test_a_cluster_that_never_finishes_times_out(world, later):
    started(world)
    later(hours=3)
    assert "did not finish in 7,200 seconds" in step(world)["message"]


def test_a_plan_that_grew_needs_a_new_approval(world):
    started(world)
    world.root.patch("clusters/b/", rkeConfig={"services": {"etcd": {"extraArgs": {"log-level": "debug"}}}})
    complete(world, "a")
    assert (step(world)["phase"], versions()) == ("AwaitingApproval", "1.34 1.33 1.33")
    assert post(world, "approve").status_code == 202
    assert states(step(world)) == "Done Updating Updating"


def test_a_deleted_cluster_stops_it_and_can_be_skipped(world):
    planned(world)
    post(world, "approve")
    world.root.api("DELETE", "clusters/a/")
    assert step(world)["message"] == "a: It has been deleted."
    post(world, "resume", skipFailed=True)
    step(world)
    assert states(step(world)) == "Skipped Updating Updating"


def test_it_stops_with_the_rights_of_its_approver(world):
    other = Person("rob", world.tenant, is_superuser=True)
    planned(world)
    assert other.api("POST", f"{UPDATE}approve/").status_code == 202
    User.objects.filter(name="rob").update(is_active=False)
    assert ("can no longer change it" in step(world)["message"], versions()) == (True, "1.33 1.33 1.33")
    assert post(world, "resume").status_code == 202
    assert states(step(world)) == "Updating Pending Pending"


def test_cancelled_it_starts_no_other_cluster(world):
    started(world)
    assert world.root.api("DELETE", UPDATE).status_code in (202, 204)
    assert (FleetUpdate.objects.filter(deleted_at=None).exists(), versions()) == (False, "1.34 1.33 1.33")


def test_a_patch_run_is_an_operation_of_each_cluster(world):
    started(world, kubernetesVersion="", patch=True)
    [operation] = Operation.objects.all()
    assert (operation.cluster.name, operation.action) == ("a", "Patch")
    operation.delete()
    assert step(world)["message"] == "a: Its patch run was cancelled."
    post(world, "resume")
    assert (states(step(world)), Operation.objects.count()) == ("Updating Pending Pending", 1)
