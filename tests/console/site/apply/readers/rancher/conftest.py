import pytest

from tests.support.waiting import free_port
from tests.support.world import kubeconfig_text


@pytest.fixture
def prod(world):
    """An imported cluster that is down."""
    config = {"kubeconfig": kubeconfig_text(f"https://127.0.0.1:{free_port()}")}
    return world.root.create("clusters/", "prod", importedConfig=config)
