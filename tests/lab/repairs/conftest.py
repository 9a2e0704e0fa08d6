import os

import pytest

from tests.support.console import CONTROL, Console
from tests.support.workloads import deploy_web

QUOTA_BYTES = 32 << 20
SERVICES = {
    "etcd": {"extraArgs": {"quota-backend-bytes": str(QUOTA_BYTES)}},
    "scheduler": {"extraEnv": ["SIDECAR_PASSWORD=planted-in-the-environment"]},
    "kubeAPI": {"files": {"tokens.csv": "planted4in4a4file4,kim,1"}},
}
LOGIN = {"url": "registry.invalid", "user": "robot", "password": "planted-in-a-login"}


@pytest.fixture(scope="package")
def console():
    """Set TEST_CHECK_SECONDS=60 to hold the tests' time limits against the default."""
    with Console(MOORAGE_HOST_CHECK_SECONDS=os.environ.get("TEST_CHECK_SECONDS", "8")) as shared:
        config = {"services": SERVICES, "privateRegistries": [LOGIN]}
        shared.start().build_cluster("c", {"control": CONTROL, "web": {"quantity": 2}}, rkeConfig=config)
        yield shared
        assert "Traceback" not in shared.output


@pytest.fixture(scope="package")
def kubectl(console):
    client = console.kubectl("c")
    deploy_web(client, 2)
    return client


@pytest.fixture(scope="package")
def hosts(console):
    return {name: console.host("c", name) for name in console.nodes("c")}
