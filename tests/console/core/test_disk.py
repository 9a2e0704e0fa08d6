import pytest

from console.core import disk
from console.site.alerts import sync

GIB = 2**30


@pytest.mark.parametrize(
    ("room", "is_low", "is_full"),
    [
        (disk.Space(3 * GIB, 20 * GIB, 10**6, 10**6), False, False),
        (disk.Space(GIB, 20 * GIB, 10**6, 10**6), True, False),
        (disk.Space(50 * GIB, 2000 * GIB, 10**6, 10**6), False, False),
        (disk.Space(2**20, 20 * GIB, 10**6, 10**6), True, True),
        (disk.Space(10 * GIB, 20 * GIB, 5000, 10**6), True, False),
        (disk.Space(10 * GIB, 20 * GIB, 0, 10**6), True, True),
        (disk.Space(10 * GIB, 20 * GIB, 0, 0), False, False),
    ],
)
def test_a_disk_is_low_and_then_full_by_its_bytes_or_its_inodes(room, is_low, is_full):
    assert (room.is_low, room.is_full) == (is_low, is_full)


@pytest.mark.slow
def test_a_disk_that_is_nearly_full_is_an_attention_item_for_superusers(world, monkeypatch):
    monkeypatch.setattr(disk, "space", lambda: disk.Space(GIB, 20 * GIB, 10**6, 10**6))
    sync.update()
    [item] = world.root.get("attention/")["items"]
    assert item["spec"]["title"] == "The console is running out of disk space"
    assert "1.0\xa0GB of 20.0\xa0GB free" in item["spec"]["message"]
    assert "running out of disk space" in world.root.pages.get("/").text
    assert world.admin.get("attention/")["items"] == []
    monkeypatch.setattr(disk, "space", lambda: disk.Space(10 * GIB, 20 * GIB, 10**6, 10**6))
    sync.update()
    assert world.root.get("attention/")["items"] == []
