"""Tokens that are read-only, or limited to a project."""

import io
import json

import pytest
from django.core.management import CommandError, call_command

from console.core import kinds
from console.core.auth.authentication import limits_of
from console.core.models import AuditEntry, Token
from tests.support.forms import submit
from tests.support.world import errors
from tests.tenancy.conftest import on, work

pytestmark = pytest.mark.slow

WEB = "projects/shop/namespaces/prod-web/"


@pytest.fixture
def two(shop):
    """mel is a member of `shop` and of `bank`, and each has a namespace."""
    shop.admin.create("projects/", "bank", members=["mel"], clusters=on())
    shop.admin.create("projects/", "cart", parentProjectName="shop", clusters=on(cpu=1))
    shop.admin.create("projects/shop/namespaces/", "prod-web", hard={"cpu": 1})
    shop.member.create("projects/bank/namespaces/", "prod-vault")
    work()
    return shop


def names(person, route):
    return [each["metadata"]["name"] for each in person.get(route)["items"]]


def manifest(kind, name, **spec):
    return json.dumps({"apiVersion": "moorage.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})


def test_a_read_only_token_sees_all_and_changes_or_takes_nothing(two):
    reader = two.root.through_token(readOnly=True)
    assert names(reader, "projects/") == ["bank", "cart", "shop"]
    assert "kind: Project" in reader.api("GET", "tenants/default/export/").text
    before = AuditEntry.objects.count()
    for method, route, body in [
        ("POST", "tokens/", {}),
        ("POST", "apply/", manifest("User", "friend", password="a password of mine")),
        ("POST", "clusters/prod/kubeconfig/", {}),
        ("POST", f"{WEB}certificate/", {}),
        ("PATCH", reader.token.url(), {"spec": {"readOnly": False}}),
        ("PUT", "users/mel/", {}),
        ("DELETE", "projects/bank/", None),
    ]:
        answer = reader.api(method, route, body)
        assert (answer.status_code, answer.json()["detail"]) == (403, "This token is read-only."), route
    assert AuditEntry.objects.count() == before
    assert not limits_of(reader.api("GET", "portal/").renderer_context["request"]).may_write


@pytest.mark.parametrize(
    "role", ["root", *(pytest.param(role, marks=pytest.mark.slow) for role in ("admin", "member"))]
)
def test_a_project_token_is_a_member_of_that_project_and_no_more(two, role):
    robot = getattr(two, role).through_token(projectName="shop")
    assert names(robot, "projects/") == sorted(robot.get("portal/")["projects"]) == ["cart", "shop"]
    assert names(robot, "namespaces/") == ["prod-web"]
    for plural, kind in kinds.by_plural().items():
        if not kind.model.parent_field and plural not in ("projects", "tenants"):
            assert names(robot, f"{plural}/") == [], plural
    for route in ("events/?limit=1000", "usage/", "tenants/default/export/"):
        text = robot.api("GET", route).text
        assert "shop" in text and "bank" not in text and "kind: Cluster" not in text, route

    robot.create("projects/shop/namespaces/", "prod-more", hard={"cpu": 1})
    robot.create("projects/", "till", parentProjectName="cart")
    for expected, method, route, body in [
        (403, "GET", "audit/", None),
        (403, "POST", "tokens/", {"spec": {"projectName": "shop"}}),
        (403, "POST", "users/", {"metadata": {"name": "friend"}}),
        (403, "POST", "apply/", manifest("Project", "top")),
        (403, "POST", "apply/", manifest("Project", "bank", displayName="Mine")),
        (403, "POST", "apply/", manifest("Tenant", "mine")),
        (403, "PATCH", "projects/shop/", {"spec": {"clusters": on(cpu=99)}}),
        (403, "PATCH", "projects/cart/", {"spec": {"parentProjectName": None}}),
        (400, "PATCH", "projects/cart/", {"spec": {"parentProjectName": "bank"}}),
        (403, "PATCH", WEB, {"spec": {"podSecurity": "privileged"}}),
        (400, "POST", "projects/shop/nsemigrations/", {"spec": {"namespace": "prod-web", "destination": "bank"}}),
        (404, "POST", "clusters/prod/kubeconfig/", {}),
        (404, "POST", "projects/bank/namespaces/prod-vault/certificate/", {}),
        (404, "GET", "projects/bank/export/", None),
        (404, "DELETE", getattr(two, role).token.url(), None),
    ]:
        assert robot.api(method, route, body).status_code == expected, (route, body)
    assert limits_of(robot.api("GET", "portal/").renderer_context["request"]).project_name == "shop"
    assert two.root.get("users/ada/")["spec"]["administrator"]


def test_a_project_token_has_at_most_its_users_rights_and_is_deleted_with_the_project(two):
    watcher, robot = (person.through_token(projectName="cart") for person in (two.viewer, two.member))
    assert watcher.try_create("projects/cart/imagenamespaces/", "x").status_code == 403
    two.admin.patch("projects/shop/", members=[])
    assert names(robot, "projects/") == []
    two.admin.api("DELETE", "projects/cart/")
    work()
    assert watcher.api("GET", "projects/").status_code == 401


def test_a_tokens_project_must_be_visible_and_cannot_be_changed(two):
    for name in ("bank", "missing"):
        refusal = errors(two.viewer.try_create("tokens/", "t", projectName=name))
        assert refusal == {"spec.projectName": f"There is no project named '{name}'."}
    assert submit(two.viewer, "/tokens/_new/", name="t", project_name="shop", read_only="on").status_code == 200
    assert submit(two.viewer, "/tokens/t/edit/", description="Kept").status_code == 302
    assert Token.objects.get(name="t").rights == "Read in shop"
    assert set(errors(two.viewer.patch("tokens/t/", readOnly=False, projectName="cart"))) == {
        "spec.readOnly",
        "spec.projectName",
    }
    secret = call_command("token", "mel", "--read-only", "--project=bank", stdout=io.StringIO())
    assert Token.find(secret).rights == "Read in bank"
    with pytest.raises(CommandError, match="--project: There is no project"):
        call_command("token", "vic", "--project=bank")
