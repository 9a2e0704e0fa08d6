"""What the token service grants. It needs no registry to be running."""

import base64
import json
from dataclasses import replace

import jwt
import pytest
from django.conf import settings
from django.test import Client

from console.core.models import Token
from tenancy.models import Namespace
from tenancy.registry import callers, pull_secrets

from .conftest import IMAGES, add_namespace, work

ALL = ["delete", "pull", "push"]


@pytest.fixture(autouse=True)
def external(site):
    site.configure(REGISTRY_URL="https://registry.invalid")  # never contacted


def ask(password, *scopes):
    basic = base64.b64encode(f"any:one:{password}".encode()).decode()
    return Client(SERVER_NAME="localhost").get("/auth/token", {"scope": scopes}, HTTP_AUTHORIZATION=f"Basic {basic}")


def claims(answer):
    assert answer.status_code == 200, answer.content
    return jwt.decode(answer.json()["token"], options={"verify_signature": False})


def granted(password, *repositories):
    access = claims(ask(password, *(f"repository:{each}:*" for each in repositories)))["access"]
    return {entry["name"]: entry["actions"] for entry in access}


def test_each_role_gets_its_actions_and_only_inside_a_space(shop):
    inside = ["default/web", "default/web/a/b", "default/charts/web/app"]
    outside = ["default", "web/app", "default/web2/app", "default/charts", "default/charts/app", "other/web/app"]
    malformed = ["default/web/../x", "default/web/APP", "default/web//a", "default/web/" + "a" * 250]
    for person, actions in ((shop.root, ALL), (shop.admin, ALL), (shop.member, ALL), (shop.viewer, ["pull"])):
        assert granted(person.token.secret, *inside, *outside, *malformed) == dict.fromkeys(inside, actions)
    assert granted(shop.stranger.token.secret, *inside) == {}


def test_a_token_has_only_known_actions_and_lasts_a_minute(shop):
    token = claims(ask(shop.root.token.secret, "registry:catalog:*", "repository:default/web/a:pull,fly", "nonsense"))
    assert token["access"] == [{"type": "repository", "name": "default/web/a", "actions": ["pull"]}]
    assert token["exp"] - token["iat"] == 60


def test_a_token_can_be_requested_with_an_oauth_post(shop):
    form = {"grant_type": "password", "password": shop.member.token.secret}
    form["scope"] = "repository:default/web/a:pull repository:default/web/b:push"
    posted = Client(SERVER_NAME="localhost", enforce_csrf_checks=True).post("/auth/token", form)
    assert [entry["actions"] for entry in claims(posted)["access"]] == [["pull"], ["push"]]


def test_an_api_tokens_limits_apply_to_the_registry(shop):
    shop.admin.create("projects/", "bank")
    shop.admin.create("projects/bank/imagenamespaces/", "vault")
    both = ("default/web/app", "default/vault/app")
    reader, robot = (shop.root.through_token(**spec).token for spec in ({"readOnly": True}, {"projectName": "shop"}))
    assert granted(reader.secret, *both) == {name: ["pull"] for name in both}
    assert granted(robot.secret, *both) == {"default/web/app": ALL}
    at_the_gateway = callers.caller_from_subject(claims(ask(reader.secret))["sub"]).rights(both[0])
    assert (at_the_gateway.actions, at_the_gateway.denial_reason) == ({"pull"}, "This token is read-only.")


def test_only_a_live_api_token_signs_in(shop):
    shop.admin.patch("users/vic/", enabled=False)
    Token.objects.filter(user=shop.member.user).update(created_at="2000-01-01T00:00Z")
    for password, words in {
        "": "API token",
        "correct horse battery": "API token",
        "moorage_unknown": "unknown",
        "moorage-pull_\0": "pull secret",
        shop.viewer.token.secret: "disabled",
        shop.member.token.secret: "expired",
    }.items():
        answer = ask(password, "repository:default/web/app:pull")
        assert (answer.status_code, words in answer.json()["errors"][0]["message"]) == (401, True), password
    for header in ("", "Basic é", "Basic /w=="):
        assert shop.admin.pages.get("/auth/token", HTTP_AUTHORIZATION=header).status_code == 401


def test_a_pull_secret_covers_sub_projects_and_ends_with_its_namespace(shop):
    shop.admin.create("projects/", "team", parentProjectName="shop", clusters={"c": {}})
    shop.admin.create("projects/team/imagenamespaces/", "team")
    above, below = add_namespace("shop", "above"), add_namespace("team", "below")
    text = pull_secrets.docker_config(above)
    assert text == pull_secrets.docker_config(Namespace.objects.get(pk=above.pk))
    first, second = json.loads(text)["auths"]["registry.invalid"]["password"], pull_secrets.password(below)
    both = ("default/web/app", "default/team/app")
    assert granted(first, *both) == {key: ["pull"] for key in both}
    assert granted(second, *both) == {"default/team/app": ["pull"]}
    assert ask(second.replace(below.uid.hex, above.uid.hex)).status_code == 401
    assert (
        Client(SERVER_NAME="localhost").get("/api/v1/projects/", HTTP_AUTHORIZATION=f"Bearer {first}").status_code
        == 401
    )
    Namespace.objects.filter(pk=above.pk).update(pull_epoch=1)
    below.delete()
    assert [ask(each).status_code for each in (first, second)] == [401, 401]


@pytest.mark.slow
@pytest.mark.parametrize(("url", "remedy"), [("", "apt-get install docker-registry"), ("none", "turned off")])
def test_with_no_registry_everything_says_what_to_do(shop, monkeypatch, url, remedy):
    monkeypatch.setattr(settings, "MOORAGE", replace(settings.MOORAGE, registry_url=url, registry_program=None))
    work()
    status = shop.member.get(IMAGES)["status"]
    assert (status["phase"], status["path"]) == ("Pending", "")
    page, listed = shop.member.pages.get(f"/{IMAGES}").text, shop.member.get(f"{IMAGES}repositories/")
    assert all(remedy in each for each in (status["message"], page, listed["message"], ask("").text))
    assert pull_secrets.docker_config(add_namespace("shop", "prod")) is None
    shop.member.api("DELETE", IMAGES)
    work()
    assert shop.member.api("GET", IMAGES).status_code == 404
