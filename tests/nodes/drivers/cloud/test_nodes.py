"""Cloud nodes through the API: dead workers, vanished machines and provider outages."""

import pytest
from django.db.models.functions import Now

from clusters.models import Cluster
from console.core.outcomes import Interrupted
from console.core.reconcile.run import Run
from nodes.models import Node, NodePool
from tests.support.clouds import without_ssh
from tests.support.forms import submit
from tests.support.world import conditions, reconcile_due

pytestmark = pytest.mark.lab
CLUSTER = "clusters/c/"


@pytest.fixture
def admin(world, cloud, monkeypatch):
    """A tenant's administrator, who has a template and an empty cluster."""
    without_ssh(monkeypatch)
    world.root.create("cloudcredentials/", "key", driver=cloud.name, config=cloud.provider.credential)
    world.admin.create("nodetemplates/", "small", driver=cloud.name, cloudCredentialName="key")
    world.admin.create("clusters/", "c", rkeConfig={})
    reconcile_due()
    return world.admin


def add_pool(admin, quantity):
    admin.create(f"{CLUSTER}nodepools/", "web", nodeTemplateName="small", quantity=quantity)
    reconcile_due()


def let_time_pass():
    for model in (Node, NodePool, Cluster):
        model.objects.filter(halted=False).update(due_at=Now())
        reconcile_due()


def delete_cluster(admin):
    assert admin.api("DELETE", CLUSTER).status_code == 202
    reconcile_due()
    let_time_pass()


def die_once_the_machine_is_made(cloud, monkeypatch):
    """From then on the run can write nothing. Gives the list of the writes that were lost."""
    write, lost, before = Run.write, [], cloud.machines()

    def dying(run, *conditions, **fields):
        if "driver_state" in fields and cloud.machines() > before and not lost:
            lost.append(fields)
            raise Interrupted
        write(run, *conditions, **fields)

    monkeypatch.setattr(Run, "write", dying)
    return lost


def test_a_retry_finds_the_machine_by_its_tag_and_leaves_one_of_the_same_name(admin, cloud, monkeypatch):
    cloud.add_machine("web-1")
    namesake = cloud.holdings()
    lost = die_once_the_machine_is_made(cloud, monkeypatch)
    add_pool(admin, 1)
    let_time_pass()
    assert len(lost) == 1 and "from an earlier try" in str(admin.get(f"{CLUSTER}log/"))
    assert conditions(admin.get(f"{CLUSTER}nodes/web-1/"))["Provisioned"]["status"] == "True"
    assert cloud.machines() == 2

    delete_cluster(admin)
    assert admin.api("GET", CLUSTER).status_code == 404
    assert cloud.holdings() == namesake


def test_a_cluster_whose_machines_have_vanished_can_be_deleted(admin, cloud):
    add_pool(admin, 2)
    assert cloud.machines() == 2
    cloud.lose_machines()
    delete_cluster(admin)
    assert cloud.holdings() == []
    admin.create("clusters/", "c", rkeConfig={})


def test_an_unreachable_provider_blocks_deletion_and_force_lists_the_leftovers(admin, cloud):
    add_pool(admin, 2)
    cloud.provider.stop()
    delete_cluster(admin)
    cluster = admin.get(CLUSTER)
    blocked = conditions(cluster)["Reconciled"]["message"]
    assert "Removing the machine" in blocked and "cannot be reached: connection refused" in blocked

    leftovers = sorted(admin.api("DELETE", f"{CLUSTER}?force=true").json()["leftovers"])
    for name, leftover in zip(("web-1", "web-2"), leftovers, strict=True):
        assert name in leftover and f"moorage.io/cluster={cluster['metadata']['uid'].replace('-', '')}" in leftover
    assert cloud.machines() == 2
    admin.create("clusters/", "c", rkeConfig={})


def test_only_a_superuser_sets_the_endpoint(world, cloud):
    refused = world.admin.try_create("cloudcredentials/", "key", driver=cloud.name, config=cloud.provider.credential)
    assert refused.status_code == 403 and "endpoint" in refused.json()["detail"]


def test_a_template_with_no_settings_is_ready_and_its_form_saves_it_unchanged(admin, cloud):
    before, calls = admin.get("nodetemplates/small/"), len(cloud.provider.calls)
    assert conditions(before)["Ready"]["status"] == "True"
    assert submit(admin, "/nodetemplates/small/edit/").status_code == 302
    reconcile_due()
    assert admin.get("nodetemplates/small/")["spec"] == before["spec"] and len(cloud.provider.calls) == calls
