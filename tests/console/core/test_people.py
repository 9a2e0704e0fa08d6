from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from django.db import connection

from tests.support.forms import submit
from tests.support.world import Person, errors


def test_nobody_raises_their_own_rights(world):
    assert world.member.patch("users/mel/", administrator=True).status_code == 403
    assert world.member.try_create("users/", "friend").status_code == 403
    assert "spec.superuser" in errors(world.admin.patch("users/ada/", superuser=True))
    assert "spec.superuser" in errors(world.admin.try_create("users/", "friend", superuser=True))
    assert world.admin.patch("users/root/", password="now it is mine").status_code == 403
    assert world.admin.api("DELETE", world.root.token.url()).status_code == 403
    assert world.admin.try_create("tokens/", "t", userName="root").status_code == 400


@pytest.mark.parametrize(
    ("who", "change"),
    [("root", {"superuser": False}), ("admin", {"administrator": False}), ("admin", {"enabled": False})],
)
def test_nobody_locks_themselves_out(world, who, change):
    person = getattr(world, who)
    assert list(errors(person.patch(person.user.url(), **change))) == [f"spec.{next(iter(change))}"]
    assert person.api("DELETE", person.user.url()).status_code == 409


def test_names_are_unique_within_a_tenant_but_user_names_are_global(world):
    ours, theirs = (person.create("clusters/", "prod", rkeConfig={}) for person in (world.admin, world.stranger))
    assert world.root.get("clusters/prod/")["metadata"]["uid"] == ours["metadata"]["uid"]
    assert world.root.get("clusters/prod/?tenant=other")["metadata"]["uid"] == theirs["metadata"]["uid"]
    assert [world.root.get(f"clusters/{query}")["count"] for query in ("", "?tenant=other")] == [2, 1]
    assert "already exists" in errors(world.stranger.try_create("users/", "ada"))["metadata.name"]


def test_a_superuser_creates_in_another_tenant(world):
    assert world.root.create("users/?tenant=other", "one")["spec"]["tenantID"] == "other"
    assert world.root.create("users/", "two", tenantID="other")["spec"]["tenantID"] == "other"
    assert submit(world.root, "/clusters/_new/?tenant=other", name="c")["Location"] == "/clusters/c/?tenant=other"
    assert "spec.tenantID" in errors(world.root.patch("users/two/", tenantID="default"))


def test_a_tenant_in_use_cannot_be_deleted(world):
    refusal = world.root.api("DELETE", "tenants/other/")
    assert refusal.status_code == 409
    assert "user sam" in refusal.json()["detail"]
    assert world.root.api("DELETE", "users/sam/").status_code == 204
    assert world.root.api("DELETE", "tenants/other/").status_code == 204
    assert world.root.api("DELETE", "tenants/default/").status_code == 409


@pytest.mark.django_db(transaction=True)
@pytest.mark.slow
def test_deleting_a_tenant_while_an_object_is_created_in_it_lets_exactly_one_win(world):
    def in_thread(request):
        try:
            return request().status_code
        finally:
            connection.close()

    second = Person("second", world.tenant, is_superuser=True)
    for round in range(8):
        name = world.root.create("tenants/", f"t{round}")["metadata"]["name"]
        create = partial(second.try_create, f"clusters/?tenant={name}", "c", rkeConfig={})
        with ThreadPoolExecutor(2) as threads:
            codes = tuple(threads.map(in_thread, [create, partial(world.root.api, "DELETE", f"tenants/{name}/")]))
        assert codes in ((201, 409), (404, 204))
