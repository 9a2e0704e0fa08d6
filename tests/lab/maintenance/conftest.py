import pytest

from tests.support.console import CONTROL, Console
from tests.support.receivers import SECRET, WebhookReceiver
from tests.support.waiting import free_port

# By default a changed ConfigMap takes over a minute to reach a pod.
SERVICES = {"kubelet": {"extraArgs": {"sync-frequency": "3s"}}}


@pytest.fixture(scope="package")
def hook():
    """The receiver of the console's notifications, from before the cluster is built."""
    with WebhookReceiver() as receiver:
        yield receiver


@pytest.fixture(scope="package")
def console(hook):
    with Console() as shared:
        shared.environment["MOORAGE_TLS_PORT"] = str(free_port())
        shared.start().create("notificationchannels/", "ops", url=hook.url, signingSecret=SECRET)
        shared.build_cluster("c", {"control": CONTROL, "web": {}}, rkeConfig={"services": SERVICES})
        yield shared
        assert "Traceback" not in shared.output
