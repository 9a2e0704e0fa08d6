"""Starting a takeover, its actions in and out of order, and the cluster that it leaves."""

import json

import pytest

from clusters.kube import ownership
from clusters.kube.client import Api
from clusters.models import Cluster
from console.core.net import ssh
from console.core.resource import status, writes
from nodes.engine.install import plan
from nodes.engine.install.build import Build
from nodes.engine.topology import loader
from nodes.models import Takeover
from nodes.takeover.handing_over import hand_over
from nodes.takeover.request import Request
from nodes.values import takeover as phases
from tests.support.built import built
from tests.support.world import errors, reconcile_due

from .conftest import SSH_KEY

TAKEOVER = "clusters/c/takeover/"
LOGIN = {"ssh": {"user": "ops", "sshKey": SSH_KEY}, "hosts": [{"address": "192.0.2.1"}]}
NODES = [{"address": "192.0.2.1", "user": "rke", "port": "2222"}]
STATE = json.dumps({"currentState": {"certificatesBundle": {}, "rkeConfig": {"nodes": NODES}}})


def stored_hosts():
    return Request.model_validate_json(Takeover.objects.get().request).hosts


def test_it_starts_with_an_inspection_and_never_shows_the_key(world, cluster):
    assert world.admin.api("GET", TAKEOVER).status_code == 404
    answer = world.admin.api("POST", TAKEOVER, LOGIN)
    assert (answer.status_code, answer.json()["phase"]) == (202, "Inspecting")
    assert "PRIVATE" not in str(world.admin.get(TAKEOVER)) + str(world.admin.get("events/"))
    assert world.admin.api("POST", TAKEOVER).status_code == 202 and stored_hosts()[0]["user"] == "ops"
    assert world.admin.api("DELETE", TAKEOVER).status_code == 204 and not Takeover.objects.exists()


@pytest.mark.parametrize(
    ("body", "field", "cause"),
    [
        ({}, "hosts", "Give the addresses"),
        ({"hosts": [{"address": "192.0.2.1"}]}, "hosts.0.sshKey", "Give a private key"),
        ({**LOGIN, "hosts": [{"adress": "192.0.2.1"}]}, "hosts.0.adress", "Did you mean 'address'"),
        ({**LOGIN, "hosts": LOGIN["hosts"] * 2}, "hosts", "listed twice"),
        ({**LOGIN, "ssh": {"address": "192.0.2.1"}}, "ssh", "belongs to one host"),
        ({**LOGIN, "ssh": {"sshCredential": "none"}}, "hosts.0.sshCredential", "none"),
        ({**LOGIN, "releaseSource": "https://example.org"}, "releaseSource", "no release source"),
        ({**LOGIN, "rkeState": "nodes: []"}, "rkeState", "not the cluster.rkestate"),
        ({**LOGIN, "rkeState": '{"desiredState": {}, "currentState": {}}'}, "rkeState", "finished `rke up`"),
        ({**LOGIN, "clusterYml": STATE}, "clusterYml", "lists no nodes"),
        ({**LOGIN, "nodeDrainInput": {"forse": True}}, "nodeDrainInput.forse", "Did you mean 'force'"),
    ],
)
def test_a_mistake_is_named(world, cluster, body, field, cause):
    assert cause in errors(world.admin.api("POST", TAKEOVER, body))[field]
    assert not Takeover.objects.exists()


@pytest.mark.parametrize(
    "files",
    [
        {"rkeState": STATE},
        {"rkeState": f"\ufeff{STATE}\r\n"},
        {"clusterYml": "\ufeff# prod\r\nnodes:\r\n- address: 192.0.2.1\r\n  user: rke\r\n  port: 2222\r\n-\r\n"},
    ],
)
def test_rkes_files_give_the_hosts(world, cluster, files):
    assert world.admin.api("POST", TAKEOVER, {"ssh": LOGIN["ssh"], **files}).status_code == 202
    assert [(host["address"], host["user"], host["port"]) for host in stored_hosts()] == [("192.0.2.1", "rke", 2222)]


def test_only_an_imported_cluster_is_taken_over(world):
    built(world)
    assert "Only an imported" in world.root.api("POST", TAKEOVER, LOGIN).text


ALLOWED = {
    "": phases.UNTOUCHED,
    "approve/": (phases.AWAITING_APPROVAL,),
    "rollback/": (phases.CONVERTING, phases.CONVERTED),
    "finish/": (phases.CONVERTED,),
    "resume/": (),
}


def test_each_action_is_taken_only_in_its_turn(world, cluster):
    world.admin.api("POST", TAKEOVER, LOGIN)
    for route, allowed in ALLOWED.items():
        for phase in phases.PHASES:
            Takeover.objects.update(phase=phase)
            assert world.admin.api("POST", f"{TAKEOVER}{route}").status_code == (202 if phase in allowed else 409)


def test_from_its_approval_the_cluster_cannot_be_deleted(world, cluster):
    world.admin.api("POST", TAKEOVER, LOGIN)
    Takeover.objects.update(phase=phases.AWAITING_APPROVAL, digest="a")
    assert world.admin.api("POST", f"{TAKEOVER}approve/", {"digest": "b"}).status_code == 409
    assert world.admin.api("POST", f"{TAKEOVER}approve/", {"digest": "a"}).status_code == 202
    for route in ("clusters/c/", "clusters/c/?force=true", TAKEOVER):
        assert world.admin.api("DELETE", route).status_code == 409
    assert "without it first" in world.admin.api("POST", f"{TAKEOVER}rollback/", {"force": True}).text


def test_a_lost_host_holds_up_a_rollback_until_it_is_forced(world, lab, cluster, monkeypatch):
    async def refuse(hop):
        raise ssh.SshError(ssh.UNREACHABLE, "It does not answer.")

    async def answer(*_):
        return None

    record = lab.record()
    record.hosts[0].is_marked = True
    Takeover.objects.create(cluster=cluster, phase=phases.CONVERTING, record=record.model_dump_json())
    status.write(cluster, is_being_taken_over=True)
    monkeypatch.setattr(ssh, "connect", refuse)
    monkeypatch.setattr(ownership, "delete", answer)
    monkeypatch.setattr(Api, "find", answer)
    world.admin.api("POST", f"{TAKEOVER}rollback/")
    reconcile_due(Cluster)
    assert world.admin.get(TAKEOVER)["activity"] == "cp-1: It does not answer."
    world.admin.api("POST", f"{TAKEOVER}rollback/", {"force": True})
    reconcile_due(Cluster)
    assert [step["state"] for step in world.admin.get(TAKEOVER)["steps"]] == ["Done", "Skipped"]
    assert b"rolled back in part" in world.admin.pages.get(f"/{TAKEOVER}").content
    assert world.admin.api("DELETE", "clusters/c/").status_code == 202


@pytest.fixture
def taken_over(lab, cluster):
    record = lab.record()
    record.verifies_kubelets = True
    for host in record.hosts:
        host.applied = {unit: each.digest for unit, each in lab.drafter.components(record)[host.name].items()}
    status.write(cluster, is_being_taken_over=True)
    with writes.editing(None, cluster) as current:
        hand_over(current, Takeover(cluster=cluster), record)
    return Cluster.objects.get(pk=cluster.pk)


def test_the_engine_finds_nothing_to_restart(taken_over):
    build = Build(taken_over, loader.all_nodes(taken_over), None)
    build.make_plan()
    assert [set(job.plan.pending) for job in build.jobs] == [{plan.REGISTRATION, plan.RUNTIME_REPORT}] * 2
    assert build.connection.for_kubeconfig().server == "https://api.example.test:8443"


def test_afterwards_it_is_a_built_cluster_whose_dns_is_its_own(world, taken_over):
    spec = world.admin.get("clusters/c/")["spec"]
    assert spec["kubernetesVersion"] == "1.34.3" and "importedConfig" not in spec and not taken_over.kubeconfig
    assert (
        "kept its own DNS"
        in errors(world.admin.patch("clusters/c/", rkeConfig={"dns": {"upstreams": ["192.0.2.9"]}}))[
            "spec.rkeConfig.dns"
        ]
    )
    assert world.admin.patch("clusters/c/", description="Ours").status_code == 200
    assert "will be lost" in taken_over.deletion_warning
    assert world.admin.api("DELETE", "clusters/c/").status_code == 202


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ({"registryPullQPS": "7", "failSwapOn": "false"}, {"registryPullQPS": 7, "failSwapOn": False}),
        (
            {"reservedSystemCPUs": 1, "logging": {"verbosity": "2"}},
            {"reservedSystemCPUs": "1", "logging": {"verbosity": 2}},
        ),
        ({"evictionSoft": '{"memory.available": "1Gi"}'}, {"evictionSoft": {"memory.available": "1Gi"}}),
        ({"registryPullQps": 7}, "Did you mean 'registryPullQPS'"),
        ({"maxPods": 7}, "Set maxPods in config"),
        ({"tlsCertFile": "/x"}, "not a key of the kubelet that can be set"),
    ],
)
def test_extra_config_is_typed_and_its_keys_are_checked(world, given, stored):
    answer = world.admin.try_create("clusters/", "k", rkeConfig={"services": {"kubelet": {"extraConfig": given}}})
    if isinstance(stored, str):
        assert stored in errors(answer)["spec.rkeConfig.services.kubelet.extraConfig"]
    else:
        assert answer.json()["spec"]["rkeConfig"]["services"]["kubelet"]["extraConfig"] == stored
