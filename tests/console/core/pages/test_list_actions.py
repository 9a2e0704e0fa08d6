"""Sorting and filtering list pages, and acting on selected rows."""

import re

import pytest

from clusters.models import Cluster
from console.core.pages import reading
from tenancy.models import ConfigMap
from tests.support.imported_cluster import ImportedCluster, mark_failed
from tests.support.world import errors, new_key


@pytest.fixture
def fleet(world):
    return ImportedCluster(world)


def names(person, url):
    return re.findall(r'<a class="name" href="[^"]*">([^<]*)', person.pages.get(url).text)


def config_maps(person, *names):
    return [person.create("configmaps/", name)["metadata"]["uid"] for name in names]


def test_a_list_sorts_filters_and_pages_and_each_link_keeps_the_rest(world, fleet, monkeypatch):
    monkeypatch.setattr(reading, "PAGE_SIZE", 2)
    fleet.report("a", "c", "d", labels={"zone": "east"})
    fleet.report("b", Ready="False")
    assert names(world.admin, "/nodes/?ordering=phase") == ["b", "a"]
    assert names(world.admin, "/clusters/far/nodes/?phase=NotReady") == ["b"]
    url = "/nodes/?nodeSelector=zone%3Deast&ordering=-name&page=2"
    assert names(world.admin, url) == ["a"]

    page = world.admin.pages.get(url)
    assert page.context["sortings"]["Name"].url == "?nodeSelector=zone%3Deast&ordering=name"
    assert page.context["phases"] == [("NotReady", False), ("Ready", False)]
    assert page.text.count("aria-sort=") == page.text.count('aria-sort="descending"') == 1
    assert world.admin.get("nodes/?nodeSelector=!zone")["count"] == 1
    assert errors(world.admin.api("GET", "nodes/?nodeSelector=a=(")).keys() == {"nodeSelector"}
    assert "is not a selector" in world.admin.pages.get("/nodes/?labelSelector=a=(").text


def test_labels_are_set_and_removed_on_a_selection_of_what_one_may_change(world):
    chosen = {"configmap": config_maps(world.admin, "a", "b") + config_maps(world.stranger, "theirs")}
    ConfigMap.objects.update(labels={"old": "1", "kept": "2"})
    assert "Label 2 config maps" in world.admin.pages.post("/configmaps/_label/", chosen).text
    sent = {**chosen, "confirmed": "true", "labels-value": "web", "remove": "old", "next": "//elsewhere.invalid/"}
    assert world.admin.pages.post("/configmaps/_label/", {**sent, "labels-key": "not a key"}).status_code == 400
    assert world.admin.pages.post("/configmaps/_label/", {**sent, "labels-key": "team"})["Location"] == "/"
    assert [each.labels for each in ConfigMap.objects.all()] == [
        *[{"kept": "2", "team": "web"}] * 2,
        {"old": "1", "kept": "2"},
    ]
    assert world.admin.pages.post("/configmaps/_label/", {"configmap": "no uid"}).status_code == 404


@pytest.mark.slow
def test_deleting_a_selection_asks_first_and_wants_the_name_where_data_is_lost(world, fleet):
    world.local_cluster("reserved", workers=0)
    own = world.admin.create("clusters/", "own", rkeConfig={})["metadata"]["uid"]
    world.admin.create("clusters/own/nodes/", "host", customConfig={"address": "host.invalid", "sshKey": new_key()})
    chosen = {"cluster": list(Cluster.objects.values_list("pk", flat=True)), "next": "/clusters/"}

    assert "Only a superuser can change" in world.admin.pages.post("/clusters/_delete/", chosen).text
    assert world.admin.pages.post("/clusters/_delete/", {**chosen, "confirmed": "true"}).status_code == 400
    assert Cluster.objects.filter(deleted_at=None).count() == 3
    world.admin.pages.post("/clusters/_delete/", {**chosen, "confirmed": "true", f"confirm-{own}": "own"})
    assert [each.name for each in Cluster.objects.filter(deleted_at=None)] == ["reserved"]


def test_retry_on_a_selection_needs_the_right_to_change(world, fleet):
    mark_failed(fleet.cluster)
    for person, is_halted in ((world.stranger, True), (world.member, True), (world.admin, False)):
        person.pages.post("/clusters/_retry/", {"cluster": fleet.cluster.pk})
        assert Cluster.objects.get().halted == is_halted
