"""Requesting a cordon or a drain. No cluster is called."""

import pytest
from django.urls import reverse
from lightkube.resources import core_v1

from clusters.models import Cluster
from console.core.models import Event
from nodes.models import Node
from nodes.status.mirror import NodeMirror
from tests.support.forms import inputs, submit
from tests.support.objects import node_object
from tests.support.world import errors, kubeconfig_text

NODES = "clusters/far/nodes/"


@pytest.fixture
def nodes(world):
    """Of an imported cluster: a and b take pods, c is cordoned, and `master` is no worker."""
    world.admin.create("clusters/", "far", importedConfig={"kubeconfig": kubeconfig_text()})
    mirror, reserved = NodeMirror(Cluster.objects.get().uid), {"key": "node-role.kubernetes.io/master"}
    master = node_object("master", taints=[{**reserved, "effect": "NoSchedule"}])
    for each in (node_object("a"), node_object("b"), node_object("c", unschedulable=True), master):
        mirror.observe(core_v1.Node.from_dict(each), deleted=False)
    mirror.flush()()
    return {node.name: node for node in Node.objects.all()}


def pending():
    return dict(Node.objects.exclude(command="").values_list("name", "command"))


@pytest.mark.slow
def test_a_pointless_command_is_refused_by_action_and_by_spec(world, nodes):
    for name, word, command, refusal in [
        ("c", "cordon", True, "c is cordoned already."),
        ("a", "uncordon", "FALSE", "a is not cordoned."),
        ("a", "stopdrain", "stopdrain", "a is not being drained."),
        ("master", "drain", " drain ", "master is not a worker, and only workers are cordoned and drained."),
    ]:
        answer = world.admin.api("POST", f"{NODES}{name}/{word}/")
        assert (answer.status_code, answer.json()["detail"]) == (409, refusal)
        patched = world.admin.patch(f"{NODES}{name}/", desiredNodeUnschedulable=command)
        assert errors(patched) == {"spec.desiredNodeUnschedulable": refusal}
    assert "Choose one of" in str(errors(world.admin.patch(f"{NODES}a/", desiredNodeUnschedulable="yes")))
    assert world.admin.patch(f"{NODES}master/", desiredNodeLabels={"a": "b"}).status_code == 200
    assert pending() == {}


@pytest.mark.slow
def test_a_pending_command_decides_which_command_may_follow(world, nodes):
    words = ["cordon", "cordon", "uncordon", "drain", "drain", "stopdrain", "stopdrain"]
    codes = [world.admin.api("POST", f"{NODES}a/{word}/").status_code for word in words]
    assert (codes, pending()) == ([202, 409, 202, 202, 409, 202, 409], {"a": "stopDrain"})


def test_invalid_drain_options_are_refused_by_name(world, nodes):
    bad = {"timeout": 10801, "gracePeriod": "soon", "forse": True}
    problems = errors(world.admin.api("POST", f"{NODES}a/drain/", bad))
    assert problems.keys() == bad.keys()
    assert problems["forse"] == "Unknown field. Did you mean 'force'?"
    assert errors(world.admin.patch(f"{NODES}a/", nodeDrainInput={"timeout": 0})).keys() == {
        "spec.nodeDrainInput.timeout"
    }


def test_the_options_of_a_drain_override_the_nodes_own(world, nodes):
    world.admin.patch(f"{NODES}a/", nodeDrainInput={"Timeout": "5", "force": True})
    answer = world.admin.api("POST", f"{NODES}a/drain/", {"FORCE": "false", "gracePeriod": 0, "timeout": None})
    assert answer.json()["spec"]["nodeDrainInput"] == {"timeout": 5, "force": True}
    assert Event.objects.get(reason="Requested", actor=world.admin.user).message == (
        "Asked to drain, force=false, ignoreDaemonSets=true, deleteLocalData=false, gracePeriod=0, timeout=5"
    )


def test_a_selection_by_api_answers_for_each_node(world, nodes):
    def select(person, **body):
        return person.api("POST", f"{NODES}_selection/", {"action": "cordon", "nodes": ["a", "c"], **body})

    assert [select(person).status_code for person in (world.member, world.stranger)] == [404, 404]
    assert errors(select(world.admin, nodes=["a", "z"])) == {"nodes": "There is no node named 'z'."}
    assert "at most 500" in errors(select(world.admin, nodes=["a"] * 501))["nodes"]
    assert errors(select(world.admin, nodeDrainInput={"force": True})).keys() == {"nodeDrainInput"}
    assert pending() == {}
    assert select(world.admin).json()["items"] == [
        {"name": "a", "accepted": True, "message": ""},
        {"name": "c", "accepted": False, "message": "c is cordoned already."},
    ]
    assert pending() == {"a": "true"}


@pytest.mark.slow
def test_a_selection_on_a_page_keeps_to_what_the_user_may_change(world, nodes):
    chosen = {"node": [nodes["a"].pk, nodes["c"].pk], "next": "//elsewhere.invalid/"}
    for outsider in (world.member, world.stranger):
        assert outsider.pages.post("/nodes/_cordon/", chosen)["Location"] == "/nodes/"
        assert outsider.pages.get("/nodes/_drain/", chosen).status_code == 302
    assert world.admin.pages.post("/nodes/_cordon/", {"node": "nonsense"}).status_code == 404
    Cluster.objects.update(superuser_only=True)
    assert "Only a superuser" in world.admin.pages.post("/nodes/_cordon/", chosen, follow=True).text
    assert 'id="selection"' not in world.admin.pages.get("/nodes/").text
    assert pending() == {}
    page = world.root.pages.post("/nodes/_cordon/", chosen, follow=True).text
    assert all(text in page for text in ("Asked to cordon a.", "c is cordoned already.", 'id="selection"'))


@pytest.mark.slow
def test_the_admin_acts_on_a_selection(world, nodes):
    def act(action, *names):
        data = {"action": action, "_selected_action": [nodes[name].pk for name in names]}
        return world.admin.pages.post(reverse("admin:nodes_node_changelist"), data)["Location"]

    act("cordon", "a")
    act("uncordon", "c")
    assert pending() == {"a": "true", "c": "false"}
    form = act("drain", "a", "b", "master")
    assert len(inputs(world.admin, form)["node"]) == 2
    assert "less than or equal to 10800" in submit(world.admin, form, timeout="99999").text
    done = submit(world.admin, form, force="on", ignoreDaemonSets=None, timeout="")
    assert done["Location"] == reverse("admin:nodes_node_changelist")
    assert Node.objects.get(name="b").command_options == {
        "force": True,
        "ignoreDaemonSets": False,
        "deleteLocalData": False,
        "gracePeriod": -1,
    }
    act("stop_drain", "a")
    assert pending() == {"a": "stopDrain", "b": "drain", "c": "false"}
