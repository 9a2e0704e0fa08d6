"""What is in deploy/, and the guide that goes with it."""

import shutil
import socket
import ssl
import subprocess

import httpx2 as httpx
import pytest
from wsproto import ConnectionType, WSConnection, events

from clusters.pki import certificates
from console.environment import SOURCE_ROOT
from tests.support import nginx
from tests.support.waiting import free_port

pytestmark = pytest.mark.lab


def test_djangos_deployment_checks_are_clean(console):
    console.environment["MOORAGE_URL"] = "https://moorage.example.org"
    result = console.run("check", "--deploy", "--fail-level=DEBUG")
    assert result.returncode == 0, result.stderr


def test_systemd_finds_no_fault_in_the_units(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("This needs systemd-analyze.")
    for unit in (SOURCE_ROOT / "deploy/systemd").iterdir():
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/moorage-console/bin/moorage", "/bin/echo"))
    units = [tmp_path / f"moorage{name}.service" for name in ("", "-setup", "@web")]
    result = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert (result.returncode, [line for line in result.stderr.splitlines() if "moorage" in line]) == (0, [])


@pytest.mark.long
def test_pages_sockets_and_kubectl_work_behind_nginx(console, api_server, tmp_path):
    authority, port = certificates.new_authority("proxy"), free_port()
    url, trust = f"https://127.0.0.1:{port}", ssl.create_default_context(cadata=authority.certificate)
    (tmp_path / "ca.crt").write_text(authority.certificate)
    console.environment |= {
        "MOORAGE_URL": url,
        "MOORAGE_TLS_URL": url,
        "MOORAGE_KUBECONFIG_CA": str(tmp_path / "ca.crt"),
        "MOORAGE_TRUSTED_PROXIES": "127.0.0.1",
    }
    console.start().create("clusters/", "far", importedConfig={"kubeconfig": api_server.kubeconfig()})
    console.until_phase("clusters/far/", "Ready")
    with nginx.serving(
        tmp_path, port, console.port, certificates.issue(authority, certificates.Request("proxy", names=("127.0.0.1",)))
    ):
        from_afar = httpx.HTTPTransport(verify=trust, local_address="127.0.0.9")
        browser = httpx.Client(base_url=url, transport=from_afar, headers={"Origin": url}, timeout=60)
        secret = browser.get("/accounts/login/").cookies["csrftoken"]
        form = {"login": "admin", "password": console.password, "csrfmiddlewaretoken": secret}
        page = browser.post(
            "/accounts/login/", data=form, headers={"X-Forwarded-For": "127.0.0.7"}, follow_redirects=True
        )
        assert "/clusters/far/" in page.text and page.headers["Strict-Transport-Security"].startswith("max-age=")
        assert console.get("audit/")["items"][0]["spec"]["address"] == "127.0.0.9"

        with trust.wrap_socket(socket.create_connection(("127.0.0.1", port), 60), server_hostname="127.0.0.1") as line:
            live = WSConnection(ConnectionType.CLIENT)
            headers = [(b"origin", url.encode()), (b"cookie", f"sessionid={browser.cookies['sessionid']}".encode())]
            line.sendall(live.send(events.Request(f"127.0.0.1:{port}", "/live/?topic=clusters", extra_headers=headers)))
            assert line.recv(4096).startswith(b"HTTP/1.1 101")
            console.patch("clusters/far/", description="seen")
            assert b'"rows"' in line.recv(4096)

        kubectl = console.proxied(console.api, clusterName="far")
        assert kubectl("config", "view", "--minify", "-o=jsonpath={..server}").startswith(url)
        kubectl("create", "configmap", "watched")
        with kubectl.running("get", "configmap", "watched", "--watch", "-o=jsonpath={.data.a}{'\\n'}") as watch:
            watch.stdout.readline()
            kubectl("patch", "configmap", "watched", "--patch", '{"data": {"a": "streamed"}}')
            assert watch.stdout.readline() == "streamed\n"
