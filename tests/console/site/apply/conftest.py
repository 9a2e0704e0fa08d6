import pytest

from tests.support.world import new_key

from .helpers import WAYS


@pytest.fixture(params=WAYS, ids=lambda way: way.__name__)
def way(request, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))  # where the command looks for ~/.ssh
    return request.param


@pytest.fixture
def key(world):
    world.admin.create("cloudcredentials/", "ops", driver="ssh", config={"sshKey": new_key()})
    return {"sshCredential": "ops"}
