import os
import signal
import socket
import subprocess

import pytest

from console.environment import Environment, StartupError
from tests.clusters.edge.member import Member
from tests.clusters.edge.meshes import connector
from tests.support.waiting import eventually, free_port


def test_its_settings_are_read_as_people_type_them(monkeypatch):
    monkeypatch.setenv("MOORAGE_URL", "https://Moorage.example.org:8443")
    edge = Environment.read().edge
    assert (edge.port, edge.port_is_given, edge.names) == (3030, False, ("moorage.example.org",))
    monkeypatch.setenv("MOORAGE_EDGE_NAMES", "Edge.example.org., [2001:DB8::1] 192.0.2.1")
    monkeypatch.setenv("MOORAGE_EDGE_PORT", " None ")
    edge = Environment.read().edge
    assert (edge.port, edge.names) == (None, ("edge.example.org", "2001:db8::1", "192.0.2.1"))


@pytest.mark.parametrize(
    ("variable", "text"),
    [("MOORAGE_EDGE_NAMES", "https://edge:3030"), ("MOORAGE_EDGE_PORT", "0"), ("MOORAGE_EDGE_CERTIFICATE_DAYS", "1y")],
)
def test_a_wrong_setting_is_named(monkeypatch, variable, text):
    monkeypatch.setenv(variable, text)
    with pytest.raises(StartupError, match=variable):
        Environment.read()


@pytest.mark.lab
def test_up_starts_it_for_the_first_member_and_again_after_it_dies(console):
    port = int(console.environment["MOORAGE_EDGE_PORT"])
    console.start().create("edgeclusters/", "edge")
    issued = console.api.post("edgeclusters/edge/token/").json()
    assert issued["server"] == f"https://127.0.0.1:{port}"
    assert not (console.home / "run" / "edge.pid").exists()
    member = Member(port, "edge").enrol(issued["token"])
    os.kill(console.pid("edge"), signal.SIGKILL)
    assert member.report(connector("edge", 1)).status == 204
    console.until_phase("edgeclusters/edge/", "Active", 60)
    assert "Traceback" not in console.output and issued["token"] not in console.output
    console.stop()
    socket.create_server(("127.0.0.1", port)).close()


@pytest.mark.lab
@pytest.mark.long
def test_it_runs_alone_beside_a_console_whose_usual_port_is_taken(console):
    del console.environment["MOORAGE_EDGE_PORT"]
    console.environment["MOORAGE_EDGE_BIND"] = "127.0.0.1"
    with socket.create_server(("127.0.0.1", 3030)):
        assert "No FabEdge member can join" in console.start().output
        assert "MOORAGE_EDGE_PORT" in console.run("edge").stderr
    port = free_port()
    with subprocess.Popen(
        [*console.entry, "edge"], env=console.environment | {"MOORAGE_EDGE_PORT": str(port)}
    ) as alone:
        try:
            eventually(lambda: _is_open(port))
            authority = Member(port, "edge").fetch_authority().authority
        finally:
            alone.terminate()
    assert alone.returncode == 0
    assert Member(3030, "edge").fetch_authority().authority == authority


def _is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
