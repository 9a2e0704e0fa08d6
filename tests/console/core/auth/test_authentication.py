from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from console.core.models import Token


@pytest.fixture
def secret(world):
    return world.member.create("tokens/", "ci", ttlDays=2)["status"]["token"]


def request_with(secret, scheme="Bearer"):
    return Client(SERVER_NAME="localhost").get("/api/v1/tokens/", headers={"Authorization": f"{scheme} {secret}"})


def test_a_tokens_secret_is_shown_only_once(world, secret):
    assert secret and not world.member.get("tokens/ci/")["status"]["token"]


def test_the_schemes_bearer_and_token_are_accepted_in_any_case(secret):
    codes = [request_with(secret, scheme).status_code for scheme in ("Bearer", "Token", "bearer", "Basic")]
    assert codes == [200, 200, 200, 401]


def test_a_tokens_last_use_is_recorded(world, secret):
    request_with(secret)
    assert world.member.get("tokens/ci/")["status"]["lastUsedAt"]


def test_a_token_expires(world, secret):
    Token.objects.filter(name="ci").update(created_at=timezone.now() - timedelta(days=3))
    assert request_with(secret).json()["detail"] == "This token has expired."
    assert [item["metadata"]["name"] for item in world.member.get("tokens/?phase=expired")["items"]] == ["ci"]


def test_deleting_a_token_revokes_it(world, secret):
    assert world.member.api("DELETE", "tokens/ci/").status_code == 204
    assert "revoked" in request_with(secret).json()["detail"]


def test_a_session_is_no_api_credential(world):
    assert world.root.pages.get("/api/v1/clusters/").status_code == 401
