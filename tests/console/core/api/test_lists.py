import pytest

from nodes.models import NodePool
from tests.support.world import errors, reconcile_due


def names(listing):
    return [item["metadata"]["name"] for item in listing["items"]]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("labelSelector=team=web", "a"),
        ("labelSelector=team!=web", "bc"),
        ("labelSelector=team in (web, db),!tier", "a"),
        ("labelSelector=team notin (db)", "ac"),
        ("labelSelector=tier==1,team", "b"),
        ("search=B", "b"),
        ("ordering=-name", "cba"),
        ("ordering=-creationTimestamp&limit=2", "cb"),
    ],
)
def test_lists_filter_and_sort(world, labelled, query, expected):
    assert names(world.admin.get(f"clusters/?{query}")) == list(expected)


def test_a_list_is_paginated(world, labelled):
    first = world.admin.get("clusters/?limit=2")
    assert (first["count"], first["previous"], set(first)) == (
        3,
        None,
        {"metadata", "count", "next", "previous", "items"},
    )
    assert names(world.admin.get(first["next"].partition("/api/v1/")[2])) == ["c"]


@pytest.mark.parametrize(
    "query",
    [
        "limit=0",
        "limit=1001",
        "limit=x",
        "offset=-1",
        "ordering=kubeconfig",
        "labelSelector=a in b",
        "labelSelector=%25s=(",
    ],
)
def test_bad_list_parameters_are_named(world, query):
    assert list(errors(world.admin.api("GET", f"clusters/?{query}"))) == [query.partition("=")[0]]


@pytest.mark.parametrize("route", ["clusters/", "nodes/", "users/", "clusters/lab/nodepools/", "events/"])
@pytest.mark.slow
def test_a_list_takes_a_fixed_number_of_queries(world, route, django_assert_max_num_queries):
    world.local_cluster(workers=20)
    reconcile_due(NodePool)
    world.root.get(route)
    with django_assert_max_num_queries(5):
        world.root.get(route)
    with django_assert_max_num_queries(12):
        world.root.pages.get(f"/{route}")
