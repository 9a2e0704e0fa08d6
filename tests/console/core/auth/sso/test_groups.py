from datetime import timedelta

import pytest
from django.utils import timezone

from console.core.models import IdentityProvider, Token, User
from tenancy.models import Namespace, Project
from tests.support.forms import submit
from tests.support.world import errors, reconcile_due

from .helpers import ROUTE, reconcile_provider, refusal, sign_in, token_of


@pytest.mark.slow
def test_only_the_provider_changes_a_users_groups(world, corp):
    sign_in(corp, groups=["dev"])
    assert submit(world.admin, "/users/kim/edit/").status_code == 302
    assert world.admin.patch("users/kim/", groups=["boss"]).status_code == 400
    assert world.admin.get("users/kim/")["spec"]["groups"] == ["dev"]


@pytest.mark.slow
def test_project_roles_go_with_the_group_and_those_given_by_hand_stay(world, corp):
    world.admin.create("projects/", "shop", memberGroups=["dev"], viewerGroups=["all"])
    world.admin.create("projects/", "cart", parentProjectName="shop")
    world.stranger.create("projects/", "theirs", memberGroups=["dev"])
    api = token_of(sign_in(corp, groups=["dev", "all"]))
    world.admin.create("projects/", "bank", members=["kim"], memberGroups=["dev"])

    def roles():
        seen = {name: each["role"] for name, each in api.get("/api/v1/portal/").json()["extension"].items()}
        bound = {each.name: role[0].name for each in Project.objects.all() if (role := each.roles().get("kim"))}
        assert seen == bound
        return seen

    assert roles() == {"shop": "member", "cart": "member", "bank": "member"}
    assert "Through dev" in world.admin.pages.get("/projects/cart/people/").text
    sign_in(corp, groups="all")
    assert roles() == {"shop": "viewer", "cart": "viewer", "bank": "member"}
    world.admin.patch("projects/shop/", viewerGroups=[])
    assert roles() == {"bank": "member"}


@pytest.mark.slow
def test_a_change_of_groups_reaches_the_bindings_of_namespaces(world, corp):
    def wakes(change):
        Namespace.objects.update(due_at=None)
        change()
        return Namespace.objects.get().due_at is not None

    world.admin.create("clusters/", "c", rkeConfig={})
    world.admin.create("projects/", "shop", viewerGroups=["all"], clusters={"c": {}})
    world.admin.create("projects/shop/namespaces/", "web")
    assert wakes(lambda: sign_in(corp, groups=["all"]))
    assert not wakes(lambda: sign_in(corp, groups=["all"]))
    assert wakes(lambda: sign_in(corp))
    assert wakes(lambda: world.admin.patch("projects/shop/", viewerGroups=[]))


@pytest.mark.slow
def test_the_platform_role_goes_with_the_group_and_one_given_by_hand_stays(world, corp):
    def administers():
        return api.get("/api/v1/users/mel/").status_code == 200

    api = token_of(browser := sign_in(corp, groups=["ops"]))
    assert not administers()
    world.admin.create("platforms/", "default", administratorGroups=["ops"])
    assert administers() and browser.get("/admin/").status_code == 200
    assert world.admin.get("platforms/default/")["spec"]["administrators"] == ["ada"]
    locked_out = api.patch("/api/v1/platforms/default/", {"spec": {"administratorGroups": []}}, "application/json")
    assert list(errors(locked_out)) == ["spec.administratorGroups"]
    sign_in(corp, "u2", preferred_username="lou", groups=["ops"])
    assert User.objects.get(name="lou").is_staff
    sign_in(corp)
    assert not administers()
    sign_in(corp, groups=["ops"])
    world.admin.patch("users/kim/", administrator=True)
    sign_in(corp)
    assert administers()
    world.root.api("DELETE", "platforms/default/")
    assert not User.objects.filter(administrator_by_group=True).exists()


@pytest.mark.slow
def test_groups_expire_for_someone_who_no_longer_signs_in(world, corp):
    world.admin.create("platforms/", "default", administratorGroups=["ops"])
    token_of(sign_in(corp, groups=["ops"]))
    for days, is_staff in ((29, True), (31, False)):
        User.objects.filter(name="kim").update(last_login=timezone.now() - timedelta(days=days))
        assert reconcile_provider(world)[0] == "Ready"
        assert Token.objects.get(user__name="kim").user.is_staff == is_staff


@pytest.mark.parametrize(
    ("change", "is_signed_in", "is_staff"),
    [
        ({"enabled": False}, False, False),
        ({"allowedGroups": ["dev"]}, False, False),
        ({"allowedGroups": ["ops"]}, False, True),
        ({"allowedDomains": []}, False, True),
        ({"allowedGroups": ["ops", "dev", "qa"], "displayName": "Other"}, True, True),
        ({"allowedGroups": [], "allowedDomains": [], "allowEveryone": True}, True, True),
    ],
)
@pytest.mark.slow
def test_shutting_people_out_ends_the_providers_sessions_and_their_groups(world, corp, change, is_signed_in, is_staff):
    audience = {"enabled": True, "allowedGroups": ["ops", "dev"], "allowedDomains": ["example.org"]}
    world.root.patch(ROUTE, **audience)
    world.admin.create("platforms/", "default", administratorGroups=["ops"])
    browser = sign_in(corp, groups=["ops"])
    api = token_of(browser)
    world.root.patch(ROUTE, **change)
    reconcile_due(IdentityProvider)
    assert (api.get(f"/api/v1/users/{world.admin.user.name}/").status_code == 200) == is_staff

    if not is_signed_in:
        world.root.patch(ROUTE, **audience)  # which brings no session back
    assert (browser.get("/tokens/").status_code == 200) == is_signed_in
    assert sign_in(corp, groups=["ops"]).get("/users/").status_code == 200


@pytest.mark.slow
def test_a_refused_sign_in_leaves_no_role_to_a_token(world, corp):
    world.admin.create("platforms/", "default", administratorGroups=["ops"])
    token_of(sign_in(corp, groups=["ops"]))
    world.root.patch(ROUTE, allowedGroups=["dev"])
    assert "none of the groups" in refusal(sign_in(corp, groups=["ops"]))
    assert not Token.objects.get(user__name="kim").user.is_staff


OVERAGE = {"_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {"endpoint": "https://graph.invalid/"}}}


@pytest.mark.slow
@pytest.mark.parametrize("claims", [OVERAGE, {"hasgroups": True}])
def test_groups_that_the_provider_leaves_out_are_neither_removed_nor_confirmed(world, corp, claims):
    sign_in(corp, groups=["dev"])
    before = User.objects.get(name="kim")
    assert "left your groups out" in refusal(sign_in(corp, **claims))
    after = User.objects.get(name="kim")
    assert (after.groups, after.last_login) == (["dev"], before.last_login)


@pytest.mark.slow
def test_groups_that_are_left_out_stop_only_someone_who_needs_them(world, corp):
    assert sign_in(corp, **OVERAGE).get("/").context["user"].groups == []
    world.root.patch(ROUTE, allowedGroups=["staff"])
    assert "left your groups out" in refusal(sign_in(corp, **OVERAGE))
    world.root.patch(ROUTE, groupsClaim="roles")
    assert sign_in(corp, roles=["staff"], **OVERAGE).get("/").context["user"].groups == ["staff"]
    assert "none of the groups" in refusal(sign_in(corp, **OVERAGE))
