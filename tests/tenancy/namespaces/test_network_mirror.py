"""Whether a cluster enforces network policies, and what follows for isolated projects."""

import pytest
from lightkube.resources.apps_v1 import DaemonSet

from clusters.models import Cluster
from console.site.alerts import sync
from console.site.models import AttentionItem
from tenancy.models.networks import ENFORCER_LABEL
from tenancy.namespaces.network_mirror import NetworkMirror
from tests.support.forms import submit
from tests.support.world import errors
from tests.tenancy.conftest import on, work


def observe_daemon_sets(*daemons, cluster="prod", namespace="kube-system", labels=None):
    mirror = NetworkMirror(Cluster.objects.get(name=cluster).pk)
    for name in daemons:
        metadata = {"name": name, "namespace": namespace, "labels": labels}
        mirror.observe(
            DaemonSet.from_dict({"metadata": metadata, "spec": {"selector": {}, "template": {}}}), deleted=False
        )
    mirror.flush()()


def attention_items():
    work()
    sync.update()
    return list(AttentionItem.objects.open().filter(aspect="isolation").values_list("title", flat=True))


@pytest.mark.slow
@pytest.mark.parametrize(("plugin", "code"), [("vxlan", 400), ("flannel", 400), ("calico", 201), ("none", 201)])
def test_a_built_cluster_takes_isolation_only_with_a_network_that_may_enforce_it(world, plugin, code):
    world.admin.create("clusters/", "lab", rkeConfig={"networkPlugin": plugin})
    assert world.admin.try_create("projects/", "p", clusters=on("lab"), networkIsolation=True).status_code == code


@pytest.mark.slow
def test_isolation_is_refused_on_flannel_however_it_is_asked_for(shop):
    observe_daemon_sets("kube-flannel-ds")
    shop.admin.create("projects/", "apart", clusters=on("test"), networkIsolation=True)
    for answer in (
        shop.admin.patch("projects/shop/", networkIsolation=True),
        shop.admin.patch("projects/apart/", clusters=on()),
        shop.member.try_create("projects/", "t", parentProjectName="shop", clusters=on(cpu=1), networkIsolation=True),
    ):
        assert "The network of prod does not enforce" in errors(answer)["spec.networkIsolation"]
    assert "does not enforce" in submit(shop.admin, "/projects/shop/edit/", network_isolation="on").text

    assert attention_items() == ["Project apart may not be isolated"]
    observe_daemon_sets("home-made", cluster="test", labels={ENFORCER_LABEL: "true"})
    assert attention_items() == []


@pytest.mark.slow
def test_isolation_that_stops_being_enforced_needs_attention_but_blocks_no_edit(shop):
    observe_daemon_sets("calico-node")
    shop.admin.patch("projects/shop/", networkIsolation=True)
    assert attention_items() == []
    observe_daemon_sets("kube-flannel-ds")
    assert attention_items() == ["Project shop is not isolated"]
    assert shop.admin.patch("projects/shop/", members=[], clusters=on(cpu=5)).status_code == 200
    shop.admin.patch("projects/shop/", networkIsolation=False)
    assert attention_items() == []


def test_a_daemon_set_in_a_projects_namespace_does_not_count_as_enforcement(shop):
    shop.member.create("projects/shop/namespaces/", "web", hard={"cpu": 1})
    observe_daemon_sets("calico-node", namespace="web")
    shop.admin.patch("projects/shop/", networkIsolation=True)
    assert attention_items() == ["Project shop may not be isolated"]
