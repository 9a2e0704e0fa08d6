from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightkube.resources.core_v1 import Node, Pod

from clusters.kube import quantities
from nodes.status.mirror import NodeMirror
from nodes.values.observations import ObservedPod


def container(cpu, **more):
    return {"name": "c", "resources": {"requests": {"cpu": cpu}}, **more}


SIDECAR = container("1", restartPolicy="Always")


@pytest.mark.parametrize(
    ("spec", "cpu"),
    [
        ({"containers": [container("100m"), container("0.2"), {"name": "none"}]}, "300m"),
        ({"containers": [container("1")], "initContainers": [container("3"), container("2")]}, "3"),
        ({"containers": [container("1")], "initContainers": [SIDECAR]}, "2"),
        ({"containers": [container("1")], "initContainers": [SIDECAR, container("4")]}, "5"),
        ({"containers": [container("1")], "initContainers": [container("4"), SIDECAR]}, "4"),
        ({"containers": [container("1")], "overhead": {"cpu": "250m"}}, "1250m"),
        ({"containers": [container("1")], "resources": {"requests": {"cpu": "2"}}}, "2"),
    ],
)
def test_a_pod_counts_as_the_scheduler_counts_it(spec, cpu):
    seen = ObservedPod.of(Pod.from_dict({"spec": spec}))
    assert (quantities.as_text(seen.requests), seen.limits) == ({"cpu": cpu}, {})


@given(st.sampled_from(["cpu", "memory", "pods"]), st.integers(0, 2**60))
def test_quantities_are_written_exactly(name, thousandths):
    amounts = {name: Decimal(thousandths) / 1000}
    assert quantities.parse(quantities.as_text(amounts)) == amounts


def test_a_heartbeat_alone_is_no_change():
    def node(status, heartbeat):
        condition = {"type": "Ready", "status": status, "lastHeartbeatTime": f"2030-01-01T00:00:0{heartbeat}Z"}
        return Node.from_dict(
            {"metadata": {"name": "a", "resourceVersion": str(heartbeat)}, "status": {"conditions": [condition]}}
        )

    mirror = NodeMirror(None)
    changes = [mirror.observe(each, deleted=False) for each in (node("True", 1), node("True", 2), node("False", 3))]
    assert changes == [True, False, True]
