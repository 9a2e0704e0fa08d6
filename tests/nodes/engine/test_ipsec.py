"""The rules of tunnels. tests/lab/engine/test_ipsec.py runs real ones."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from ipaddress import IPv4Address

import pytest

from clusters.edge.mesh.links import Link
from clusters.edge.models import EdgeCluster
from clusters.edge.values.endpoints import TunnelEndpoint, identity_of
from console.core.resource import status
from nodes.engine.ipsec import components, plan, states
from tests.support.imported_cluster import open_item_titles


def end(name, *subnets, addresses=("192.0.2.1",), port=500):
    return TunnelEndpoint(name, identity_of(name), "Connector", addresses, subnets, ("192.0.2.1",), port)


def member(number, endpoint="a.connector", may_be_gateway=True, is_ready=True):
    return plan.Member(str(number), endpoint, may_be_gateway, is_ready, IPv4Address(f"10.42.{number}.0"))


OWN, PEER = end("a.connector", "10.42.0.0/16"), end("b.connector", "10.52.0.0/16", "10.53.0.0/16")
LINK, TRUST = Link(OWN, PEER), components.Trust("authority", "list", {})


@pytest.mark.parametrize(
    ("ready", "current", "expected"),
    [("12", "", "1"), ("12", "2", "2"), ("1", "2", "1"), ("", "2", "2"), ("2", "", "2")],
)
def test_the_gateway_moves_only_from_a_node_that_is_down_to_one_that_is_ready(ready, current, expected):
    members = [member(0, may_be_gateway=False), *(member(each, is_ready=each in ready) for each in "12")]
    duties = plan.assign_gateways(members, [LINK], list(current))
    assert {duty.gateway.uid for duty in duties.values()} == {expected}
    assert [uid for uid, duty in duties.items() if duty.is_gateway] == [expected]


def test_an_edge_node_takes_no_part_in_the_connectors_links():
    assert list(plan.assign_gateways([member(1), member(2, "a.far")], [LINK], [])) == ["1"]


def test_a_tunnel_is_cut_by_a_revocation_or_new_ranges_and_not_by_a_standby():
    name = TRUST.tunnel(OWN, PEER)
    assert TRUST.tunnel(OWN, replace(PEER, public_addresses=("192.0.2.1", "192.0.2.2"), node_subnets=())) == name
    assert replace(TRUST, revocations={"c.connector": 1}).tunnel(OWN, PEER) == name
    assert replace(TRUST, revocations={"b.connector": 1}).tunnel(OWN, PEER) != name
    assert TRUST.tunnel(OWN, replace(PEER, subnets=("10.52.0.0/16",))) != name


def test_a_peer_on_another_port_gets_a_connection_for_each_address():
    peer = replace(PEER, public_addresses=("192.0.2.1", "b.example"), port=30500)
    [duty] = plan.assign_gateways([member(1)], [Link(OWN, peer)], []).values()
    text = components.for_assignment(duty, TRUST, "")[components.KEEPER].files[f"{components.SWANCTL}/swanctl.conf"]
    for line in ("local_port = 4500", "remote_port = 30500", "remote_ts = 10.52.0.0/15"):
        assert text.count(line) == 2
    assert "remote_addrs = b.example," in text


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ("failed\n", "not running"),
        ("active\n  t2: #1, reqid 1, INSTALLED, TUNNEL-in-UDP\nt2-a.log:was revoked\n", "No answer from 192.0.2.1"),
        ("active\nt1-a.log:[IKE] received AUTHENTICATION_FAILED notify error\n", "does not know this endpoint"),
    ],
)
def test_a_fault_is_diagnosed_from_the_tunnels_own_log_lines(answer, words):
    assert words in states.why_down(answer, "t1", LINK)


def test_a_tunnel_is_down_only_after_it_has_had_time_to_connect():
    start, last, seen = datetime(2030, 1, 1, tzinfo=UTC), {}, []
    for seconds, cause in ((0, "Silent."), (39, "Silent."), (41, "Silent."), (42, "Refused."), (50, ""), (60, "Gone.")):
        last = states.status_entry(LINK, cause, last, start + timedelta(seconds=seconds))
        seen.append((last["state"], last["message"], last["since"][-3:-1]))
    assert seen == [
        *[("Connecting", "", "00")] * 2,
        *(("Down", "Silent.", "41"), ("Down", "Refused.", "41"), ("Up", "", "50"), ("Connecting", "", "00")),
    ]


def test_a_tunnel_that_is_down_needs_attention_until_it_is_up(world):
    world.admin.create("edgeclusters/", "a")
    tunnel = {"own": "a.connector", "peer": "b.connector", "state": "Down", "message": "No answer.", "since": ""}
    status.write(EdgeCluster.objects.get(), tunnels=[tunnel])
    assert open_item_titles() == ["Edge cluster a has a tunnel down"]
    status.write(EdgeCluster.objects.get(), tunnels=[tunnel | {"state": "Up"}])
    assert open_item_titles() == []
