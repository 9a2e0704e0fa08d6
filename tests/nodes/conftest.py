import pytest

from tests.support.clouds import without_ssh
from tests.support.hetzner import Hetzner


@pytest.fixture
def cloud(world, monkeypatch):
    """A stand-in provider, with the credential `key` and the template `small`."""
    without_ssh(monkeypatch)
    with Hetzner() as provider:
        world.root.create("cloudcredentials/", "key", driver="hetzner", config=provider.credential)
        world.root.create("nodetemplates/", "small", driver="hetzner", cloudCredentialName="key")
        yield provider
