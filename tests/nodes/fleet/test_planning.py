import pytest

from clusters.models import Cluster
from nodes.values.fleet import split_into_waves
from tests.support.forms import submit
from tests.support.world import errors, kubeconfig_text

from .helpers import UPDATE, UPGRADE, planned, post, states, step, versions

pytestmark = pytest.mark.slow


def waves(found):
    return {cluster["name"]: cluster["wave"] for cluster in found["plan"]["clusters"]}


@pytest.mark.parametrize(
    ("stages", "sizes", "expected"),
    [("aaaaaaa", [1, 2], [1, 2, 2, 2]), ("aabbbb", [1, 5], [1, 1, 4]), ("ab", [9], [1, 1]), ("", [1], [])],
)
def test_the_last_size_repeats_and_no_wave_mixes_two_stages(stages, sizes, expected):
    assert [len(wave) for wave in split_into_waves(zip(stages, stages, strict=True), sizes)] == expected


@pytest.mark.parametrize(
    ("spec", "field", "words"),
    [
        ({"kubernetesVersion": ""}, "templateName", "exactly one"),
        ({"kubernetesVersion": "1"}, "kubernetesVersion", "such as 1.36"),
        ({"patch": True}, "templateName", "exactly one"),
        ({"kubernetesVersion": "", "templateName": "smal"}, "templateName", "no cluster template"),
        ({"templateRevision": 2}, "templateRevision", "goes with a template"),
        ({"clusterSelector": ""}, "clusterSelector", "by their labels"),
        ({"clusterSelector": "env in prod"}, "clusterSelector", ""),
        ({"waveSizes": [1, 0]}, "waveSizes", "from 1 to 50"),
        ({"stageLabel": "stage=1"}, "stageLabel", "key of a label"),
        ({"soakSeconds": -1}, "soakSeconds", "0"),
    ],
)
def test_a_mistake_is_refused_by_its_field(world, spec, field, words):
    assert words in errors(world.root.try_create("fleetupdates/", "u", **{**UPGRADE, **spec}))[f"spec.{field}"]


def test_it_shows_every_clusters_plan_and_changes_none(world, clusters):
    found = planned(world)
    assert (found["phase"], waves(found)) == ("AwaitingApproval", {"a": 1, "b": 2, "c": 2})
    first = found["plan"]["clusters"][0]
    assert first["changes"] == ["Kubernetes: 1.33.4 → 1.34.3"] and "Drain and restart kubelet" in str(first["steps"])
    assert "unavailable for a moment" in first["warnings"][0]
    assert versions() == "1.33 1.33 1.33"
    assert step(world)["plan"]["digest"] == found["plan"]["digest"]
    page = world.root.pages.get(f"/{UPDATE}").text
    assert (page.count("Drain and restart kubelet"), page.count("Approve all")) == (3, 1)


def test_stages_go_in_natural_order_and_clusters_with_none_last(world, clusters):
    for name, stage in (("b", "10"), ("c", "2")):
        Cluster.objects.filter(name=name).update(labels={"env": "prod", "stage": stage})
    assert waves(planned(world, stageLabel="stage", waveSizes=[5])) == {"c": 1, "b": 2, "a": 3}


def test_it_names_the_clusters_that_it_leaves_out(world, clusters):
    world.root.create("clusters/", "far", importedConfig={"kubeconfig": kubeconfig_text()})
    world.stranger.create("clusters/", "theirs", rkeConfig={})
    Cluster.objects.update(labels={"env": "prod"})
    found = planned(world, kubernetesVersion="1.33")
    notes = {cluster["name"]: cluster["message"] for cluster in found["plan"]["clusters"]}
    assert notes == {**dict.fromkeys("abc", "It has this already."), "far": "Moorage does not build it."}
    assert "nothing to approve" in post(world, "approve").json()["detail"]


def test_a_cluster_that_refuses_the_change_holds_back_the_approval(world, clusters):
    found = planned(world, kubernetesVersion="1.32")
    assert (states(found), "downgraded" in found["message"]) == ("Refused Refused Refused", True)
    assert (post(world, "approve").status_code, versions()) == (409, "1.33 1.33 1.33")


def test_an_administrator_reaches_no_cluster_of_local_hosts(world, clusters):
    world.admin.create("fleetupdates/", "u", **UPGRADE)
    assert {cluster["message"] for cluster in step(world)["plan"]["clusters"]} == {"Only a superuser can change it."}
    world.root.patch(UPDATE, soakSeconds=1)
    assert states(step(world)) == "Pending Pending Pending"
    assert world.admin.api("POST", f"{UPDATE}approve/").status_code == 403


def test_an_approval_names_the_plan_that_was_seen(world, clusters):
    seen = planned(world)["plan"]["digest"]
    Cluster.objects.filter(name="c").update(labels={})
    step(world)
    assert "has changed since you looked" in post(world, "approve", digest=seen).json()["detail"]
    world.root.patch(UPDATE, waveSizes=[3])
    assert "no plan yet" in post(world, "approve").json()["detail"]


def test_actions_out_of_order_are_refused(world, clusters):
    planned(world)
    assert [post(world, action).status_code for action in ("pause", "resume", "approve", "approve")] == [
        409,
        409,
        202,
        409,
    ]
    assert world.root.patch(UPDATE, kubernetesVersion="1.35").status_code == 409
    assert [post(world, "pause").status_code for _ in range(2)] == [202, 409]
    assert "none to skip" in post(world, "resume", skipFailed=True).json()["detail"]


def test_two_updates_do_not_share_a_cluster(world, clusters):
    world.root.create("fleetupdates/", "other", **UPGRADE)
    planned(world)
    assert world.root.api("POST", "fleetupdates/other/approve/").status_code == 202
    assert "other has yet to finish a" in post(world, "approve").json()["detail"]


def test_the_form_makes_one(world, clusters):
    fields = {"name": "u", "kubernetes_version": "V1.34", "cluster_selector": "env=prod", "wave_sizes": "2, 1"}
    assert submit(world.root, "/fleetupdates/_new/", **fields).status_code == 302
    assert waves(step(world)) == {"a": 1, "b": 1, "c": 2}


def test_a_revisions_plan_names_the_machines_that_it_removes(world, clusters):
    pools = {"web": {"nodeTemplateName": "hosts", "quantity": 1}}
    world.root.create("clustertemplates/", "small", cluster={"rkeConfig": {}}, nodePools=pools)
    assert world.root.patch("clusters/a/", template={"name": "small"}).status_code == 200
    world.root.patch("clustertemplates/small/", nodePools={"web": {"quantity": 0}})
    planned(world, kubernetesVersion="", templateName="small")
    assert "It removes the node web-1 and its machine." in world.root.pages.get("/fleetupdates/u/").text
