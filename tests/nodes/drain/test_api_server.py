"""Drains and labels against a real API server on loopback, with the watcher's and the worker's steps made by hand."""

import itertools
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx2 as httpx
import pytest
from django.utils import timezone

from clusters.kube.connection import Connection
from clusters.models import Cluster
from console.core.reconcile import loop
from console.core.resource import status
from console.core.resource.queue import wake_all
from console.core.values.conditions import Condition
from nodes.models import Node, NodePool
from nodes.values.scheduling import metadata
from tests.support.api_server import ADMIN_TOKEN, POWERLESS_TOKEN
from tests.support.objects import (
    EMPTY_DIR,
    mark_pod_running,
    node_object,
    pdb_object,
    pod_names,
    pod_object,
    sync_nodes,
)
from tests.support.waiting import free_port
from tests.support.world import conditions, reconcile_due

pytestmark = [pytest.mark.lab, pytest.mark.django_db(transaction=True)]
NODE = "clusters/lab/nodes/web-1/"
MIRROR = {"annotations": {"kubernetes.io/config.mirror": "1"}}
FLAGS = {"force": "force", "ignoreDaemonSets": "ignore-daemonsets", "deleteLocalData": "delete-emptydir-data"}
#: Each node has one of these, with its phase, beside an ordinary pod.
KINDS = {
    "bare": ("Running", {"owner": None}),
    "daemon": ("Running", {"owner": "DaemonSet/agent"}),
    "orphan": ("Running", {"owner": "DaemonSet/deleted", **EMPTY_DIR}),
    "mirror": ("Running", {"owner": None, "metadata": MIRROR, **EMPTY_DIR}),
    "emptydir": ("Running", EMPTY_DIR),
    "finished": ("Succeeded", {"owner": None, **EMPTY_DIR}),
    "failed-daemon": ("Failed", {"owner": "DaemonSet/agent"}),
    "budget": ("Running", {"metadata": {"labels": {"guarded": "yes"}}}),
}


@pytest.fixture
def raw(api_server):
    """Quicker than kubectl, for many objects."""
    trust = Connection(server=api_server.url, ca=api_server.authority.certificate).tls_context()
    headers = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
    with httpx.Client(base_url=api_server.url, verify=trust, headers=headers, trust_env=False, timeout=60) as client:
        yield client
        for group, plural in (("api", "pods"), ("apis/policy", "poddisruptionbudgets"), ("apis/apps", "daemonsets")):
            client.delete(f"{group}/v1/namespaces/default/{plural}?gracePeriodSeconds=0").raise_for_status()
        client.delete("api/v1/nodes").raise_for_status()


@pytest.fixture
def kubectl(api_server, raw):
    return api_server.kubectl


@pytest.fixture
def imported(world, api_server, kubectl):
    world.root.create("clusters/", "lab", importedConfig={"kubeconfig": api_server.kubeconfig()})
    kubectl.create(node_object("web-1"))
    sync_nodes(kubectl)
    return world.root


@pytest.fixture
def pooled(world, api_server, kubectl):
    """web-1 is a pool's node that has joined, and has no machine to remove."""
    world.local_cluster(workers=1)
    reconcile_due(NodePool)
    connect(api_server)
    Node.objects.update(pod_cidr="10.42.0.0/24", due_at=None)
    kubectl.create(node_object("web-1"))
    sync_nodes(kubectl)
    return world.root


def connect(api_server, **changes):
    settings = {"server": api_server.url, "ca": api_server.authority.certificate, "token": ADMIN_TOKEN, **changes}
    status.write(Cluster.objects.get(), **Connection(**settings, trusted=True).columns())


def act(person, word, body=None):
    assert person.api("POST", f"{NODE}{word}/", body).status_code == 202
    one_pass_each()
    return person.get(NODE)


def next_pass(seconds_later=0):
    """Move each drain's start back, instead of waiting, and make one more pass."""
    drains = Node.objects.exclude(drain=None)
    for node in drains:
        started = node.drain_progress.started_at - timedelta(seconds=seconds_later)
        status.write(node, drain={**node.drain, "startedAt": started.isoformat()})
    wake_all(drains)
    one_pass_each()


def one_pass_each():
    """Reconcile each due node once. Looping until none is due would follow a waiting drain, second by second."""
    for uid in Node.objects.filter(loop.queue.CLAIMABLE).values_list("pk", flat=True):
        loop.reconcile(Node, uid)


def add_pod_with_budget(kubectl):
    kubectl.create(pod_object("db", "web-1"), pdb_object("keep-db", pod="db"))
    mark_pod_running(kubectl, "db")


def delete_node(person):
    assert person.api("DELETE", NODE).status_code == 202
    reconcile_due(Node)
    return Node.objects.filter(name="web-1").first()


@pytest.mark.long
def test_each_kind_of_pod_with_each_option_on_and_off_ends_as_with_kubectl(imported, kubectl, raw):
    choices = [dict(zip(FLAGS, each, strict=True)) for each in itertools.product((False, True), repeat=3)]
    template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "c", "image": "none"}]}}
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": template}
    agent = {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "agent"}, "spec": spec}
    kubectl.create(agent, pdb_object("keep", guarded="yes"))
    exhausted = {"observedGeneration": 1, "disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 1}
    kubectl("patch", "pdb", "keep", "--subresource=status", "-p", json.dumps({"status": exhausted}))

    def add(side, number, kind):
        name, (phase, shape), pods = f"{side}-{number}-{kind}", KINDS[kind], "api/v1/namespaces/default/pods"
        raw.post("api/v1/nodes", json=node_object(name)).raise_for_status()
        raw.post(pods, json=pod_object(f"{name}-plain", name)).raise_for_status()
        pod = raw.post(pods, json=pod_object(name, name, **shape)).raise_for_status().json()
        pod["status"] |= {"phase": phase, "conditions": [{"type": "Ready", "status": str(phase == "Running")}]}
        raw.put(f"{pods}/{name}/status", json=pod).raise_for_status()

    def drain_with_kubectl(number):
        flags = [f"--{FLAGS[key]}={value}" for key, value in choices[number].items()]
        free = (f"theirs-{number}-{kind}" for kind in KINDS if kind != "budget")
        runs = ([*free, "--timeout=120s"], [f"theirs-{number}-budget", "--timeout=4s"])
        return "".join(kubectl.attempt("drain", *flags, *arguments).stdout for arguments in runs)

    cases = list(itertools.product(range(len(choices)), KINDS))
    for side, case in itertools.product(("ours", "theirs"), cases):
        add(side, *case)
    sync_nodes(kubectl)
    with ThreadPoolExecutor(len(choices)) as threads:
        reports = threads.map(drain_with_kubectl, range(len(choices)))
        for number, options in enumerate(choices):
            body = {"action": "drain", "nodes": [f"ours-{number}-{kind}" for kind in KINDS], "nodeDrainInput": options}
            assert imported.api("POST", "clusters/lab/nodes/_selection/", body).status_code == 202
        one_pass_each()
        next_pass(60)
        output = "".join(reports)

    left, nodes = pod_names(kubectl), {each["metadata"]["name"]: each for each in kubectl.get("nodes")["items"]}
    drained = {node.name: node.condition("Drained").status for node in Node.objects.all()}

    def outcome(name, succeeded):
        return succeeded, name in left, f"{name}-plain" in left, nodes[name]["spec"].get("unschedulable")

    ours = {(n, kind): outcome(f"ours-{n}-{kind}", drained[f"ours-{n}-{kind}"]) for n, kind in cases}
    theirs = {
        (n, kind): outcome(f"theirs-{n}-{kind}", f"node/theirs-{n}-{kind} drained" in output) for n, kind in cases
    }
    assert ours == theirs
    # Emptied, drained around a pod, refused whole, and held by the budget.
    assert {each[:3] for each in ours.values()} == {
        (True, False, False),
        (True, True, False),
        (False, True, True),
        (False, True, False),
    }


def test_cordon_and_uncordon_are_commands_that_are_cleared_after_use(imported, kubectl):
    cordoned = act(imported, "cordon")
    assert (cordoned["status"]["phase"], cordoned["spec"]["desiredNodeUnschedulable"]) == ("Cordoned", "")
    assert kubectl.get("node", "web-1")["spec"]["unschedulable"]
    assert imported.patch(NODE, desiredNodeUnschedulable=False).status_code == 200
    reconcile_due(Node)
    assert "unschedulable" not in kubectl.get("node", "web-1")["spec"]
    kubectl("cordon", "web-1")
    sync_nodes(kubectl)
    assert imported.get(NODE)["status"]["phase"] == "Cordoned"


def test_a_drain_sends_its_grace_period_and_waits_without_a_worker(imported, kubectl):
    kubectl.create(pod_object("slow", "web-1", terminationGracePeriodSeconds=300))
    draining = act(imported, "drain", {"gracePeriod": "7"})
    assert (draining["status"]["phase"], conditions(draining)["Drained"]["status"]) == ("Draining", "Unknown")
    assert [(pod["name"], pod["state"]) for pod in draining["status"]["drain"]["pods"]] == [("slow", "Stopping")]
    assert kubectl.get("pod", "slow")["metadata"]["deletionGracePeriodSeconds"] == 7
    node = Node.objects.get()
    assert (node.lease, bool(node.due_at), node.node_drain_input) == (None, True, None)

    kubectl("delete", "pod", "slow", "--force")
    kubectl.create(pod_object("slow", "elsewhere"))  # as a StatefulSet would
    next_pass()
    assert (imported.get(NODE)["status"]["phase"], pod_names(kubectl)) == ("Drained", {"slow"})
    kubectl("uncordon", "web-1")
    sync_nodes(kubectl)
    assert "Drained" not in conditions(imported.get(NODE))


def test_a_timeout_is_final_and_does_not_halt_the_node(imported, kubectl):
    add_pod_with_budget(kubectl)
    act(imported, "drain", {"timeout": 30})
    next_pass(30)
    kubectl("delete", "pdb", "keep-db")
    next_pass()
    node = Node.objects.get()
    drained = node.condition("Drained")
    assert (drained.status, drained.reason, node.phase, node.outcome.status) == (False, "Timeout", "Cordoned", True)
    assert "30 s, because of default/db. PodDisruptionBudget keep-db" in drained.message
    assert pod_names(kubectl) == {"db"}
    assert act(imported, "drain")["status"]["phase"] == "Drained"
    assert "Drained" not in conditions(act(imported, "uncordon"))


@pytest.mark.parametrize("way", ["stopdrain", "stopdrain with the cluster unreachable", "kubectl uncordon"])
def test_a_stopped_drain_evicts_no_more(imported, kubectl, api_server, way):
    add_pod_with_budget(kubectl)
    act(imported, "drain")
    if way == "kubectl uncordon":
        kubectl("uncordon", "web-1")
    else:
        connect(api_server, **({} if way == "stopdrain" else {"server": f"https://127.0.0.1:{free_port()}"}))
        assert act(imported, "stopdrain")["status"]["phase"] == "Cordoned"
        connect(api_server)
    kubectl("delete", "pdb", "keep-db")
    next_pass()
    assert "Drained" not in conditions(imported.get(NODE))
    assert pod_names(kubectl) == {"db"}
    assert kubectl.get("node", "web-1")["spec"].get("unschedulable", False) == (way != "kubectl uncordon")


def test_a_credential_without_the_right_is_named(imported, api_server):
    connect(api_server, token=POWERLESS_TOKEN)
    act(imported, "drain")
    next_pass(60)
    assert "lacks a right" in Node.objects.get().condition("Drained").message
    assert "cannot be cordoned. The credential lacks" in conditions(act(imported, "cordon"))["Reconciled"]["message"]


def test_only_owned_keys_are_set_restored_and_removed(imported, kubectl):
    def live():
        node = kubectl.get("node", "web-1")
        found = metadata.of(*map(node["metadata"].get, ("labels", "annotations")), node["spec"].get("taints"))
        del found["taints"]["node.kubernetes.io/not-ready:NoSchedule"]  # the API server gives it to a new node
        return list(found.values())

    taint = {"key": "gpu", "value": "a100", "effect": "NoSchedule"}
    imported.patch(NODE, desiredNodeLabels={"a": "1"}, desiredNodeAnnotations={"b": "é"}, desiredNodeTaints=[taint])
    sync_nodes(kubectl)
    kubectl("label", "node", "web-1", "theirs=1", "a=2", "--overwrite")
    kubectl("annotate", "node", "web-1", "theirs=2", "b-")
    kubectl("taint", "node", "web-1", "gpu=3:NoExecute", "gpu:NoSchedule-")
    sync_nodes(kubectl)
    theirs = [{"theirs": "1"}, {"theirs": "2"}, {"gpu:NoExecute": "3"}]
    assert live() == [theirs[0] | {"a": "1"}, theirs[1] | {"b": "é"}, theirs[2] | {"gpu:NoSchedule": "a100"}]

    imported.patch(NODE, desiredNodeLabels=None, desiredNodeAnnotations=None, desiredNodeTaints=[])
    sync_nodes(kubectl)
    assert live() == theirs
    kubectl("label", "node", "web-1", "a=no-longer-ours")
    sync_nodes(kubectl)
    assert live()[0]["a"] == "no-longer-ours"


def test_a_taint_added_between_the_read_and_the_write_is_kept(imported, kubectl, monkeypatch):
    plan = metadata.patch

    def overtaken(*arguments):
        kubectl("taint", "node", "web-1", "theirs:NoSchedule", "--overwrite")
        monkeypatch.undo()
        return plan(*arguments)

    monkeypatch.setattr(metadata, "patch", overtaken)
    imported.patch(NODE, desiredNodeTaints=[{"key": "ours", "effect": "NoSchedule"}])
    reconcile_due(Node)
    assert {"ours", "theirs"} <= {each["key"] for each in kubectl.get("node", "web-1")["spec"]["taints"]}


def test_a_deletion_evicts_bare_and_emptydir_pods(pooled, kubectl):
    kubectl.create(pod_object("bare", "web-1", owner=None, **EMPTY_DIR))
    assert delete_node(pooled) is None
    assert (pod_names(kubectl), kubectl.get("nodes")["items"]) == (set(), [])


def test_a_nodes_own_options_unblock_a_deletion_that_its_pools_options_refuse(pooled, kubectl):
    kubectl.create(pod_object("bare", "web-1", owner=None))
    NodePool.objects.update(node_drain_input={"force": False})
    node = delete_node(pooled)
    assert node.is_stuck
    assert "default/bare. It has no controller" in node.outcome.message
    assert pooled.patch(NODE, nodeDrainInput={"force": True}).status_code == 200
    reconcile_due(Node)
    assert not Node.objects.filter(name="web-1")


def test_a_pdb_blocks_a_nodes_deletion_even_in_an_outage_but_not_its_clusters_deletion(pooled, kubectl, api_server):
    add_pod_with_budget(kubectl)
    assert not delete_node(pooled).is_stuck
    connect(api_server, server=f"https://127.0.0.1:{free_port()}")
    next_pass(60)
    node = Node.objects.get(name="web-1")
    assert node.is_stuck
    assert "default/db. PodDisruptionBudget keep-db" in node.outcome.message
    Cluster.objects.update(deleted_at=timezone.now())
    next_pass()
    assert (list(Node.objects.filter(name="web-1")), pod_names(kubectl)) == ([], {"db"})


def test_an_unready_node_waits_only_for_pdbs_and_a_powered_off_one_for_nothing(pooled, kubectl):
    add_pod_with_budget(kubectl)
    kubectl.create(pod_object("slow", "web-1", terminationGracePeriodSeconds=300))
    lost = {"status": node_object("web-1", ready="Unknown")["status"]}
    kubectl("patch", "node", "web-1", "--subresource=status", "-p", json.dumps(lost))
    node = delete_node(pooled)
    assert [pod.name for pod in node.drain_progress.remaining] == ["db"]
    status.write(node, Condition("Ready", None), power="off")
    next_pass()
    assert not Node.objects.filter(name="web-1")
