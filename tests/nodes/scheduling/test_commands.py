"""The rules of commands and of a drain's progress. No cluster is called."""

from datetime import UTC, datetime, timedelta

import pytest
from django.urls import reverse
from lightkube.resources import core_v1

from clusters.models import Cluster
from console.core.models import Event
from nodes.models import Node
from nodes.status.mirror import NodeMirror
from nodes.values.drain.options import BY_HAND, ON_LEAVING
from nodes.values.drain.plan import Pod, State
from nodes.values.drain.progress import Progress
from tests.support.forms import inputs, submit
from tests.support.objects import node_object
from tests.support.world import errors, kubeconfig_text

NODES = "clusters/far/nodes/"
START = datetime(2026, 1, 1, tzinfo=UTC)


def after(seconds):
    return START + timedelta(seconds=seconds)


def planned(*pods, options=BY_HAND, leaving=False):
    progress = Progress.model_validate({"options": options, "startedAt": START, "leaving": leaving})
    progress.plan(pods, set())
    return Progress.model_validate(progress.stored())


def test_one_refusal_spares_every_pod_and_each_objection_is_named():
    progress = planned(Pod("1", "a", "fine"), Pod("2", "a", "both", has_controller=False, has_empty_dir=True))
    verdict = progress.verdict(START)
    assert (progress.to_evict(START), verdict.status, verdict.reason) == ([], False, "Refused")
    assert all(word in verdict.message for word in ("a/both", "deleteLocalData", "force"))


def test_a_timeout_names_held_pods_first_and_stays_short():
    progress = planned(*(Pod(str(number), "a", f"p{number:03}") for number in range(200)))
    progress.pods[-1].become(State.HELD, "The disruption budget b needs 1.")
    assert progress.verdict(after(59)).status is None
    first, *others = progress.verdict(after(60)).message.splitlines()
    assert first == "Not drained within 60 s, because of a/p199 and 199 more. The disruption budget b needs 1."
    assert len(others) == 9


@pytest.mark.parametrize(("seconds", "is_done"), [(61, False), (329, False), (331, True)])
def test_a_leaving_node_waits_out_a_grace_period_but_not_a_finalizer(seconds, is_done):
    pod = Pod("1", "a", "stuck", due=after(300))
    progress = planned(pod, options=ON_LEAVING, leaving=True)
    progress.pods[0].become(State.STOPPING)
    progress.write_off([pod], after(seconds), is_ready=True, has_power=True)
    assert progress.verdict(after(seconds)).status is is_done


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


def test_a_command_counts_before_a_worker_has_taken_it(world, nodes):
    words = ["cordon", "cordon", "uncordon", "drain", "drain", "stopdrain", "stopdrain"]
    codes = [world.admin.api("POST", f"{NODES}a/{word}/").status_code for word in words]
    assert (codes, pending()) == ([202, 409, 202, 202, 409, 202, 409], {"a": "stopDrain"})


def test_the_options_of_a_drain_are_checked_and_go_over_the_nodes_own(world, nodes):
    bad = {"timeout": 10801, "gracePeriod": "soon", "forse": True}
    problems = errors(world.admin.api("POST", f"{NODES}a/drain/", bad))
    assert problems.keys() == bad.keys()
    assert problems["forse"] == "Unknown field. Did you mean 'force'?"
    assert errors(world.admin.patch(f"{NODES}a/", nodeDrainInput={"timeout": 0})).keys() == {
        "spec.nodeDrainInput.timeout"
    }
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
