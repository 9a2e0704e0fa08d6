"""How the autoscaler summarizes pods, and fits them onto new nodes."""

import pytest
from lightkube.resources import core_v1

from clusters.kube import quantities
from nodes.pools.binpacking import NodeShape, fits, nodes_needed
from nodes.pools.pod_summary import PodSummary

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
GPU_TAINT = {"key": "gpu", "value": "yes", "effect": "NoSchedule"}
SHAPE = NodeShape({"disk": "ssd", "cores": "4"}, [], quantities.parse({"cpu": 4, "memory": "8Gi", "pods": 10}))
BY_HOST = [{"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "web"}}}]


def api_pod(requests=None, metadata=None, message="0/2 nodes are available", ports=(), **spec):
    container = {"name": "c", "resources": {"requests": requests or {}}, "ports": list(ports)}
    unscheduled = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    metadata = {"namespace": "default", "labels": {"app": "web"}, **(metadata or {})}
    return core_v1.Pod.from_dict(
        {"metadata": metadata, "spec": {"containers": [container], **spec}, "status": {"conditions": [unscheduled]}}
    )


def summary_of(*pods):
    summary = PodSummary()
    for listed in pods:
        summary.add(listed)
    return summary


def pod(*arguments, **options):
    return summary_of(api_pod(*arguments, **options)).pending[0]


def with_node_affinity(key, operator, *values):
    term = {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}
    return pod(affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}})


@pytest.mark.parametrize(
    ("pending", "expected"),
    [
        (pod({"cpu": "4"}), True),
        (pod({"cpu": "4001m"}), False),
        (pod({"example.org/gpu": "1"}), False),
        (pod(nodeSelector={"disk": "ssd"}), True),
        (pod(nodeSelector={"disk": "hdd"}), False),
        (with_node_affinity("disk", "In", "ssd", "nvme"), True),
        (with_node_affinity("disk", "NotIn", "ssd"), False),
        (with_node_affinity("zone", "DoesNotExist"), True),
        (with_node_affinity("cores", "Gt", "3"), True),
        (with_node_affinity("disk", "Lt", "3"), False),
        (pod(affinity={"podAffinity": {REQUIRED: BY_HOST}}), False),
    ],
)
def test_a_pod_fits_a_node_by_requests_selector_and_affinity(pending, expected):
    assert fits(pending, SHAPE) is expected


@pytest.mark.parametrize(
    ("toleration", "expected"),
    [
        ({"key": "gpu", "value": "yes"}, True),
        ({"key": "gpu"}, False),
        ({"operator": "Exists"}, True),
        ({"key": "gpu", "operator": "Exists", "effect": "NoExecute"}, False),
    ],
)
def test_taints_must_be_tolerated(toleration, expected):
    assert fits(pod(tolerations=[toleration]), NodeShape({}, [GPU_TAINT], None)) is expected


@pytest.mark.parametrize(
    ("pending", "expected"),
    [
        ([pod({"cpu": cpu}) for cpu in "1313"], 2),
        ([pod()] * 11, 2),
        ([pod(affinity={"podAntiAffinity": {REQUIRED: BY_HOST}})] * 3, 3),
        ([pod(ports=[{"containerPort": 80, "hostPort": 80}])] * 2, 2),
    ],
)
def test_pending_pods_are_packed_onto_as_few_nodes_as_possible(pending, expected):
    assert nodes_needed(pending, SHAPE) == expected
    assert nodes_needed(pending, NodeShape({}, [], None)) == 1


def test_no_node_is_added_for_a_pod_that_waits_for_something_else():
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "logs", "uid": "1"}
    summary = summary_of(
        api_pod(message="pod has unbound immediate PersistentVolumeClaims"),
        api_pod(metadata={"ownerReferences": [owner]}),
    )
    assert summary.pending == []


def test_dns_keeps_a_node_only_where_it_would_otherwise_have_none():
    dns = [
        api_pod(metadata={"namespace": "kube-system", "labels": {"k8s-app": "kube-dns"}}, nodeName=name)
        for name in "ab"
    ]
    assert summary_of(*dns).occupied({"a", "b"}) == set()
    assert summary_of(*dns, api_pod(nodeName="b")).occupied({"a", "b"}) == {"b"}
    assert summary_of(*dns, api_pod(nodeName="elsewhere")).occupied({"a", "b"}) == {"a", "elsewhere"}
