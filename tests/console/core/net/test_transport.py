"""The one transport for outbound HTTP, against a web server on loopback."""

import ast
import asyncio
import socket

import pytest

from console.core.net import addresses
from console.core.net.transport import BlockingTransport, Connector, Transport
from console.environment import SOURCE_ROOT
from tests.support.plugin import Site

#: Calls that create an HTTP client or send a request by themselves, by the start of their dotted name.
OWN_CLIENTS = (
    *("httpx2.Client", "httpx2.AsyncClient", "httpx2.HTTPTransport", "httpx2.AsyncHTTPTransport"),
    *(f"httpx2.{name}" for name in ("request", "stream", "get", "head", "options", "post", "put", "patch", "delete")),
    *(f"requests.{name}" for name in ("request", "get", "head", "options", "post", "put", "patch", "delete")),
    *("requests.Session", "requests.session", "requests.adapters.HTTPAdapter"),
    *("httpcore2.ConnectionPool", "httpcore2.AsyncConnectionPool", "httpcore2.request", "httpcore2.stream"),
    *("httpcore2.HTTPProxy", "httpcore2.AsyncHTTPProxy", "httpcore2.SOCKSProxy", "httpcore2.AsyncSOCKSProxy"),
    *("urllib.request.urlopen", "urllib.request.urlretrieve", "urllib.request.build_opener"),
    "urllib.request.OpenerDirector",
    *("httpx.", "urllib3.", "http.client.", "aiohttp.", "tornado.httpclient."),
    *("lightkube.Client", "lightkube.AsyncClient"),
    *("boto3.", "hcloud.Client", "azure.mgmt.containerservice.ContainerServiceClient", "storages."),
    "google.cloud.container_v1.services.",
)
ALLOWED = {
    "console/core/net/transport.py": "It is the transport.",
    "console/core/auth/sso/client.py": "allauth needs a `requests` session. Its only adapter calls the transport.",
    "console/client/connection.py": "The remote command line runs on the user's machine, and calls the console.",
    "clusters/kube/client.py": "It subclasses lightkube's client, and gives it the transport.",
    "console/embedded/supervisor.py": "It polls the console's own port, and may start no thread to resolve a name.",
    "console/core/storage.py": "The S3 SDK. Only the operator's settings name its endpoint.",
    # Only a superuser can set a cloud's endpoint, and nodes.drivers.cloud.api checks it before the SDK is opened.
    "nodes/drivers/amazonec2/api.py": "A cloud's SDK.",
    "nodes/drivers/hetzner/api.py": "A cloud's SDK.",
    "nodes/hosted/aks/api.py": "A cloud's SDK.",
    "nodes/hosted/gke/api.py": "A cloud's SDK.",
}


def builds_a_client(source):
    """Says whether the code calls or subclasses one of OWN_CLIENTS, under whichever name it was imported."""
    imported, used = {}, []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            imported |= {alias.asname or alias.name: alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Call):
            used.append(node.func)
        elif isinstance(node, ast.ClassDef):
            used += node.bases
    for name in map(ast.unparse, used):
        for local, dotted in imported.items():
            if f"{name}.".startswith(f"{local}.") and (dotted + name.removeprefix(local)).startswith(OWN_CLIENTS):
                return True
    return False


@pytest.mark.slow
def test_no_other_module_builds_its_own_http_client():
    libraries = {name.partition(".")[0] for name in OWN_CLIENTS}
    found = set()
    for app in ("console", "clusters", "nodes", "tenancy"):
        for path in (SOURCE_ROOT / app).rglob("*.py"):
            source = path.read_text()
            may_import = any(f"import {name}" in source or f"from {name}" in source for name in libraries)
            if may_import and builds_a_client(source):
                found.add(str(path.relative_to(SOURCE_ROOT)))
    assert found == set(ALLOWED)


@pytest.mark.parametrize(
    "source",
    [
        "import httpx2 as httpx\nhttpx.AsyncClient()",
        "from requests import get as fetch\nfetch(url)",
        "import urllib.request\nurllib.request.urlopen(url)",
        "from requests.adapters import HTTPAdapter\nclass Mine(HTTPAdapter): pass",
    ],
)
def test_the_contract_sees_a_client_under_any_name(source):
    assert builds_a_client(source)


def get_async(url, *, trusted):
    async def get():
        async with Transport(Connector(trusted=trusted)).client() as client:
            return await client.get(url)

    return asyncio.run(get())


def get_blocking(url, *, trusted):
    with BlockingTransport(trusted=trusted).client() as client:
        return client.get(url)


@pytest.fixture(params=[get_async, get_blocking])
def get(request):
    return request.param


@pytest.fixture
def site():
    with Site() as site:
        site.pages["/"] = b"hello"
        yield site


@pytest.fixture
def name_resolves_once(monkeypatch):
    """Makes site.invalid resolve to the given addresses. A second lookup fails the test."""
    getaddrinfo = socket.getaddrinfo

    def install(*answers):
        remaining = [answers]

        def lookup(host, *args, **options):
            hosts = remaining.pop() if host == "site.invalid" else [host]
            return [entry for address in hosts for entry in getaddrinfo(address, *args, **options)]

        monkeypatch.setattr(socket, "getaddrinfo", lookup)

    return install


def test_an_untrusted_url_cannot_reach_the_consoles_machine(get, site):
    with pytest.raises(addresses.AddressRefused):
        get(site.url, trusted=False)
    assert not site.requests


def test_it_connects_to_the_address_that_was_checked(get, site, name_resolves_once):
    name_resolves_once("127.0.0.1")
    assert get(f"http://site.invalid:{site.server.server_port}", trusted=True).text == "hello"


def test_the_next_address_is_tried_if_one_refuses_the_connection(get, site, name_resolves_once):
    name_resolves_once("127.0.0.2", "127.0.0.1")
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.2", site.server.server_port))
        assert get(f"http://site.invalid:{site.server.server_port}", trusted=True).text == "hello"


def test_the_environments_proxy_is_not_used(get, site, monkeypatch):
    with Site() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        assert get(site.url, trusted=True).text == "hello"
    assert not proxy.requests


def test_a_redirect_is_not_followed(get, site):
    site.pages["/moved"] = (302, {"Location": "/"}, b"")
    assert get(f"{site.url}/moved", trusted=True).status_code == 302
