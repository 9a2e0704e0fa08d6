"""Values that existing clusters have stored or installed. Changing one restarts units or voids approvals."""

from ipaddress import IPv4Address

import pytest

from clusters.edge.mesh.links import Link, TunnelEndpoint
from nodes.engine.ipsec import components, plan
from nodes.engine.upgrade import record
from nodes.templates import checks
from nodes.values import template_digest


@pytest.mark.parametrize(
    ("module", "salt"),
    [(record, "nodes.engine.rollout.record"), (checks, "nodes.checks"), (template_digest, "nodes.snapshots")],
)
def test_a_digest_salt_never_changes(module, salt):
    assert salt == module.DIGEST_SALT


def endpoint(name, number, port=500):
    return TunnelEndpoint(
        name=name,
        id=f"CN={name}",
        type="Connector",
        public_addresses=(f"192.0.2.{number}", f"{name}.example"),
        subnets=(f"10.{number}.0.0/24", f"10.{number}.1.0/24"),
        node_subnets=(),
        port=port,
    )


def test_the_text_of_the_ipsec_units_never_changes():
    gateway = plan.Member("gateway", "a", True, True, IPv4Address("10.1.0.0"))
    worker = plan.Member("worker", "a", False, True, IPv4Address("10.1.1.0"))
    links = [Link(endpoint("a", 1), endpoint("b", 2)), Link(endpoint("a", 1), endpoint("c", 3, port=4501))]
    trust = components.Trust("authority", "revocation list", {"b": 1})
    digests = {
        (uid, unit): component.digest[:8]
        for uid, duty in plan.assign_gateways([gateway, worker], links, []).items()
        for unit, component in components.for_assignment(duty, trust, "certificate").items()
    }
    assert digests == {
        ("gateway", "moorage-routes"): "f6d5d4b9",
        ("gateway", "moorage-ipsec"): "15ddcb34",
        ("gateway", "moorage-tunnels"): "16b9d727",
        ("worker", "moorage-routes"): "b73cd27d",
    }
