"""Which nodes may join and leave etcd and the control plane. No host is contacted."""

from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from hypothesis import given
from hypothesis import strategies as st

from clusters.models import Cluster
from clusters.pki import certificates as pki
from console.core.resource import status
from console.core.values.conditions import Condition
from nodes.models import EtcdCluster, Node, NodePool
from nodes.values.etcd.members import Member, Members, MemberState
from nodes.values.etcd.policy import ControlNode, next_change
from tests.support.world import errors, reconcile_due

POOL, NODES = "clusters/lab/nodepools/control/", "clusters/lab/nodes/"
NODE_STATES = st.tuples(st.booleans(), st.booleans())


def play(nodes, down, planned):
    """Apply changes until none is left or one stalls. Yields each, with etcd's members after it."""
    nodes = {node.name: node for node in nodes}
    members = [Member(name, name, name, is_healthy=name not in down) for name, node in nodes.items() if node.standing]
    while change := next_change(
        list(nodes.values()), Members(tuple(members)), dict.fromkeys(("etcd", "control_plane"), planned)
    ):
        if change.verb == "join":
            members.append(Member(change.node.name, change.node.name, change.node.name, is_healthy=True))
        elif change.verb in ("leave", "evict"):
            members.remove(change.member)
        yield change, Members(tuple(members))
        if change.verb in ("blocked", "wait"):
            return
        after = {"join": MemberState.SERVING, "retire": MemberState.RETIRING, "leave": MemberState.LEFT}[change.verb]
        nodes[change.node.name] = replace(change.node, standing=after)


def control_node(name, standing=MemberState.SERVING, **facts):
    return ControlNode(name, name, True, True, standing, **facts)


def changes_for(*arguments):
    return [f"{change.verb} {change.node or ''}".strip() for change, _ in play(*arguments)]


def test_a_working_member_leaves_after_its_successor_has_joined_and_a_dead_one_before():
    others = [control_node("b"), control_node("c"), control_node("d", MemberState.WAITING)]
    assert changes_for([control_node("a", is_leaving=True), *others], "", 3) == ["join d", "retire a", "leave a"]
    assert changes_for([control_node("a", is_leaving=True), *others[:2]], "", 3) == ["wait"]
    assert changes_for([control_node("a", is_leaving=True, is_up=False), *others], "a", 3) == [
        "retire a",
        "leave a",
        "join d",
    ]
    assert changes_for([control_node("a", is_up=False), *others], "a", 4) == ["blocked"]


@given(st.lists(NODE_STATES, min_size=1, max_size=6), st.integers(0, 3))
def test_no_order_of_failures_and_deletions_costs_the_quorum(old, newcomers):
    nodes = [control_node(f"old{n}", is_up=is_up, is_leaving=leaves) for n, (is_up, leaves) in enumerate(old)]
    nodes += [control_node(f"new{n}", MemberState.WAITING) for n in range(newcomers)]
    down, planned = {each.name for each in nodes if not each.is_up}, sum(not each.is_leaving for each in nodes)
    steps = list(play(nodes, down, max(planned, 1)))
    if len(down) * 2 >= len(old):
        assert [change.verb for change, _ in steps] in ([], ["blocked"])
        return
    assert all(members.has_quorum for _, members in steps)
    if planned and steps and all(each.is_leaving for each in nodes if not each.is_up):
        assert {member.name for member in steps[-1][1].all} == {each.name for each in nodes if not each.is_leaving}


@pytest.mark.parametrize(
    ("size", "down", "may"), [(1, 0, True), (2, 0, True), (3, 0, True), (3, 1, False), (5, 1, True)]
)
def test_a_member_may_restart_unless_that_costs_the_quorum(size, down, may):
    members = Members(tuple(Member(str(n), str(n), str(n), is_healthy=n >= down) for n in range(size)))
    assert members.may_restart(members.all[-1]) is may
    assert members.may_restart(members.all[0])


@pytest.fixture
def three(world):
    world.local_cluster(workers=0)
    world.root.patch(POOL, quantity=3)
    reconcile_due(NodePool)
    status.write(Cluster.objects.get(), build_started=True)
    for node in Node.objects.all():
        facts = {"standing": MemberState.SERVING, "applied": {"kube-apiserver": ""}, "internal_address": node.name}
        status.write(node, Condition("Ready", True), Condition("Saved", True), power="on", **facts)
    found = [asdict(Member(name, name, name, is_healthy=True)) for name in Node.objects.values_list("name", flat=True)]
    EtcdCluster.objects.update(members=found)
    return world


@pytest.mark.slow
def test_the_initial_members_cannot_be_removed_until_the_cluster_is_built(three):
    assert "until the cluster is built" in errors(three.root.patch(POOL, quantity=1))["spec.quantity"]
    assert three.root.api("DELETE", f"{NODES}control-2/").status_code == 409
    assert three.root.patch(POOL, quantity=5).status_code == 200


@pytest.mark.slow
def test_a_built_cluster_keeps_one_node_of_each_role(three):
    status.write(Cluster.objects.get(), Condition("Provisioned", True))
    assert "no etcd node" in errors(three.root.patch(POOL, quantity=0))["spec.quantity"]
    assert "no etcd node" in three.root.api("DELETE", POOL).text
    assert "spec.etcd" in errors(three.root.patch("clusters/lab/nodepools/web/", etcd=True))
    assert three.root.patch(POOL, quantity=1).status_code == 200


@pytest.mark.slow
def test_with_one_of_three_members_down_a_healthy_one_cannot_be_removed(three):
    status.write(Cluster.objects.get(), Condition("Provisioned", True))
    status.write(Node.objects.get(name="control-1"), power="off")
    for answer in (
        three.root.api("DELETE", f"{NODES}control-2/"),
        three.root.api("POST", f"{POOL}shrink/", {"nodes": ["control-2"]}),
    ):
        assert (answer.status_code, "lose its quorum, since control-1 is down" in answer.text) == (409, True)
    assert three.root.patch(POOL, quantity=2).status_code == 200
    reconcile_due(NodePool)
    assert Node.objects.get(deleted_at__isnull=False).name == "control-1"


@pytest.mark.slow
def test_the_api_shows_each_members_status(three):
    states = {"a": {"is_leader": True}, "b": {"is_learner": True}, "c": {"is_healthy": True}, "d": {}}
    EtcdCluster.objects.update(members=[asdict(Member(name, name, name, **states[name])) for name in states])
    statuses = three.root.get("etcdclusters/lab/")["status"]["statuses"]
    assert statuses == {"a": "Leader", "b": "Learner", "c": "Follower", "d": "Down"}


def rsa_authority(is_authority=True):
    key, name, now = rsa.generate_private_key(65537, 2048), x509.Name.from_rfc4514_string("CN=ours"), datetime.now(UTC)
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=900)
    )
    signed = builder.add_extension(x509.BasicConstraints(is_authority, None), True).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return {"cacertificate": signed.public_bytes(pem).decode(), "cakey": secret.decode()}


@pytest.mark.slow
def test_an_authority_can_be_supplied_ahead_of_the_build(world):
    good, leaf = rsa_authority(), rsa_authority(is_authority=False)
    for spec, field, words in (
        (leaf, "spec.cacertificate", "CA:TRUE"),
        ({**good, "cakey": leaf["cakey"]}, "spec.cakey", "not that of the certificate"),
        ({"cacertificate": good["cacertificate"]}, "spec.cakey", "RSA or ECDSA"),
        ({**good, "cacertificate": "x"}, "spec.cacertificate", "not in PEM"),
    ):
        assert words in errors(world.admin.try_create("etcdclusters/", "c", **spec))[field]
    as_saved_on_windows = {key: f"\ufeff{text}".replace("\n", "\r\n") for key, text in good.items()}
    made = world.admin.create("etcdclusters/", "c", **as_saved_on_windows)
    assert (made["spec"]["cacertificate"], "cakey" in made["spec"]) == (good["cacertificate"], False)
    world.admin.create("clusters/", "c", rkeConfig={})
    issued = pki.issue(Cluster.objects.get().etcd.authority, pki.Request("member"))
    certificates = x509.load_pem_x509_certificates((issued.certificate + good["cacertificate"]).encode())
    certificates[0].verify_directly_issued_by(certificates[1])

    Cluster.objects.update(build_started=True)
    assert world.admin.api("PUT", "etcdclusters/c/", world.admin.get("etcdclusters/c/")).status_code == 200
    assert "cannot be changed" in world.admin.patch("etcdclusters/c/", **rsa_authority()).text
    assert world.admin.api("DELETE", "etcdclusters/c/").status_code == 409
