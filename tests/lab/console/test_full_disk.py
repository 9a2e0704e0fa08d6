import os
import shutil
import subprocess
from contextlib import suppress

import httpx2 as httpx
import pytest

from tests.containment import ISOLATED
from tests.support.console import Console
from tests.support.waiting import eventually

pytestmark = [pytest.mark.lab, pytest.mark.ordered]


@pytest.fixture(scope="module")
def console():
    with Console() as shared:
        yield shared


@pytest.fixture(scope="module")
def small_disk(console):
    if not os.environ.get(ISOLATED):
        pytest.skip("It needs the mount namespace that `./run test` makes for root.")
    console.home.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=600m,mode=700", "tmpfs", console.home], check=True)
    yield console.home / "filler"
    console.stop()
    subprocess.run(["umount", "--lazy", console.home], check=True)


def fill(filler, leaving):
    with filler.open("ab", buffering=0) as file, suppress(OSError):
        while shutil.disk_usage(filler).free > leaving:
            file.write(bytes(2**16))


def test_a_nearly_full_disk_raises_an_alert(console, small_disk):
    console.start().create("locations/", "north")
    fill(small_disk, leaving=50 * 2**20)
    [item] = eventually(lambda: console.get("attention/")["items"])
    assert item["spec"]["reason"] == "DiskNearlyFull" and console.is_ready()


def test_a_full_disk_is_answered_with_503(console, small_disk):
    fill(small_disk, leaving=0)
    ready = httpx.get(f"{console.url}/readyz", trust_env=False, timeout=30)
    assert (ready.status_code, ready.json()["disk"]) == (503, False)
    bodies = ({"metadata": {"name": f"c{number}"}, "data": {"a": os.urandom(50_000).hex()}} for number in range(50))
    answers = (console.api.post("configmaps/", json=body) for body in bodies)
    refused = next(answer for answer in answers if not answer.is_success)
    assert refused.status_code == 503 and "is full" in refused.json()["detail"]


def test_the_console_recovers_once_there_is_room(console, small_disk):
    small_disk.unlink()
    eventually(console.is_ready, 120)
    assert console.get("locations/north/") and console.create("locations/", "south")
    eventually(lambda: not console.get("attention/")["items"])
