import pytest
from django.test import Client

from console.core.models import IdentityProvider
from tests.support.forms import submit
from tests.support.world import errors

from .helpers import DISCOVERY, ROUTE, START, reconcile_provider, refusal, sign_in

GROUPS = "spec.allowedGroups"


def test_only_a_superuser_adds_a_provider_and_only_a_valid_one(world):
    valid = {"issuer": "https://sso.invalid", "clientID": "moorage", "allowedGroups": ["staff"]}
    assert world.admin.try_create("identityproviders/", "x", **valid).status_code == 403
    for spec in [
        *({"issuer": issuer} for issuer in ("", "sso.invalid", "http://sso.invalid", "https://a:b@sso.invalid")),
        *({"issuer": issuer} for issuer in ("https://[:]", "https://sso.invalid:0", f"https://sso.invalid{DISCOVERY}")),
        {"caCertificate": "not PEM é"},
        {"usernamePrefix": "Corp "},
        {"groupDays": 0},
        {"allowedGroups": [" "]},
        {"allowedDomains": ["*.example.org"]},
        {"allowEveryone": True},
        {"allowedGroups": ["x" * 254]},
    ]:
        answer = world.root.try_create("identityproviders/", "x", **{**valid, **spec})
        assert list(errors(answer)) == [f"spec.{next(iter(spec))}"], spec


def test_a_provider_must_say_who_may_sign_in(world, corp):
    assert "or allow everyone" in errors(world.root.try_create("identityproviders/", "x", **corp.client))[GROUPS]
    assert world.root.patch(ROUTE, allowedGroups=["staff"]).json()["spec"]["allowEveryone"] is False
    assert list(errors(world.root.patch(ROUTE, allowedGroups=[]))) == [GROUPS]
    assert world.root.patch(ROUTE, allowedGroups=[], allowEveryone=True).status_code == 200
    assert "either everyone" in submit(world.root, f"/{ROUTE}edit/", allowed_groups="staff").text


@pytest.mark.slow
def test_groups_with_commas_between_them_must_be_quoted(world, corp):
    def save(typed):
        return submit(world.root, f"/{ROUTE}edit/", allowed_groups=typed, allow_everyone=None)

    for typed in ("eng, admins", "eng;admins", '"eng", "admins"'):
        assert "several groups?" in save(typed).text
    assert save('eng\r\n"Sales, north"\r\ncn=ops,ou=groups').status_code == 302
    assert submit(world.root, f"/{ROUTE}edit/").status_code == 302
    assert IdentityProvider.objects.get().allowed_groups == ["eng", "Sales, north", "cn=ops,ou=groups"]


def test_a_provider_with_users_cannot_be_deleted_or_change_its_issuer(world, corp):
    sign_in(corp)
    assert "user kim" in world.root.api("DELETE", ROUTE).json()["detail"]
    assert "spec.issuer" in errors(world.root.patch(ROUTE, issuer="https://other.invalid"))


@pytest.mark.slow
def test_a_wrong_issuer_or_secret_is_explained(world, corp):
    other = Client(SERVER_NAME="localhost")
    world.root.patch(ROUTE, issuer=f"{corp.issuer}/")
    assert reconcile_provider(world) == (
        "Unavailable",
        f"The provider calls itself {corp.issuer}. The issuer must be exactly that.",
    )
    assert "check its issuer" in refusal(sign_in(corp))
    submit(world.root, f"/{ROUTE}edit/", issuer=corp.issuer, new_secret="wrong")
    assert "client ID and secret" in refusal(sign_in(corp))
    world.root.patch(ROUTE, issuer="http://127.0.0.1:1")
    assert "Corp cannot be reached: connection refused" in other.get(START).text
    assert reconcile_provider(world)[1].endswith("connection refused.")


@pytest.mark.slow
def test_a_missing_or_unknown_scope_is_explained(world, corp):
    assert reconcile_provider(world) == ("Ready", "The provider answers.")
    world.root.patch(ROUTE, scopes=["profile"], allowedGroups=["dev"])
    assert "none of the groups" in refusal(sign_in(corp, groups=["dev"]))
    assert "Add groups to scopes" in reconcile_provider(world)[1]
    world.root.patch(ROUTE, scopes=["roles"])
    assert "invalid_scope" in refusal(sign_in(corp))
