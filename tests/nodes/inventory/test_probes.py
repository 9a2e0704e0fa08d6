"""Against listeners on loopback. Signing in is tried on real hosts, in tests/lab/nodes/test_inventory.py."""

import socket
import socketserver
import ssl
import threading
from contextlib import ExitStack, suppress

import pytest

from clusters.pki import certificates
from console.core.models import Event
from console.core.reconcile import loop
from console.core.resource.queue import wake
from nodes.inventory import probes
from nodes.inventory.models import Host, HostCluster
from tests.support.waiting import free_port


@pytest.fixture
def listen():
    def start(answer):
        def handle(connection, *_):
            with suppress(OSError):
                answer(connection)

        server = stack.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return server.server_address[1]

    with ExitStack() as stack:
        yield start


@pytest.fixture
def ssh_port(listen):
    return listen(lambda connection: connection.sendall(b"SSH-2.0-test\r\n"))


def probed(person, **spec):
    if Host.objects.exists():
        assert person.patch("hosts/h/", **spec).status_code == 200
    else:
        person.create("hosts/", "h", **{"fqdn": "127.0.0.1", "location": "north", **spec})
    wake(host := Host.objects.get())
    loop.reconcile(Host, host.pk)
    return person.get("hosts/h/")["status"]


@pytest.mark.slow
def test_each_port_is_probed_and_an_unchanged_answer_writes_nothing(world, inventory, listen, ssh_port):
    closed = free_port()
    found = probed(world.root, sshPort=ssh_port, port=listen(lambda connection: None), authorizerPort=closed)
    refusal = f"127.0.0.1 port {closed}: connection refused."
    assert found["phase"] == "Pending" and "Give it an SSH key" in found["statuses"]["SSH"]
    assert {"Port": "OK", "AuthorizerPort": refusal, "HealthState": "WARNING"}.items() <= found["statuses"].items()
    before, events = Host.objects.get(), Event.objects.count()
    assert before.due_at
    probed(world.root)
    assert (Host.objects.get().revision, Event.objects.count()) == (before.revision, events)
    assert "AuthorizerPort" not in probed(world.root, authorizerPort=None)["statuses"]


@pytest.mark.slow
def test_a_host_that_refuses_or_is_silent_or_is_not_ssh_is_down(world, inventory, listen, monkeypatch):
    found = probed(world.root, sshPort=free_port())
    assert (found["phase"], found["statuses"]["RunningState"]) == ("Down", "Inactive")
    other = listen(lambda connection: connection.sendall(b"220 mail\r\n"))
    assert "is not SSH" in probed(world.root, sshPort=other)["statuses"]["Error"]
    monkeypatch.setattr(probes, "CONNECT_TIMEOUT", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "did not answer in time" in probed(world.root, sshPort=silent.getsockname()[1])["statuses"]["Error"]


def test_an_administrator_cannot_probe_the_consoles_own_machine(world, inventory, listen):
    reached = []
    port = listen(reached.append)
    certificate = certificates.new_authority("agent").certificate
    found = probed(world.admin, sshPort=port, port=port, authorizerPort=port, certificate=certificate)["statuses"]
    assert all("console's own machine" in found[each] for each in ("SSH", "Port", "AuthorizerPort", "Certificate"))
    assert reached == []


@pytest.mark.slow
def test_the_agent_must_show_the_certificate_or_one_from_that_authority(world, inventory, listen, ssh_port, tmp_path):
    authority = certificates.new_authority("agents")
    own = certificates.issue(authority, certificates.Request("agent", names=("agent.invalid",)))
    (tmp_path / "agent.pem").write_text(own.certificate + own.key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "agent.pem")
    port = listen(lambda connection: context.wrap_socket(connection, server_side=True).close())

    def verdict(certificate, port=port):
        return probed(world.root, sshPort=ssh_port, port=port, certificate=certificate)["statuses"]["Certificate"]

    assert verdict(own.certificate) == verdict(authority.certificate) == "OK"
    assert "fails verification" in verdict(certificates.new_authority("other").certificate)
    assert "TLS on port" in verdict(own.certificate, ssh_port)
    assert "expired on" in verdict(certificates.issue(authority, certificates.Request("old", days=0)).certificate, None)


def test_a_host_cluster_whose_name_does_not_resolve_has_a_warning(world, inventory, monkeypatch):
    def nothing(*_, **__):
        raise socket.gaierror

    world.admin.create("hostclusters/", "rack", location="north", fqdn="rack.invalid")
    monkeypatch.setattr(socket, "getaddrinfo", nothing)
    loop.reconcile(HostCluster, HostCluster.objects.get().pk)
    found = world.admin.get("hostclusters/rack/")["status"]["statuses"]
    assert found["HealthState"] == "WARNING" and "does not resolve" in found["Error"]
