import json
from datetime import UTC, datetime, timedelta

import pytest
from asgiref.sync import async_to_sync
from django.utils import timezone
from werkzeug import Response

from console.site.usage import graphs, history, kubelets, panels, sampler
from console.site.usage.models import COARSE, FIGURES, FINE, UsageSample
from tests.support.imported_cluster import ImportedCluster
from tests.support.loopback import LoopbackService
from tests.support.receivers import tls_for_localhost

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


class Kubelets(LoopbackService):
    """An API server that proxies to its nodes' summary API."""

    def __init__(self, tls):
        self.tls, self.requested = tls, []

    def __call__(self, environ, start):
        name = environ["PATH_INFO"].removeprefix("/api/v1/nodes/").removesuffix("/proxy/stats/summary")
        self.requested.append(name)
        node = {"nodeName": name, "cpu": {"usageNanoCores": 250_000_000}, "memory": {"workingSetBytes": 2**30}}
        body = {"odd": "<html>", "new": '{"node": {"cpu": {}}}'}.get(name, json.dumps({"node": node, "pods": []}))
        return Response(body, 503 if name == "failing" else 200)(environ, start)


def sample(value, fleet=None, **fields):
    owners = {"cluster": fleet.cluster, "tenant": fleet.cluster.tenant} if fleet else {}
    return UsageSample(**dict.fromkeys(FIGURES, value) | owners | fields)


@pytest.mark.django_db(transaction=True)
def test_a_cluster_is_measured_once_a_step_and_silent_kubelets_are_counted(world, tmp_path, monkeypatch):
    now = timezone.now()
    monkeypatch.setattr(kubelets, "REQUEST_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(history, "start_of", lambda step, moment: now)
    context, authority = tls_for_localhost(tmp_path)
    with Kubelets(context) as served:
        connection = {"server": f"https://localhost:{served.port}", "ca": (tmp_path / authority).read_text()}
        fleet = ImportedCluster(world, person=world.root, **connection)
        fleet.report("a", "b", "failing", "odd", "new")
        fleet.report("down", Ready="False")
        for _ in range(2):
            async_to_sync(sampler.sample_due_clusters)()
    assert sorted(served.requested) == ["a", "b", "failing", "new", "odd"]
    taken = UsageSample.objects.get(cluster=fleet.cluster, step=FINE)
    assert (taken.cpu_used, taken.memory_used, taken.cpu_allocatable, taken.unmeasured) == (0.5, 2**31, 24, 4)
    for url in ("/", "/clusters/far/usage/?range=week"):
        page = world.admin.pages.get(url).text
        assert "<td>2 GiB</td>" in page
        assert "leaves out 4 nodes" in page


def test_samples_are_summed_by_tenant_and_averaged_by_hour(world, fleet):
    near, theirs = ImportedCluster(world, "near"), ImportedCluster(world, "theirs", world.stranger)
    hour = history.start_of(COARSE, timezone.now()) - timedelta(hours=2)
    for _ in range(2):
        history.store(hour, [sample(1, fleet), sample(10, near), sample(100, theirs)])
    history.store(hour + timedelta(seconds=FINE), [sample(3, fleet), sample(10, near, cpu_used=None)])

    def figures(person, range):
        used, requested, _ = panels.fleet_usage(person.user, range).graphs[0].lines
        return used.latest, requested.latest, requested.peak

    assert figures(world.admin, "day") == ("3", "13", "13")
    assert figures(world.admin, "week") == ("7", "12", "12")
    assert figures(world.root, "day") == ("3", "13", "111")
    assert figures(world.stranger, "day") == ("100", "100", "100")
    assert panels.fleet_usage(world.member.user, "day").graphs == []


def test_fine_samples_expire_after_a_day_and_coarse_ones_after_a_week(fleet):
    hour = history.start_of(COARSE, timezone.now())
    history.store(hour, [sample(1, fleet)])
    for days, steps in ((2, {COARSE}), (8, set())):
        UsageSample.objects.update(at=hour - timedelta(days=days))
        history.delete_expired()
        assert set(UsageSample.objects.values_list("step", flat=True)) == steps


def test_a_graph_shows_missing_samples_as_gaps_and_not_as_zero():
    ago = (timedelta(hours=12), timedelta(hours=12, minutes=-5), timedelta())
    samples = [sample(value, at=NOON - each, cpu_used=None) for value, each in zip((2, 4, 1), ago, strict=True)]
    drawn = graphs.graph("cpu", samples, FINE, NOON)
    used, requested, _ = drawn.lines
    assert requested.path == "M500.0,50.0 503.5,0.0 506.9,0.0M1000.0,75.0 1000.0,75.0"
    assert (requested.latest, requested.mean, requested.peak, drawn.scale) == ("1", "2.33", "4", ["4", "2", "0"])
    assert (used.path, used.latest) == ("", "—")
