"""Requests that really overlap, each on a connection of its own."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from django.db import connection

from tenancy.models import Project
from tests.tenancy.conftest import on, used

pytestmark = pytest.mark.django_db(transaction=True)


def at_once(*requests):
    start = threading.Barrier(len(requests))

    def send(request):
        start.wait()
        try:
            return request().status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(len(requests)) as pool:
        return sorted(pool.map(send, requests))


@pytest.mark.slow
def test_of_twenty_requests_for_ten_free_cpus_exactly_ten_succeed(teams):
    teams.admin.create("projects/", "shop", members=["mel"], clusters=on(cpu=10))
    namespace = partial(teams.member.try_create, "projects/shop/namespaces/", hard={"cpu": 1})
    project = partial(teams.member.try_create, "projects/", parentProjectName="shop", clusters=on(cpu=1))
    statuses = at_once(*(partial(create, f"n{number}") for number in range(10) for create in (namespace, project)))
    assert statuses == [201] * 10 + [400] * 10
    assert used(teams.member, "shop") == {"cpu": "10"}


@pytest.mark.slow
def test_of_two_moves_that_would_form_a_cycle_one_succeeds(teams):
    for number in range(8):
        a, b = f"a{number}", f"b{number}"
        for name in (a, b):
            teams.admin.create("projects/", name)
        moves = (partial(teams.admin.patch, f"projects/{x}/", parentProjectName=y) for x, y in ((a, b), (b, a)))
        assert at_once(*moves) == [200, 400]
        assert sorted(len(each.lineage) for each in Project.objects.filter(name__in=(a, b))) == [1, 2]


@pytest.mark.slow
def test_a_parent_that_shrinks_while_a_child_grows_is_never_overdrawn(teams):
    teams.admin.create("projects/", "top", clusters=on(cpu=4))
    teams.admin.create("projects/", "team", parentProjectName="top", clusters=on(cpu=1))
    for _ in range(8):
        changes = (
            partial(teams.admin.patch, f"projects/{name}/", clusters=on(cpu=cpu))
            for name, cpu in (("top", 2), ("team", 3))
        )
        assert at_once(*changes) == [200, 400]
        for name, cpu in (("top", 4), ("team", 1)):
            teams.admin.patch(f"projects/{name}/", clusters=on(cpu=cpu))
