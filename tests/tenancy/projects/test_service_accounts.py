import copy
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from clusters.models import Cluster
from console.core.models import Token, User
from console.core.resource import writes
from console.core.values.problems import Invalid
from console.site.alerts import sync
from tenancy.models import Project, ServiceAccount
from tests.console.site.apply.helpers import by_api
from tests.support.forms import submit
from tests.support.world import PASSWORD, Person, errors
from tests.tenancy.conftest import on, work

pytestmark = pytest.mark.slow
CI = "sa:default:ci"


def with_secret(person, token):
    other = copy.copy(person)
    other._api = Client(SERVER_NAME="localhost", headers={"Authorization": f"Bearer {token['status']['token']}"})
    return other


def account(manager, name="ci", **spec):
    manager.create("serviceaccounts/", name, **spec)
    return manager.through_token(serviceAccountName=name)


def names(person, route):
    return [item["metadata"]["name"] for item in person.get(route)["items"]]


@pytest.fixture
def owner(shop):
    person = Person("oli", shop.tenant)
    shop.admin.patch("projects/shop/", owners=["oli"])
    return person


def test_it_has_no_right_of_its_maker_and_takes_the_same_roles_as_a_person(shop):
    ci = account(shop.admin)
    assert (names(ci, "clusters/"), names(ci, "projects/")) == ([], [])
    shop.admin.patch("clusters/prod/", owners=[CI])
    shop.admin.patch("projects/shop/", viewers=[CI])
    assert (names(ci, "clusters/"), names(ci, "projects/")) == (["prod"], ["shop"])
    shop.admin.create("platforms/", "default", administrators=["ada", CI])
    assert ci.try_create("users/", "new").status_code == 201


def test_it_outlives_its_maker_and_is_audited_as_itself(shop):
    ci = account(shop.admin)
    shop.admin.patch("clusters/prod/", owners=[CI])
    assert shop.root.api("DELETE", "users/ada/").status_code == 204
    assert ci.patch("clusters/prod/", description="By a pipeline").status_code == 200
    entry = shop.root.get("audit/?limit=1")["items"][0]["spec"]
    assert (entry["userName"], entry["tokenName"]) == (CI, ci.token.name)


def test_it_is_no_user_and_cannot_sign_in(shop):
    account(shop.admin)
    assert (
        CI not in names(shop.root, "users/") and shop.root.patch(f"users/{CI}/", password=PASSWORD).status_code == 404
    )
    assert errors(shop.root.try_create("users/", "sa:default:other")).keys() == {"metadata.name"}
    with pytest.raises(Invalid, match="cannot sign in"):
        writes.edit(None, User.objects.get(name=CI), lambda user: setattr(user, "new_password", PASSWORD))
    browser = Client(SERVER_NAME="localhost")
    browser.force_login(User.objects.get(name=CI))
    assert browser.get("/")["Location"].startswith("/accounts/login/")


def test_disabling_it_stops_its_tokens_and_deleting_it_takes_its_roles(shop):
    ci = account(shop.admin)
    shop.admin.patch("clusters/prod/", viewers=[CI])
    shop.admin.patch("serviceaccounts/ci/", enabled=False)
    assert ci.api("GET", "clusters/").status_code == 401
    shop.admin.patch("serviceaccounts/ci/", enabled=True)
    assert names(ci, "clusters/") == ["prod"]
    assert shop.admin.api("DELETE", "serviceaccounts/ci/").status_code == 204
    assert (ci.api("GET", "clusters/").status_code, Cluster.objects.get(name="prod").viewers) == (401, [])
    assert names(account(shop.admin), "clusters/") == []


def test_an_owner_makes_one_for_the_project_alone(shop, owner):
    ci = account(owner, projectName="shop")
    ci.create("projects/shop/namespaces/", "web", hard={"cpu": 1})
    assert Project.objects.get().roles()[CI][0].name == "member"
    assert owner.try_create("serviceaccounts/", "wide").status_code == 403
    assert shop.member.try_create("serviceaccounts/", "mine", projectName="shop").status_code == 403
    assert shop.member.try_create("tokens/", "", serviceAccountName="ci").status_code == 403
    owner.patch("serviceaccounts/ci/", role="Viewer")
    assert ci.try_create("projects/shop/namespaces/", "more", hard={"cpu": 1}).status_code == 403


def test_a_projects_account_gets_no_role_elsewhere(shop, owner):
    """Its owners make its tokens, and would gain that role."""
    account(owner, projectName="shop")
    for route, field in (("clusters/prod/", "owners"), ("projects/shop/", "viewers")):
        assert "belongs to a project" in errors(shop.admin.patch(route, **{field: [CI]}))[f"spec.{field}"]


def test_it_ends_with_its_project(shop, owner):
    owner.create("projects/", "web", parentProjectName="shop", clusters=on(cpu=1))
    ci = account(owner, projectName="web")
    shop.admin.api("DELETE", "projects/shop/")
    work()
    assert (ci.api("GET", "projects/").status_code, User.objects.filter(name=CI).exists()) == (401, False)


def test_it_cannot_prolong_its_own_access(shop, owner):
    ci = account(owner, projectName="shop", role="owner")
    assert ci.try_create("tokens/", "").status_code == 403
    assert ci.try_create("tokens/", "", serviceAccountName="ci").status_code == 403
    assert ci.api("POST", f"tokens/{ci.token}/rotate/").status_code == 403


def test_another_tenants_account_is_not_found(shop):
    account(shop.admin)
    refused = shop.stranger.try_create("tokens/", "", serviceAccountName="ci")
    assert errors(refused) == {"spec.serviceAccountName": "There is no service account named 'ci'."}


def test_a_rotated_token_stops_at_once_or_after_its_grace_period(shop):
    first = account(shop.admin)
    made = shop.admin.api("POST", f"tokens/{first.token}/rotate/").json()
    second, name = with_secret(first, made), made["metadata"]["name"]
    assert (first.api("GET", "portal/").status_code, second.get("portal/")["metadata"]["name"]) == (401, CI)
    third = with_secret(first, shop.admin.api("POST", f"tokens/{name}/rotate/", {"graceSeconds": 60}).json())
    assert second.api("GET", "portal/").status_code == third.api("GET", "portal/").status_code == 200
    assert shop.admin.api("POST", f"tokens/{name}/rotate/").status_code == 409
    Token.objects.filter(name=name).update(ends_at=timezone.now())
    assert (second.api("GET", "portal/").status_code, names(shop.admin, "tokens/?phase=Expired")) == (401, [name])


def test_a_persons_token_keeps_its_limits_and_only_they_rotate_it(shop):
    token = shop.member.through_token(readOnly=True, projectName="shop", ttlDays=7).token
    assert shop.admin.api("POST", f"tokens/{token}/rotate/").status_code == 403
    spec = shop.member.api("POST", f"tokens/{token}/rotate/").json()["spec"]
    assert (spec["userName"], spec["readOnly"], spec["projectName"], spec["ttlDays"]) == ("mel", True, "shop", 7)


def test_a_token_that_is_in_use_and_expires_soon_is_raised(shop):
    ci = account(shop.admin)
    ci.get("portal/")
    Token.objects.update(created_at=timezone.now() - timedelta(days=80))
    sync.update()
    assert [item["spec"]["title"] for item in shop.admin.get("attention/")["items"]] == [
        f"Token {ci.token} expires soon"
    ]


def test_the_pages_make_an_account_and_its_token_and_rotate_it(shop, owner):
    assert submit(owner, "/serviceaccounts/_new/?project=shop", name="ci").status_code == 302
    shown = submit(owner, "/tokens/_new/?serviceAccount=ci", name="deploy")
    assert shown.context["object"].secret in shown.text and Token.objects.get(name="deploy").user.name == CI
    assert submit(owner, "/tokens/deploy/rotate/").context["object"].name.startswith("deploy-")
    assert "deploy-" in owner.pages.get("/serviceaccounts/ci/").text


def test_one_file_makes_accounts_and_the_roles_that_name_them(shop):
    document = "---\napiVersion: moorage.io/v1\nkind: {}\nmetadata: {{name: {}}}\nspec: {}\n".format
    text = document("ServiceAccount", "deploy", "{projectName: bank, role: owner}")
    text += document("Project", "bank", f"{{members: ['{CI}']}}") + document("ServiceAccount", "ci", "{}")
    assert set(by_api(shop.admin, text).actions.values()) == {"create"}
    assert set(by_api(shop.admin, text).actions.values()) == {"unchanged"}
    assert ServiceAccount.objects.get(name="deploy").user.project_role == "owner"


def test_a_list_says_how_to_name_an_account(shop):
    shop.admin.create("serviceaccounts/", "ci")
    refused = errors(shop.admin.patch("clusters/prod/", owners=["ci"]))
    assert refused == {"spec.owners": f"There is no user named 'ci'. For the service account, write {CI}."}
