import os
import signal
import socket
import subprocess

import pytest

from tests.clusters.edge.member import Member
from tests.clusters.edge.meshes import connector
from tests.support.waiting import eventually, free_port


@pytest.mark.lab
def test_up_starts_the_edge_process_for_the_first_member_and_again_after_it_dies(console):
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
def test_the_edge_process_runs_alone_beside_a_console_whose_default_port_is_taken(console):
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
