"""Which labels, annotations and taints a node is to have. No cluster is called."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightkube.resources import core_v1

from clusters.models import Cluster
from console.core.values.nested import merge_patch
from nodes.models import Node, NodePool
from nodes.status.mirror import NodeMirror
from nodes.values.scheduling import metadata, taints
from tests.support.forms import submit
from tests.support.objects import node_object
from tests.support.world import errors, new_key, reconcile_due

POOL, NODE = "clusters/lab/nodepools/web/", "clusters/lab/nodes/web-1/"
GPU = {"key": "gpu", "value": "", "effect": "NoSchedule"}
VALUES = st.dictionaries(st.sampled_from(["a:NoSchedule", "a:NoExecute", "b:NoSchedule"]), st.sampled_from(["", "1"]))
METADATA = st.fixed_dictionaries(dict.fromkeys(metadata.PARTS, VALUES))


@given(live=METADATA, before=METADATA, wanted=METADATA)
def test_a_patch_sets_what_is_wanted_removes_what_was_and_leaves_the_rest(live, before, wanted):
    meta = {"labels": live["labels"], "annotations": live["annotations"], "resourceVersion": "1"}
    node = {"metadata": meta, "spec": {"taints": taints.as_list(live["taints"])}}
    node = merge_patch(node, metadata.patch(node, wanted, metadata.owned_keys(before)))
    after = metadata.of(node["metadata"]["labels"], node["metadata"]["annotations"], node["spec"]["taints"])
    for part in metadata.PARTS:
        assert after[part] == {key: live[part][key] for key in live[part].keys() - before[part].keys()} | wanted[part]
    assert metadata.patch(node, wanted, metadata.owned_keys(wanted)) == {}


@pytest.fixture
def root(world):
    world.local_cluster(workers=1)
    reconcile_due(NodePool)
    return world.root


def web():
    return Node.objects.get(name="web-1")


def observe(*, deleted=False, **labels):
    """Whether the watcher woke the node."""
    Node.objects.update(pod_cidr="10.42.0.0/24", due_at=None)
    mirror, seen = NodeMirror(Cluster.objects.get().uid), node_object("web-1")
    seen["metadata"]["labels"] = labels
    mirror.observe(core_v1.Node.from_dict(seen), deleted=deleted)
    mirror.flush()()
    return bool(web().due_at)


@pytest.mark.slow
def test_a_node_overrides_its_pool_which_overrides_its_template(root):
    from_template = {"a": "template", "b": "template", "c": "template", "kubernetes.io/os": "plan9"}
    root.api("PATCH", "nodetemplates/hosts/", {"metadata": {"labels": from_template}})
    root.patch(POOL, nodeLabels={"b": "pool", "c": "pool"}, nodeTaints=[GPU, {**GPU, "effect": "NoExecute"}])
    root.patch(NODE, desiredNodeLabels={"c": "node"}, desiredNodeTaints=[{**GPU, "value": "node"}])
    assert web().desired_metadata["labels"] == {"a": "template", "b": "pool", "c": "node"}
    assert web().desired_metadata["taints"] == {"gpu:NoSchedule": "node", "gpu:NoExecute": ""}


@pytest.mark.slow
def test_desired_labels_override_those_of_an_own_host(root):
    def add(label):
        host = {"address": "host.invalid", "user": "root", "sshKey": new_key(), "label": label}
        return root.try_create("clusters/lab/nodes/", "own", customConfig=host, desiredNodeLabels={"b": "node"})

    assert errors(add({"kubernetes.io/hostname": "other"})).keys() == {"spec.customConfig.label"}
    add({"a": "host", "b": "host"})
    assert Node.objects.get(name="own").desired_metadata["labels"] == {"a": "host", "b": "node"}


REFUSED = [
    ("Labels", {"node-role.kubernetes.io/worker": "false"}, "is set by Kubernetes"),
    ("Labels", {"a": "two words"}, "is not valid"),
    ("Annotations", {"node.alpha.kubernetes.io/ttl": "9"}, "is set by Kubernetes"),
    ("Taints", [{**GPU, "key": "node.kubernetes.io/disk-pressure"}], "is set by Kubernetes"),
    ("Taints", [GPU, {**GPU, "value": "again"}], "appears twice"),
    ("Taints", [{**GPU, "effect": "Never"}], "Choose one of NoSchedule"),
    ("Taints", [{**GPU, "key": "a:b"}], "not a valid key"),
    ("Taints", [{"key": "gpu"}], "required"),
    ("Taints", [GPU] * 201, "At most 200"),
]


@pytest.mark.slow
def test_pools_and_nodes_refuse_the_same_invalid_metadata(root):
    for field, value, words in REFUSED:
        for route, name in ((POOL, f"node{field}"), (NODE, f"desiredNode{field}")):
            [(path, message)] = errors(root.patch(route, **{name: value})).items()
            assert path.startswith(f"spec.{name}")
            assert words in message


@pytest.mark.slow
def test_copied_and_loosely_written_metadata_is_normalized(root):
    observe(**{"kubernetes.io/hostname": "web-1"})
    spec = root.patch(
        NODE,
        desiredNodeLabels={**root.get(NODE)["spec"]["currentNodeLabels"], "rack": 7},
        desiredNodeTaints=[{"Key": " gpu ", "value": None, "effect": "noschedule", "timeAdded": "2026-01-01"}],
    ).json()["spec"]
    assert (spec["desiredNodeLabels"], spec["desiredNodeTaints"]) == ({"rack": "7"}, [GPU])


@pytest.mark.slow
def test_the_forms_store_only_what_is_stated(root):
    for route, name in ((POOL, "node_taints"), (NODE, "desired_taints")):
        rows = {f"{name}-key": ["gpu", ""], f"{name}-value": ["", ""], f"{name}-effect": ["NoSchedule"] * 2}
        assert submit(root, f"/{route}edit/", **rows, drain_force="False", drain_grace_period="0").status_code == 302
        saved = root.get(route)
        assert saved["spec"]["nodeDrainInput"] == {"force": False, "gracePeriod": 0}
        assert submit(root, f"/{route}edit/").status_code == 302
        assert root.get(route) == saved
        assert "Give each taint a key" in submit(root, f"/{route}edit/", **{**rows, f"{name}-value": ["", "1"]}).text
    assert web().desired_taints == web().pool.node_taints == [GPU]


@pytest.mark.slow
def test_a_kubelet_registers_with_its_taints_and_they_stay_removable(root):
    root.patch(POOL, quantity=0)
    reconcile_due(NodePool)
    Node.objects.filter(name="web-1").delete()
    root.patch(POOL, quantity=1, nodeTaints=[GPU])
    reconcile_due(NodePool)
    root.patch(POOL, nodeTaints=[])
    assert (web().first_taints, web().owned_keys) == ([GPU], {"taints": ["gpu:NoSchedule"]})
    assert observe()
    Node.objects.update(owned_keys={})  # as once the taint has been removed
    observe(deleted=True)
    assert web().owned_keys == {"taints": ["gpu:NoSchedule"]}


@pytest.mark.slow
def test_a_node_is_woken_only_when_it_has_something_to_change(root):
    assert not observe(theirs="1")
    root.patch(POOL, displayName="Web")
    assert not web().due_at
    root.patch(POOL, nodeLabels={"a": "1"})
    assert web().due_at
    Node.objects.update(owned_keys={"labels": ["a"]})
    assert [observe(a="1"), observe(a="2"), observe(a="2"), observe(a="1")] == [False, True, False, False]
    root.api("PATCH", "nodetemplates/hosts/", {"metadata": {"labels": {"b": "1"}}})
    assert web().due_at
