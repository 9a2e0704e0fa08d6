"""Checks the two promises to users of earlier releases: their data still loads, and their API clients still work."""

import copy
import gzip
import json

import pytest

from .keep import FOLDER
from .openapi import breaks

RELEASES = sorted(each.name for each in FOLDER.iterdir())


def recorded(release, name):
    return json.loads(gzip.decompress((FOLDER / release / f"{name}.json.gz").read_bytes()))


def differences(old, new, where):
    """List the old values that changed. A later release may add keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [each for key in old for each in differences(old[key], new.get(key), f"{where}.{key}")]
    return [] if old == new else [f"{where}: {old!r} is now {new!r}"]


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.slow
def test_the_api_still_has_all_that_it_had(world, release):
    assert list(breaks(recorded(release, "openapi"), world.root.get("schema/?format=json"))) == []


@pytest.mark.lab
@pytest.mark.parametrize("release", RELEASES)
def test_a_releases_backup_is_restored_completely(console, release):
    """No worker runs, since it would act on the examples."""
    restored = console.run("restore", FOLDER / release / "backup.tar.gz")
    assert restored.returncode == 0, restored.stderr
    objects = recorded(release, "objects")
    script = f"""
import json
from tests.support.world import Person
keeper = Person("keeper", Tenant.objects.get(name="default"), is_superuser=True)
print(json.dumps({{route: keeper.get(route) for route in {list(objects)}}}))"""
    read = console.run("shell", "--verbosity=0", "-c", script)
    assert read.returncode == 0, read.stderr
    now = json.loads(read.stdout)
    for route, obj in objects.items():
        assert differences({key: value for key, value in obj.items() if key != "status"}, now[route], route) == []
    assert "secrets with the new key" in console.run("rotatekeys").stdout  # so every secret can be decrypted


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda paths, shapes: paths.pop("/api/v1/clusters/"), "GET /api/v1/clusters/ is gone"),
        (lambda paths, shapes: shapes["ClusterStatus"]["properties"].pop("phase"), "status.phase is gone"),
        (
            lambda paths, shapes: shapes["Metadata"]["properties"]["name"].update(type="integer"),
            "name has another type",
        ),
        (lambda paths, shapes: shapes["MetadataRequest"].update(required=["labels"]), "labels is now required"),
        (lambda paths, shapes: paths["/api/v1/nodes/"]["get"]["parameters"].pop(), "the parameter tenant is gone"),
    ],
)
def test_a_breaking_change_is_detected(change, words):
    old = recorded(RELEASES[0], "openapi")
    new = copy.deepcopy(old)
    change(new["paths"], new["components"]["schemas"])
    assert any(words in each for each in breaks(old, new))
