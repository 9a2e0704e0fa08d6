import asyncio
from types import SimpleNamespace

import pytest

from clusters.watch import cluster_watcher, health
from console.core.values.conditions import Condition

WELL, ILL = health.Health(health.READY), health.Health(Condition("Ready", False, "Unhealthy"))


@pytest.mark.parametrize(
    ("clusters", "expected"),
    [(1, ["whole"] * 5), (20_000, ["checks", "checks", "checks", "whole", "checks", "whole"])],
)
def test_a_large_fleet_is_probed_lightly_and_a_failing_check_is_still_recorded(clusters, expected, monkeypatch):
    """The API server fails its checks from the fifth time that it is asked."""
    asked = []

    async def failing_checks():
        asked.append("checks")
        return ["etcd"] * (len(asked) > 4)

    async def probe(api):
        asked.append("whole")
        return ILL if len(asked) > 4 else WELL

    async def record(write):
        if write.args[1] == ILL:
            raise InterruptedError

    for name, value in {"PROBE_SECONDS": 0.001, "MAX_PROBES_A_SECOND": 10**6, "in_database": record}.items():
        monkeypatch.setattr(cluster_watcher, name, value)
    monkeypatch.setattr(health, "probe", probe)
    following = cluster_watcher.ClusterWatcher(None, None, cluster_watcher.Pace(clusters))
    with pytest.raises(InterruptedError):
        asyncio.run(following._keep_probing(SimpleNamespace(failing_checks=failing_checks), WELL))
    assert asked == expected


def test_an_optional_mirror_leaves_a_silent_cluster_alone_until_it_answers(monkeypatch):
    monkeypatch.setattr(cluster_watcher, "MAX_PAUSE_SECONDS", 0)

    async def pause():
        pace = cluster_watcher.Pace(silent={"far": asyncio.Event()})
        optional = cluster_watcher.OptionalWatcher("far", None, None, pace)
        await optional._pause()  # its loss must show first
        optional.recorded_loss = ("Unreachable", "")
        pausing = asyncio.create_task(optional._pause())
        assert not (await asyncio.wait([pausing], timeout=0.05))[0]
        pace.forget_silence("far")
        await pausing

    asyncio.run(asyncio.wait_for(pause(), 30))
