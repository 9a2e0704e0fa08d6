"""What a change would do, and which changes are refused."""

import importlib
import tomllib

import pytest
from django.apps import apps
from lightkube import codecs

from clusters.models import Cluster
from clusters.values.rke import RKEConfig, UpgradeStrategy
from console.core.models import Event
from console.core.resource import status
from console.core.values.conditions import Condition
from nodes.drain import dry_run
from nodes.engine import components
from nodes.engine.topology import loader
from nodes.models import Node, NodePool
from nodes.releases import sources
from nodes.values.configurations import AppliedConfigs
from nodes.values.drain.options import MANUAL_DEFAULTS
from nodes.values.releases.catalogue import Catalogue
from tests.support.built import built
from tests.support.engine import CLUSTER, advance, layout_of, plan, steps
from tests.support.forms import submit
from tests.support.world import errors, reconcile_due

MARKER = 'pa$$"word'


def wanted_units(name):
    cluster = Cluster.objects.get()
    layout = layout_of(cluster, AppliedConfigs.uniform(loader.desired_config(cluster)))
    return components.for_host(layout, next(host for host in layout.hosts if host.name == name))


@pytest.mark.slow
def test_an_upgrade_goes_etcd_first_and_workers_last_and_a_preview_changes_nothing(world):
    origin, source = Catalogue().get("1.33").origin("upstream"), {"releaseSource": "upstream"}
    built(world, workers=5, origin=origin, kubernetesVersion="1.33.4", rkeConfig=source)
    status.write(Node.objects.get(name="web-1"), Condition("Ready", False))
    before, events = world.root.get(CLUSTER), Event.objects.count()
    found = plan(world, kubernetesVersion="1.34", rkeConfig={"upgradeStrategy": {"maxUnavailable": "60%"}})
    assert steps(found) == [
        ("control-1", "etcd", ""),
        ("control-1", "kube-apiserver kube-controller-manager kube-scheduler", ""),
        ("control-1", "kubelet kube-proxy", ""),
        *((each, "kubelet kube-proxy", each) for each in ("web-2 web-3", "web-4 web-5", "web-1")),
        ("", "", ""),
    ]
    assert found["changes"] == [
        "Kubernetes: 1.33.4 → 1.34.13",
        "etcd: 3.5.36 → 3.6.17",
        "metrics-server: 0.8.1 → 0.9.1",
    ]
    assert (world.root.get(CLUSTER), Event.objects.count()) == (before, events)
    assert (plan(world)["steps"], plan(world)["digest"]) == ([], "")

    world.root.patch(CLUSTER, kubernetesVersion="1.34", rkeConfig={"upgradeStrategy": {"maxUnavailable": "60%"}})
    assert plan(world) == found
    assert sources.release_of(Cluster.objects.get()).version == "1.33.4"  # which is also what a new node gets
    assert plan(world, rkeConfig={"upgradeStrategy": {"drain": False}})["digest"] != found["digest"]


@pytest.mark.parametrize(("share", "workers", "most"), [("10%", 9, 1), ("10%", 29, 2), ("100%", 900, 50), (3, 2, 3)])
def test_max_unavailable_rounds_down_between_one_and_fifty(share, workers, most):
    assert UpgradeStrategy.restore({"maxUnavailable": share}).batch_size(workers) == most


@pytest.mark.slow
@pytest.mark.parametrize(
    ("start", "asked", "words"), [("1.32", "1.34", "Go to 1.33 first"), ("1.34", "1.33", "cannot be downgraded")]
)
def test_downgrades_and_skipped_versions_are_refused(world, start, asked, words):
    built(world, kubernetesVersion=start)
    assert words in errors(world.root.patch(CLUSTER, kubernetesVersion=asked))["spec.kubernetesVersion"]


@pytest.mark.slow
def test_an_upgrade_can_be_withdrawn_until_a_node_has_made_it(world):
    cluster = built(world, kubernetesVersion="1.32")
    for version in ("1.33", "1.32", "1.33"):
        assert world.root.patch(CLUSTER, kubernetesVersion=version).status_code == 200
        advance()
    assert not loader.applied_configs(Cluster.objects.get()).own  # so one that joins gets what the others run
    assert "Go to 1.33 first" in errors(world.root.patch(CLUSTER, kubernetesVersion="1.34"))["spec.kubernetesVersion"]
    configs, uid = loader.applied_configs(cluster), str(Node.objects.get(name="control-1").uid)
    configs.assign("control", [uid], loader.desired_config(Cluster.objects.get()))
    status.write(cluster, setups=configs.stored([uid]))
    assert "downgraded" in errors(world.root.patch(CLUSTER, kubernetesVersion="1.32"))["spec.kubernetesVersion"]
    assert steps(plan(world))[0] == ("control-1", "kubelet kube-proxy", "")


@pytest.mark.parametrize(
    ("config", "restarts"),
    [
        ({"services": {"etcd": {"extraArgs": {"quota-backend-bytes": 8e9}}}}, {"etcd"}),
        ({"services": {"scheduler": {"image": "registry.example/kube-scheduler:1"}}}, {"kube-scheduler"}),
        ({"services": {"kubeAPI": {"auditLog": {"enabled": False}}}}, {"kube-apiserver"}),
        ({"privateRegistries": [{"url": "r.example", "user": "u", "password": "p"}]}, {"containerd"}),
        ({"services": {"etcd": {"backupConfig": {"retention": 2}}, "kubeAPI": {"auditLog": {}}}}, set()),
    ],
)
def test_a_setting_restarts_only_its_own_units_and_drains_nothing(world, config, restarts):
    built(world)
    found = plan(world, rkeConfig=config)
    assert {unit for step in found["steps"] for unit in step["restart"]} == restarts
    assert not (found["snapshotFirst"] or any(step["drain"] for step in found["steps"]))


def test_untidy_settings_are_normalized():
    kubelet = {"extraargs": {"--max-pods": 200, " fail-swap-on ": False, "gone": None}, "extraEnv": {"A": " b "}}
    api = {"sans": ["API.Example.org.", "", "[2001:DB8::1]"], "extraArgs": ["--v=2"], "extraEnv": []}
    logins = [{"URL": "https://Index.Docker.io/v1/", "user": 7, "password": MARKER}, None]
    typed = {"services": {"kubelet": kubelet, "kubeApi": api}, "privateRegistries": logins, "networkPlugin": "Calico"}
    stored = RKEConfig.model_validate(typed).stored()
    assert stored["services"]["kubelet"] == {
        "extraArgs": {"max-pods": "200", "fail-swap-on": "false"},
        "extraEnv": ["A=b"],
    }
    assert stored["services"]["kubeAPI"] == {"sans": ["api.example.org", "2001:db8::1"], "extraArgs": {"v": "2"}}
    assert (stored["privateRegistries"], stored["networkPlugin"]) == ([{"url": "docker.io", "user": "7"}], "calico")


@pytest.mark.parametrize(
    ("config", "path", "words"),
    [
        ({"authType": "webhook"}, "authType", "'webhook' is not supported"),
        ({"networkPlugin": "weave"}, "networkPlugin", "'weave' is not supported"),
        ({"networkPlugin": "flannel"}, "networkPlugin", "cannot be changed"),
        ({"services": {"etcd": {"extraArgs": {"data-dir": "/x"}}}}, "services.etcd.extraArgs", "--data-dir itself"),
        ({"services": {"kubelet": {"extraArgs": {"v": "2\nUser=x"}}}}, "services.kubelet.extraArgs", "one line"),
        ({"services": {"kubelet": {"extraEnv": ["A B=c"]}}}, "services.kubelet.extraEnv", "not the name"),
        ({"services": {"kubeAPI": {"sans": ["https://a:1"]}}}, "services.kubeAPI.sans.0", "neither"),
        ({"services": {"kubeAPI": {"auditLog": {"policy": "a: b"}}}}, "services.kubeAPI.auditLog.policy", "Policy"),
        ({"privateRegistries": [{"url": "r.example", "user": "u"}]}, "privateRegistries.0.password", "required"),
        ({"privateRegistries": [{"url": "r", "usr": "u"}]}, "privateRegistries.0.usr", "Did you mean 'user'"),
        ({"upgradeStrategy": {"maxUnavailable": 0}}, "upgradeStrategy.maxUnavailable", "from 1"),
        ({"upgradeStrategy": {"nodeDrainInput": {"timeout": 0}}}, "upgradeStrategy.nodeDrainInput.timeout", "1"),
    ],
)
def test_bad_settings_are_refused_by_name(world, config, path, words):
    built(world, workers=0)
    assert words in errors(world.root.patch(CLUSTER, rkeConfig=config))[f"spec.rkeConfig.{path}"]


@pytest.mark.slow
def test_a_hyperkube_image_is_dropped_with_a_warning(world):
    services = {"kubelet": {"image": "rancher/hyperkube:v1"}}
    built(world, kubernetesVersion="1.33", rkeConfig={"services": services})
    assert "image" not in world.root.get(CLUSTER)["spec"]["rkeConfig"]["services"]["kubelet"]
    assert Event.objects.filter(reason="SettingDropped", is_warning=True).count() == 1


@pytest.mark.slow
def test_a_pinned_image_blocks_an_upgrade(world):
    built(world, kubernetesVersion="1.33", rkeConfig={"services": {"scheduler": {"image": "r.example/scheduler:1"}}})
    assert list(errors(world.root.patch(CLUSTER, kubernetesVersion="1.34"))) == [
        "spec.rkeConfig.services.scheduler.image"
    ]


@pytest.mark.slow
def test_a_registrys_password_reaches_containerd_and_nothing_else(world):
    built(world)
    world.root.patch(CLUSTER, rkeConfig={"privateRegistries": [{"url": "docker.io", "user": "u", "password": MARKER}]})
    assert world.root.api("PUT", CLUSTER, world.root.get(CLUSTER)).status_code == 200
    assert submit(world.root, "/clusters/c/edit/", description="edited").status_code == 302
    settings = tomllib.loads(wanted_units("web-1")["containerd"].files["/etc/moorage/containerd.toml"])
    logins = settings["plugins"]["io.containerd.grpc.v1.cri"]["registry"]["configs"]
    assert logins == {"registry-1.docker.io": {"auth": {"username": "u", "password": MARKER}}}
    seen = [
        world.root.get(CLUSTER),
        plan(world),
        world.root.pages.get("/clusters/c/edit/").text,
        list(Event.objects.values()),
    ]
    assert "pa$$" not in str(seen)


def test_the_form_sets_and_removes_settings(world):
    built(world)
    typed = {"kubelet_extraArgs-key": ["v"], "kubelet_extraArgs-value": ["2"], "backupConfig_retention": "3"}
    typed |= {"registry_0_url": "r.example", "registry_0_user": "u", "registry_0_password": "p"}
    assert submit(world.root, "/clusters/c/edit/", **typed).status_code == 302
    cluster = Cluster.objects.get()
    assert (cluster.rke.services.kubelet.extra_args, cluster.rke.backups.retention) == ({"v": "2"}, 3)
    assert cluster.registry_logins == {"r.example": ("u", "p")}
    typed = {
        "kubelet_extraArgs-key": ["x"],
        "kubelet_extraArgs-value": ["1"],
        "registry_0_url": "",
        "registry_0_user": "",
    }
    assert submit(world.root, "/clusters/c/edit/", **typed).status_code == 302
    cluster = Cluster.objects.get()
    assert (cluster.rke.services.kubelet.extra_args, cluster.registry_logins) == ({"x": "1"}, {})


def test_another_network_gets_an_add_on_that_cannot_be_deleted(world):
    world.root.create("clusters/", "d", rkeConfig={"networkPlugin": "calico"})
    world.root.patch("clusters/d/", rkeConfig={"networkPlugin": "canal"})
    assert [each["metadata"]["name"] for each in world.root.get("clusters/d/addons/")["items"]] == ["canal"]
    assert world.root.api("DELETE", "clusters/d/addons/canal/").status_code == 409


@pytest.mark.slow
def test_another_network_gets_none_of_the_built_in_networks_files(world):
    built(world, rkeConfig={"networkPlugin": "none"})
    units = wanted_units("web-1")
    assert not [path for path in units["moorage-network"].files if path.endswith(("peers", "conflist"))]
    assert '"/etc/cni/net.d"' in units["containerd"].files["/etc/moorage/containerd.toml"]


@pytest.mark.slow
def test_a_cluster_from_before_there_were_plans_gets_the_audit_log_by_one(world):
    built(world, kubernetesVersion="1.33")
    Cluster.objects.update(setups="")
    importlib.import_module("clusters.migrations.0004_note_what_runs").note_setups(apps, None)
    assert "audit log" in plan(world)["changes"][0]
    version, edition, *_ = plan(world, kubernetesVersion="1.34")["changes"]
    assert (version, "audit log" in edition) == ("Kubernetes: 1.33.4 → 1.34.3", True)


@pytest.mark.slow
def test_a_pools_plan_lists_its_replacements_and_binds_the_roll(world):
    built(world, workers=3)
    pool = f"{CLUSTER}nodepools/web/"
    world.root.create("nodetemplates/", "other", driver="local", engineEnv={"A": "b"})
    ahead = plan(world, pool, nodeTemplateName="other", maxSurge=2)
    assert ahead["replace"] == [["web-3", "web-2"], ["web-1"]]
    world.root.patch(pool, nodeTemplateName="other")
    assert world.root.api("POST", f"{pool}roll/", {"planDigest": ahead["digest"]}).status_code == 409
    world.root.patch(pool, maxSurge=2)
    assert plan(world)["pools"] == [ahead]
    assert world.root.api("POST", f"{pool}roll/", {"planDigest": ahead["digest"]}).status_code == 202
    reconcile_due(NodePool)
    assert Node.objects.filter(pool__name="web").count() == 5


def pod(name, labels=None, ready=True, owned=True, **spec):
    owners = [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "set", "uid": "u", "controller": True}] * owned
    metadata = {"name": name, "namespace": "n", "uid": name, "labels": labels or {}, "ownerReferences": owners}
    state = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}]}
    body = {"metadata": metadata, "spec": {"nodeName": "a", "containers": [], **spec}, "status": state}
    return codecs.from_dict({"apiVersion": "v1", "kind": "Pod", **body})


def budget(name, selector, allowed, **spec):
    state = {"currentHealthy": 1 + allowed, "desiredHealthy": 1, "disruptionsAllowed": allowed, "expectedPods": 2}
    body = {"metadata": {"name": name, "namespace": "n"}, "spec": {"selector": selector, **spec}, "status": state}
    return codecs.from_dict({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", **body})


def test_a_dry_run_names_every_pod_and_disruption_budget_that_would_block():
    pods = [
        pod("bare", owned=False),
        pod("scratch", volumes=[{"name": "v", "emptyDir": {}}]),
        pod("tight", {"app": "tight"}),
        pod("tight-but-unready", {"app": "tight"}, ready=False),
        pod("twice", {"app": "loose", "tier": "x"}),
        *(pod(f"z{number}", {"app": "loose"}) for number in (1, 2)),
    ]
    budgets = [
        budget("tight", {"matchLabels": {"app": "tight"}}, 0),
        budget("loose", {"matchExpressions": [{"key": "app", "operator": "In", "values": ["loose"]}]}, 2),
        budget("tier", {"matchExpressions": [{"key": "tier", "operator": "Exists"}]}, 1),
        budget("nobody", None, 0),
    ]

    def found(has_room):
        return [
            (each.pod, each.budget)
            for each in dry_run.blockers_of_batch(pods, budgets, {"a": MANUAL_DEFAULTS}, (), has_room=has_room)
        ]

    blocked = [("n/bare", ""), ("n/scratch", ""), ("n/tight", "n/tight"), ("n/twice", "n/loose"), ("n/twice", "n/tier")]
    assert found(True) == blocked
    assert found(False) == [*blocked, ("n/z2", "n/loose")]
