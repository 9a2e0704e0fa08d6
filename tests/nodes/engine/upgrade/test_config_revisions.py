"""A new Moorage changes what a built cluster runs only by a plan that a person has approved."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from ipaddress import IPv4Address

import pytest
from django.utils import timezone

from clusters.models import Cluster
from clusters.values.addressing import resolve
from clusters.values.rke import RKEConfig
from console.core.models import Event
from console.core.outcomes import Wait
from console.core.resource import status
from nodes.binaries.releases import Release
from nodes.engine import components
from nodes.engine.components import watchdog
from nodes.engine.topology import loader
from nodes.engine.topology.keys import AUTHORITIES, ClusterKeys
from nodes.engine.topology.layout import Layout
from nodes.engine.upgrade.progress import Progress
from nodes.engine.upgrade.record import Rollout
from nodes.values.configurations import CONFIG_REVISIONS, HARDENED, AppliedConfig, AppliedConfigs
from nodes.values.releases.origin import Origin
from nodes.values.runtime.registries import Route
from tests.support.built import built
from tests.support.engine import CLUSTER, advance, host, plan

TUNED = {
    "loadBalancerVip": "198.51.100.99",
    "services": {
        "etcd": {"extraEnv": ["GOGC=50"]},
        "kubeAPI": {"extraArgs": {"feature-gates": "A=true", "enable-admission-plugins": "AlwaysPullImages"}},
        "kubelet": {"extraArgs": {"register-with-taints": "a=b:NoSchedule"}},
        "kubeproxy": {"extraArgs": {"proxy-mode": "iptables"}},
    },
}
#: The digests of each config revision. If one changes, put the change under a new entry in CONFIG_REVISIONS, and add
#: that revision's digests here.
RELEASED = {
    1: {
        "etcd": "89d2f896",
        "kube-apiserver": "4cf14768",
        "kube-controller-manager": "7344ccd7",
        "kube-scheduler": "23be2163",
        "containerd": "18a6b36e",
        "moorage-network": "323c0f10",
        "kubelet": "7b2a6d0b",
        "kube-proxy": "6280ea84",
        "moorage-haproxy": "00f5787f",
        "moorage-keepalived": "9c617eb3",
    },
    2: {
        "etcd": "89d2f896",
        "kube-apiserver": "1d0c2999",
        "kube-controller-manager": "7344ccd7",
        "kube-scheduler": "23be2163",
        "containerd": "18a6b36e",
        "moorage-network": "323c0f10",
        "kubelet": "86a98bc4",
        "kube-proxy": "f9771ef7",
        "moorage-haproxy": "00f5787f",
        "moorage-keepalived": "9c617eb3",
    },
    3: {
        "etcd": "cf7ec6a5",
        "kube-apiserver": "b8e24483",
        "kube-controller-manager": "151cf61d",
        "kube-scheduler": "23be2163",
        "containerd": "18a6b36e",
        "moorage-network": "323c0f10",
        "kubelet": "5a2a84d7",
        "kube-proxy": "1c94de03",
        "moorage-resolvers": "4c94b66f",
        "moorage-haproxy": "00f5787f",
        "moorage-keepalived": "9c617eb3",
    },
}


def unit_digests(revision):
    pair = {"certificate": "c", "key": "k"}
    stored = {"authorities": dict.fromkeys(AUTHORITIES, pair), "service_account_key": "s", "encryption_key": "e"}
    keys = ClusterKeys.model_validate({**stored, "console": pair})
    control = replace(host(1, "ec"), load_balancer=True)
    worker = replace(host(2, "w"), registry=Route("r.example", "https://r.example", "c"))
    worker = replace(worker, facts=worker.facts.model_copy(update={"shares_kernel": True}))
    found = {}
    for version in ("1.32.3", "1.33.4", "1.34.3"):
        for origin, config in ((Origin(), {}), (Origin("upstream", "3.6.5", "1.12.1", "1.8.0"), TUNED)):
            layout = Layout(
                "uid", Release(version, origin), resolve(RKEConfig(), None, []), "", keys, (control, worker)
            )
            layout = layout.with_config(AppliedConfig(version=version, edition=revision, config=config))
            layout = replace(layout, virtual_address=IPv4Address("198.51.100.99") if config else None)
            for each in layout.hosts:
                for unit, component in components.for_host(layout, each).items():
                    found.setdefault(unit, hashlib.sha256()).update(component.digest.encode())
    del found[watchdog.UNIT]  # restarting it disturbs nothing
    return {unit: digest.hexdigest()[:8] for unit, digest in found.items()}


@pytest.mark.parametrize("revision", range(1, len(CONFIG_REVISIONS) + 1))
def test_the_text_of_a_released_revision_never_changes(revision):
    assert unit_digests(revision) == RELEASED[revision]


NEW_REVISION = [
    "etcd on control-1",
    "kube-apiserver, kube-controller-manager on control-1",
    "kubelet, kube-proxy on control-1",
    "kubelet, kube-proxy on web-1",
    "DNS and the default add-ons",
]
SCHEDULER = {"services": {"scheduler": {"extraArgs": {"v": "2"}}}}


@pytest.fixture
def restarted(monkeypatch):
    """The steps that have begun. Each succeeds at once, since there are no hosts."""
    begun = []

    def begin(progress, preview, step):
        begun.append(step.title)
        config, uids = preview.wanted[step.part], [progress.uids[name] for name in step.nodes]
        progress.configs.assign(step.part, uids, config)
        progress.configs.set_default(step.part, config, [host.uid for host in progress.hosts_running(step.part)])
        progress.rollout.done.append(step)
        progress.report_progress("Restarting.")

    monkeypatch.setattr(Progress, "_start_step", begin)
    return begun


def built_by_first_release(world, **spec):
    cluster = built(world, workers=1, **spec)
    config = loader.desired_config(cluster).model_copy(update={"edition": 1})
    status.write(cluster, setups=AppliedConfigs.uniform(config).stored(()))
    Cluster.objects.update(stored_connection="")


def reconcile_plan():
    for _ in range(10):
        Cluster.objects.update(lease=None, lease_until=None, due_at=timezone.now())
        with suppress(Wait):
            return advance()
    raise AssertionError("The plan does not come to rest.")


def waiting(world):
    rollout = world.root.get(CLUSTER)["status"]["rollout"]
    return rollout and rollout["awaitsApproval"] and rollout["plan"]


@pytest.mark.slow
def test_approving_any_plan_does_not_cover_a_new_revision(world, restarted):
    built_by_first_release(world, approvedPlan="any")
    reconcile_plan()
    asked = waiting(world)
    assert (restarted, len(asked["steps"]), asked["fromMoorage"]) == ([], len(NEW_REVISION), True)
    world.root.patch(CLUSTER, description="An edit that restarts nothing")
    reconcile_plan()
    assert (restarted, waiting(world)["digest"]) == ([], asked["digest"])

    assert world.root.api("POST", f"{CLUSTER}approve/", {"digest": asked["digest"]}).status_code == 202
    reconcile_plan()
    after = world.root.get(CLUSTER)
    assert (restarted, after["status"]["rollout"]) == (NEW_REVISION, None)
    assert after["spec"]["approvedPlan"] == "any"


@pytest.mark.slow
@pytest.mark.parametrize("approval", ["any", "digest"])
def test_an_edit_is_rolled_out_without_the_new_revision(world, restarted, approval):
    built_by_first_release(world)
    reconcile_plan()
    own = plan(world, rkeConfig=SCHEDULER)
    assert (own["changes"], own["fromMoorage"]) == (["scheduler.extraArgs.v: unset → 2"], False)
    world.root.patch(CLUSTER, rkeConfig=SCHEDULER, approvedPlan=own.get(approval, approval))
    reconcile_plan()
    assert restarted == ["kube-scheduler on control-1"]
    assert Event.objects.filter(reason="RolloutEnded").count() == 1
    assert (waiting(world)["fromMoorage"], Rollout.of(Cluster.objects.get()).done) == (True, [])
    assert waiting(world)["digest"] == plan(world)["digest"]


@pytest.mark.slow
def test_one_approval_covers_the_whole_of_a_new_revision(world, restarted):
    built_by_first_release(world, rkeConfig={"services": {"kubeproxy": {"extraArgs": {"profiling": True}}}})
    world.root.patch(CLUSTER, approvedPlan=plan(world)["digest"])
    reconcile_plan()
    assert restarted == NEW_REVISION
    assert not waiting(world)


@pytest.mark.slow
def test_an_upgrade_brings_the_settings_that_its_version_needs_and_not_the_hardened_ones(world, restarted):
    built_by_first_release(world, kubernetesVersion="1.32", approvedPlan="any")
    world.root.patch(CLUSTER, kubernetesVersion="1.33")
    reconcile_plan()
    assert (len(restarted), waiting(world)["fromMoorage"]) == (3, True)
    assert loader.applied_configs(Cluster.objects.get()).of("control").edition == HARDENED - 1


@pytest.mark.slow
def test_a_revision_that_restarts_nothing_needs_no_approval(world, restarted, monkeypatch):
    built(world, workers=1)
    monkeypatch.setattr(loader, "CONFIG_REVISIONS", (*CONFIG_REVISIONS, "nothing that this cluster uses"))
    reconcile_plan()
    assert (restarted, waiting(world)) == ([], None)
