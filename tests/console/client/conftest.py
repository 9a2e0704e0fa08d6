import uuid

import pytest

from tests.support.console import ALL_ROLES, Console
from tests.support.waiting import eventually

from .helpers import Shell


@pytest.fixture(scope="package")
def server():
    """One console for this folder."""
    with Console() as console:
        yield console.start()
        assert "Traceback" not in console.output


@pytest.fixture
def tenant(server):
    """Each test has a tenant of its own."""
    return server.create("tenants/", f"t{uuid.uuid4().hex[:8]}")["metadata"]["name"]


@pytest.fixture
def api(server, tenant):
    """The API, as the tenant's administrator, who has the tenant's name."""
    server.create("users/", tenant, tenantID=tenant)
    server.create("platforms/", tenant, tenantID=tenant, administrators=[tenant])
    with server.client(tenant) as client:
        yield client


@pytest.fixture
def shell(server, api, tmp_path):
    """The command, as that administrator."""
    (tmp_path / "home").mkdir()
    token = api.headers["Authorization"].removeprefix("Bearer ")
    variables = {"HOME": str(tmp_path / "home"), "MOORAGE_HOME": str(tmp_path / "home/console")}
    variables |= {"MOORAGE_COMMAND": "moorage", "MOORAGE_SERVER": server.url, "MOORAGE_TOKEN": token}
    return Shell(tmp_path, variables)


@pytest.fixture
def member(server, tenant, shell):
    """The command, as `TENANT-mel`, who has no role yet."""
    server.create("users/", f"{tenant}-mel", tenantID=tenant)
    return shell.with_variables(MOORAGE_TOKEN=server.token(f"{tenant}-mel"))


@pytest.fixture
def stuck(api):
    """The cluster `stuck`, whose one node waits for a host that never comes."""
    for route, name, spec in (
        ("nodetemplates/", "lent", {"driver": "inventory"}),
        ("clusters/", "stuck", {"rkeConfig": {}}),
        ("clusters/stuck/nodepools/", "all", {"nodeTemplateName": "lent", **ALL_ROLES}),
    ):
        api.post(route, json={"metadata": {"name": name}, "spec": spec}).raise_for_status()
    eventually(lambda: api.get("clusters/stuck/nodes/all-1/").is_success)
