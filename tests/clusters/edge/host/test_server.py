"""FabEdge's host API, through the real listener on loopback."""

import asyncio
import socket
import ssl
import threading
from datetime import timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import ExtendedKeyUsageOID
from django.db import OperationalError
from django.utils import timezone

from clusters.edge.host import limits, routes, server
from clusters.edge.host.calls import Refusal
from clusters.edge.models import Certificate, EdgeCluster
from clusters.edge.pki import credentials, signing
from clusters.pki import certificates
from console.core.models import AuditEntry, Event
from tests.clusters.edge.member import PEERS, Member, key
from tests.clusters.edge.meshes import add_edge_cluster, connector, reconciled
from tests.support.world import World


@pytest.fixture
def world(transactional_db):
    return World()


@pytest.fixture
def port(world):
    listening, loop, stopping = socket.create_server(("127.0.0.1", 0)), asyncio.new_event_loop(), asyncio.Event()
    thread = threading.Thread(target=loop.run_until_complete, args=[server.serve(listening, stopping)])
    thread.start()
    yield listening.getsockname()[1]
    loop.call_soon_threadsafe(stopping.set)
    thread.join()
    loop.close()


def token_for(person, name):
    if person.api("GET", f"edgeclusters/{name}/").status_code == 404:
        person.create("edgeclusters/", name)
    return person.api("POST", f"edgeclusters/{name}/token/").json()["token"]


def refused(reply, status, words):
    assert (reply.status, reply.content_type) == (status, "text/plain; charset=utf-8"), reply
    assert words in reply.text, reply


@pytest.mark.slow
def test_a_member_enrols_reports_and_reads_its_peers(world, port):
    members = ["edge.connector", "edge2.connector", "half.connector", "later.connector"]
    world.admin.create("communities/", "all", members=members)
    world.admin.create("communities/", "others", members=["edge2.connector", "apart.connector"])
    add_edge_cluster(world.admin, "half", 3, nodeSubnets=[])
    add_edge_cluster(world.admin, "apart", 4)
    token = token_for(world.admin, "edge")
    with socket.create_connection(("127.0.0.1", port)):  # a silent client must not block the others
        edge = Member(port, "edge").enrol(token)
    edge2 = Member(port, "edge2").enrol(token_for(world.admin, "edge2"))

    signed = signing.load_certificate(edge.sign("edge.connector", "edge.node-1").text)
    signed.verify_directly_issued_by(signing.load_certificate(edge.authority))
    assert [each.value for each in signed.subject] == ["CN", "fabedge.io", "edge.connector"]
    assert isinstance(signed.signature_hash_algorithm, hashes.SHA384) and signed.public_key() == key().public_key()
    assert (signed.not_valid_after_utc - timezone.now()).days == 3649
    extensions = {type(each.value): each.value for each in signed.extensions}
    assert set(extensions[x509.ExtendedKeyUsage]) == {ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH}
    assert list(extensions[x509.SubjectAlternativeName]) == [x509.DNSName("edge.node-1")]

    assert edge.peers().json() == {}
    first, second = connector("edge", 1), connector("edge2", 2, port=4500)
    assert (edge.report(first).status, edge2.report(second).status) == (204, 204)
    assert edge.peers().json() == {"communities": {"all": members}, "endpoints": [second]}
    assert edge2.peers().json()["endpoints"] == [connector("apart", 4), first]
    cidrs = edge.signed_in("GET", "/api/cidrs").json()
    assert cidrs == {name: [f"10.10{n}.0.0/16"] for n, name in enumerate(("edge", "edge2", "half", "apart"), 1)}
    assert world.admin.get("communities/all/")["status"]["unknownMembers"] == ["later.connector"]

    # An unchanged report writes nothing and wakes nobody.
    assert reconciled("edge").state == "Active"
    before = list(EdgeCluster.objects.values()), Event.objects.count()
    EdgeCluster.objects.filter(name="edge").update(reported_at=(ahead := timezone.now() + timedelta(hours=1)))
    assert edge.report(first).status == 204
    for row in before[0]:
        row["reported_at"] = ahead if row["name"] == "edge" else row["reported_at"]
    assert (list(EdgeCluster.objects.values()), Event.objects.count()) == before

    # Older members.
    moved = connector("edge", 1, publicAddresses=["vpn.example.org"])
    assert edge.signed_in("PUT", "/api/endpoints", [moved | {"later": 1}]).status == 204
    assert world.admin.get("edgeclusters/edge/")["spec"]["cidrs"] == first["subnets"]
    assert edge2.peers().json()["endpoints"][1] == moved
    assert edge.signed_in("PUT", "/api/cluster", {"spec": {"endPoints": [first | {"port": 500}]}}).status == 204
    assert edge2.peers().json()["endpoints"][1] == first

    long_ago = timezone.now() - timedelta(minutes=4)
    EdgeCluster.objects.update(enrolled_at=long_ago, reported_at=long_ago, due_at=long_ago)
    assert reconciled("edge").state == "Silent"
    edge.report(first)
    assert reconciled("edge").state == "Active"

    entries = AuditEntry.objects.filter(subject_name="edge", channel="edge")
    assert {(each.action, each.who, each.address) for each in entries} == {
        (action, "FabEdge member edge", "127.0.0.1") for action in ("Signed", "Reported")
    }
    assert token not in str([*AuditEntry.objects.values(), *Event.objects.values(), world.admin.get("edgeclusters/")])


@pytest.mark.slow
def test_one_clusters_credentials_cannot_act_as_anothers(world, port):
    edge2 = Member(port, "edge2").enrol(token_for(world.admin, "edge2"))
    assert edge2.report(connector("edge2", 2)).status == 204
    token, edge = token_for(world.admin, "edge"), Member(port, "edge").fetch_authority()
    for name in ("edge2.fabedge-client", "edge.connector"):
        refused(edge.present(token, name), 401, "signs only edge.fabedge-client")
    edge.enrol(token)
    refused(edge.present(token), 401, "used")

    for name, *hosts in (["edge2.fabedge-client"], ["edge2.connector"], ["edge"], ["edge.a", "edge2.connector"]):
        refused(edge.sign(name, *hosts), 401, "not a name of the cluster 'edge'")
    refused(edge.report(connector("edge2", 2), claiming="edge2"), 401, "cannot act for 'edge2'")
    refused(edge.peers(claiming="edge2"), 401, "cannot act for 'edge2'")
    refused(edge.peers(claiming="nobody"), 404, "no cluster named 'nobody'")
    refused(edge.report(connector("edge2", 9)), 400, "edge.NODE")
    refused(edge.report(connector("edge", 1, id="C=CN, O=fabedge.io, CN=edge2.connector")), 400, "subject")
    refused(edge.report(connector("edge", 2)), 400, "of 'edge' overlaps the range 10.102.0.0/16 of 'edge2'")
    assert "of 'edge2'" in reconciled("edge").status_message and reconciled("edge").state == "Degraded"
    assert reconciled("edge2").endpoints == [connector("edge2", 2)]

    # Nor as the host's, or as an authority.
    assert edge.report(connector("edge", 1, publicAddresses=["default.moorage.internal", "192.0.2.1"])).status == 204
    refused(edge.sign("edge.connector", "default.moorage.internal"), 401, "a name of the host")
    signed = edge.sign("edge.node", "192.0.2.1", extensions=[x509.BasicConstraints(ca=True, path_length=None)]).text
    assert not signing.load_certificate(signed).extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    for method, path in (("PUT", "/api/cluster"), ("GET", PEERS), ("GET", "/api/cidrs"), ("POST", "/api/sign-cert")):
        refused(edge.signed_in(method, path, certificate=signed), 401, "for a tunnel")
        refused(edge.call(method, path, headers={"X-FabEdge-Cluster": "edge"}), 401, "needs a client certificate")


@pytest.mark.slow
@pytest.mark.parametrize("node", ["kiosk", "ip-10-0-0-7." + "long-" * 10 + "name.internal"], ids=["short", "long"])
def test_an_edge_nodes_certificate_is_signed_without_the_addresses_that_were_not_reported(world, port, node):
    edge = Member(port, "edge").enrol(token_for(world.admin, "edge"))
    assert edge.report(connector("edge", 1)).status == 204
    reply = edge.sign_edge_node(node, "192.168.1.7", "fd00::7", "127.0.0.1", "192.168.1.1")
    assert reply.status == 200, reply
    names = signing.load_certificate(reply.text).extensions.get_extension_for_class(x509.SubjectAlternativeName)
    assert [str(name.value) for name in names.value] == [f"edge.{node}", "192.168.1.1"]


@pytest.mark.slow
def test_each_tenant_has_its_own_mesh_and_authority(world, port):
    ours = Member(port, "edge").enrol(token_for(world.admin, "edge"))
    world.stranger.create("edgeclusters/", "edge")
    issued = world.stranger.api("POST", "edgeclusters/edge/token/").json()
    assert issued["server"] == "https://other.moorage.internal:3030"
    refused(ours.present(issued["token"]), 401, "unknown here")
    theirs = Member(port, "edge", "other.moorage.internal").enrol(issued["token"])
    assert theirs.authority != ours.authority
    assert ours.report(connector("edge", 1)).status == theirs.report(connector("edge", 1)).status == 204
    add_edge_cluster(world.stranger, "theirs", 2)
    assert list(ours.signed_in("GET", "/api/cidrs").json()) == ["edge"]
    with pytest.raises((ssl.SSLError, ConnectionError)):
        ours.peers(certificate=theirs.certificate)
    with pytest.raises(ssl.SSLError, match="UNRECOGNIZED_NAME"):
        Member(port, "edge", "nobody.moorage.internal").fetch_authority()


@pytest.mark.slow
def test_tokens_and_certificates_expire_and_are_revoked(world, port, monkeypatch):
    edge, url = Member(port, "edge").fetch_authority(), "edgeclusters/edge/"
    replaced, expired = token_for(world.admin, "edge"), token_for(world.admin, "edge")
    refused(edge.present(replaced), 401, "join token")
    EdgeCluster.objects.update(token_expires_at=timezone.now())
    refused(edge.present(expired), 401, "join token")
    revoked = token_for(world.admin, "edge")
    assert world.admin.api("POST", f"{url}revoketoken/").json()["status"]["tokenExpiresAt"] is None
    refused(edge.present(revoked), 401, "join token")

    own = "a-token-from-a-manifest"
    world.admin.patch(url, token=own)
    edge.enrol(own)
    assert world.admin.patch(url, token=own).status_code == 200
    refused(edge.present(own), 401, "join token")

    with monkeypatch.context() as patched:
        patched.setattr(signing, "sign", lambda *given, sign=signing.sign: sign(*given[:-1], -1))
        patched.setattr(certificates, "BACKDATE", timedelta(days=2))
        old = credentials.certify(reconciled("edge"), "edge.fabedge-client", key().public_key())
    refused(edge.peers(certificate=signing.as_pem(old)), 401, "has expired")

    renewed = edge.sign("edge.fabedge-client").text
    world.admin.api(
        "POST", f"{url}revoke/", {"serial": f"{signing.load_certificate(edge.certificate).serial_number:x}"}
    )
    refused(edge.peers(), 401, "is revoked")
    assert edge.peers(certificate=renewed).status == 200
    unused = token_for(world.admin, "edge")
    world.admin.api("POST", f"{url}revoke/")
    refused(edge.peers(certificate=renewed), 401, "is revoked")
    refused(edge.present(unused), 401, "join token")

    edge.enrol(token_for(world.admin, "edge"))
    assert world.admin.api("DELETE", url).status_code == 204
    world.admin.create("edgeclusters/", "edge")
    refused(edge.peers(), 401, "is revoked")
    assert not Certificate.objects.valid().exists()


@pytest.mark.slow
def test_a_bad_request_gets_a_plain_text_error(world, port, monkeypatch):
    edge = Member(port, "edge").enrol(token_for(world.admin, "edge"))
    for body in (b"", b"{", b"\xff", b'"\\ud800"', b"[" * 100_000):
        refused(edge.signed_in("PUT", "/api/cluster", body), 400, "not valid JSON")
    for path, body in (("cluster", {"spec": {}}), ("cluster", []), ("endpoints", []), ("endpoints", {"a": 1})):
        refused(edge.signed_in("PUT", f"/api/{path}", body), 400, "At least one endpoint")
    refused(edge.report(connector("edge", 1, subnets=["10.1.0.0/16\x00"])), 400, "is not a range")
    refused(edge.signed_in("PUT", "/api/endpoints", [7]), 400, "required")
    refused(edge.signed_in("POST", "/api/sign-cert", b"hello"), 400, "not a certificate request")
    refused(edge.signed_in("POST", "/api/sign-cert", b"x" * 20_000), 413, "16 KiB")
    refused(edge.sign("edge.a", signer=rsa.generate_private_key(65537, 1024)), 400, "2048")
    refused(edge.sign("edge.a", organization="a, CN=edge2.connector"), 400, "organization")
    refused(edge.call("PUT", "/api/cluster", headers={"Content-Length": str(2 << 20)}), 413, "1 MiB")
    refused(edge.call("GET", "/api/v1/clusters/"), 404, "no such route")
    refused(edge.call("GET", "/api/cluster"), 405, "only PUT")
    refused(edge.call("DELETE", "/api/cluster"), 405, "no such method")


@pytest.mark.slow
def test_the_rate_limit_for_strangers_does_not_affect_members(world, port, monkeypatch):
    edge = Member(port, "edge").enrol(token_for(world.admin, "edge"))
    monkeypatch.setattr(limits, "UNAUTHENTICATED", limits.RateLimit("calls", burst=1, per_minute=0))
    assert edge.call("GET", "/api/ca-cert").status == 200
    refused(edge.present("a-guess"), 429, "Too many")
    assert edge.peers().status == 200


@pytest.mark.slow
def test_an_internal_error_gets_a_plain_text_response(world, port, monkeypatch):
    edge = Member(port, "edge").enrol(token_for(world.admin, "edge"))

    def fail(_):
        raise OperationalError

    monkeypatch.setattr(routes.Mesh, "of", fail)
    refused(edge.peers(), 500, "The host failed")


def test_a_rate_allows_a_burst_and_then_refills(monkeypatch):
    rate, now = limits.RateLimit("calls", burst=2, per_minute=6), [0]
    monkeypatch.setattr(limits, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    for caller in ("a", "a", "b"):
        rate.spend(caller)
    with pytest.raises(Refusal, match="6 a minute"):
        rate.spend("a")
    now[0] = 10
    rate.spend("a")
    with pytest.raises(Refusal):
        rate.spend("a")
