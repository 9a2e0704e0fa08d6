import pytest


@pytest.fixture
def labelled(world):
    for name, labels in {"a": {"team": "web"}, "b": {"team": "db", "tier": "1"}, "c": {}}.items():
        world.admin.api("POST", "clusters/", {"metadata": {"name": name, "labels": labels}, "spec": {"rkeConfig": {}}})
