"""Users and role bindings: nobody gains a right."""

import pytest

from clusters.models import Cluster
from console.core.models import User
from tenancy.models import Project
from tests.console.site.apply.helpers import by_api

from .objects import binding, cluster, cluster_binding, project, rancher, user, warned

ISSUER = "https://sso.invalid/realms/staff"
AUTH_CONFIG = rancher("AuthConfig", "keycloakoidc", enabled=True, issuer=f"{ISSUER}/")
PRIYA = rancher(
    "User", "u-priya", displayName="Priya Nair", principalIds=["keycloakoidc_user://s-1", "local://u-priya"]
)
DEVS = binding("", "project-member", groupPrincipalName="keycloakoidc_group://devs")
EVERYTHING = {"apiGroups": ["*"], "resources": ["*"]}


def roles(name="shop", model=Project):
    found = model.objects.get(name=name)
    lists = {role.name: (*getattr(found, role.users_field), *getattr(found, role.groups_field)) for role in model.ROLES}
    return {holder: role for role, holders in lists.items() for holder in holders}


def add_provider(world, name="corp", issuer=ISSUER):
    world.root.create("identityproviders/", name, issuer=issuer, clientID="m", clientSecret="s", allowEveryone=True)


@pytest.mark.parametrize(
    ("template", "role", "is_listed"),
    [
        ("project-owner", "owner", False),
        ("project-member", "member", False),
        ("read-only", "viewer", False),
        ("edit", "viewer", True),
        ("workloads-view", None, True),
        ("create-ns", None, True),
        ("cluster-owner", None, True),
        ("rt-gone", None, True),
        ("", None, True),
    ],
)
def test_a_project_binding_gives_no_more_than_it_covers(world, template, role, is_listed):
    outcome = by_api(world.admin, project() + user("kim") + binding("kim", template))
    assert (roles().get("kim"), bool(warned(outcome, "kim as"))) == (role, is_listed)


@pytest.mark.parametrize(
    ("fields", "role"),
    [
        ({"roleTemplateNames": ["rt-2"]}, "viewer"),
        ({"roleTemplateNames": ["project-member", "secrets-view"]}, "member"),
        ({"displayName": "Project Member", "rules": [{"apiGroups": [""], "resources": ["*"], "verbs": ["*"]}]}, None),
        ({"rules": [{**EVERYTHING, "verbs": ["get", "list", "watch"]}]}, "viewer"),
        ({"rules": [{**EVERYTHING, "verbs": ["list"]}]}, None),
        ({"rules": [{**EVERYTHING, "verbs": ["*"]}]}, "member"),
        ({"rules": [{**EVERYTHING, "verbs": ["*"], "resourceNames": ["web"]}]}, None),
        ({"rules": [{**EVERYTHING, "verbs": ["*"]}], "external": True}, None),
    ],
)
def test_a_custom_template_counts_by_what_it_inherits_and_allows(world, fields, role):
    templates = rancher("RoleTemplate", "rt-1", **fields)
    templates += rancher("RoleTemplate", "rt-2", roleTemplateNames=["rt-1", "read-only"])
    assert warned(by_api(world.admin, project() + user("kim") + binding("kim", "rt-1") + templates), "kim as")
    assert roles().get("kim") == role


@pytest.mark.parametrize(
    ("template", "in_projects", "on_cluster"),
    [
        ("cluster-owner", "owner", "owner"),
        ("cluster-admin", "member", "viewer"),
        ("rt-reader", "viewer", "viewer"),
        ("projects-view", "viewer", None),
        ("view", "viewer", None),
        ("cluster-member", None, None),
    ],
)
def test_a_cluster_binding_reaches_only_that_cluster_and_its_projects(world, prod, template, in_projects, on_cluster):
    reader = rancher("RoleTemplate", "rt-reader", rules=[{**EVERYTHING, "verbs": ["get", "list", "watch"]}])
    text = cluster() + project() + project("Bank", "c-2:p-2") + user("kim") + cluster_binding("kim", template) + reader
    assert bool(warned(by_api(world.admin, text), f"kim as {template}")) == (on_cluster != "owner")
    assert (roles().get("kim"), roles("prod", Cluster).get("kim")) == (in_projects, on_cluster)
    assert (roles("bank"), User.objects.get(name="kim").is_staff) == ({}, False)
    assert set(by_api(world.admin, text).actions.values()) == {"unchanged"}


def test_a_later_export_takes_a_clusters_owner_away_and_keeps_those_named_here(world, prod):
    people = cluster() + user("kim") + user("lou")
    by_api(world.admin, people + cluster_binding("kim", "cluster-owner"))
    world.admin.patch("clusters/prod/", viewers=["mel"])
    by_api(world.admin, people)
    assert roles("prod", Cluster) == {"kim": "owner", "mel": "viewer"}
    by_api(world.admin, people + cluster_binding("lou", "cluster-owner"))
    assert roles("prod", Cluster) == {"lou": "owner", "mel": "viewer"}


def test_an_administrator_names_no_owner_of_a_cluster_of_local_hosts(world):
    world.local_cluster("prod")
    export = cluster() + project() + user("kim") + cluster_binding("kim", "cluster-owner")
    assert not by_api(world.root, cluster() + project()).errors
    outcome = by_api(world.admin, export)
    assert (roles("prod", Cluster), len(warned(outcome, "no right to the cluster itself"))) == ({}, 1)


def test_a_binding_that_is_being_deleted_or_has_two_subjects_gives_nothing(world):
    deleted = binding("kim", "project-member", metadata={"deletionTimestamp": "2026-03-01T00:00:00Z"})
    outcome = by_api(world.admin, project() + user("kim") + deleted + binding("kim", "read-only", groupName="g"))
    assert (roles(), len(warned(outcome, "being deleted") + warned(outcome, "exactly one"))) == ({}, 2)


def test_a_user_of_the_same_name_gets_the_roles_only_once_marked(world):
    text = project() + user("mel", displayName="Another Mel") + binding("mel", "project-member")
    assert (len(warned(by_api(world.admin, text), "may be someone else")), roles()) == (1, {})
    world.admin.api("PATCH", "users/mel/", {"metadata": {"annotations": {"moorage.io/rancher-id": "u-mel"}}})
    assert by_api(world.admin, text).actions == {"shop": "update", "mel": "unchanged"}
    assert (roles(), User.objects.get(name="mel").has_usable_password()) == ({"mel": "member"}, True)


def test_a_name_that_is_taken_or_invalid_is_changed(world):
    theirs = world.stranger.user.name
    namesakes = [rancher("User", f"u-{number}", displayName="Kim") for number in "12"]
    text = "".join(namesakes) + user("kim") + user(theirs) + user("j", username="Jörg Ø")
    assert list(by_api(world.admin, text).actions) == ["kim-u-1", "kim-u-2", "kim", f"{theirs}-u-{theirs}", "jorg-o"]
    assert set(by_api(world.admin, text).actions.values()) == {"unchanged"}


def test_a_later_export_takes_rights_away_and_keeps_what_was_changed_here(world):
    people = project() + "".join(map(user, ("kim", "lou", "max", "ned")))
    by_api(world.admin, people + "".join(binding(name, "project-member") for name in ("kim", "lou", "max")))
    world.admin.patch("projects/shop/", members=["kim", "lou", "mel"])
    world.admin.patch("users/ned/", enabled=False)
    by_api(world.admin, people + binding("kim", "read-only") + binding("max", "project-member"))
    assert (roles(), User.objects.get(name="ned").is_active) == ({"kim": "viewer", "mel": "member"}, False)
    by_api(world.admin, project() + user("kim", enabled=False))
    assert (roles(), User.objects.get(name="kim").is_active) == ({"kim": "viewer", "mel": "member"}, False)


def test_users_and_groups_are_linked_once_their_provider_is_here(world):
    attribute = rancher("UserAttribute", "u-priya", ExtraByProvider={"keycloakoidc": {"username": ["pn@example.org"]}})
    text = AUTH_CONFIG + project() + PRIYA + attribute + DEVS
    assert (len(warned(by_api(world.admin, text), "with this issuer")), roles()) == (1, {})
    add_provider(world)
    assert by_api(world.admin, text).actions == {"shop": "update", "pn@example.org": "update"}
    linked = User.objects.get(subject="s-1")
    assert (linked.identity_provider.name, roles()) == ("corp", {"devs": "member"})
    assert set(by_api(world.admin, text).actions.values()) == {"unchanged"}


def test_someone_who_has_signed_in_already_is_found_by_their_subject(world):
    add_provider(world)
    world.admin.create("users/", "pn", identityProviderName="corp", subject="s-1")
    by_api(world.admin, AUTH_CONFIG + project() + PRIYA + binding("priya", "read-only"))
    assert roles() == {"pn": "viewer"}


@pytest.mark.parametrize("issuers", [["https://other.invalid"], [ISSUER, "https://other.invalid"]])
def test_a_group_gets_no_role_where_another_provider_could_fill_it(world, issuers):
    for number, issuer in enumerate(issuers):
        add_provider(world, f"p{number}", issuer)
    assert (len(warned(by_api(world.admin, AUTH_CONFIG + project() + DEVS), "other people")), roles()) == (1, {})


def test_a_directorys_groups_get_no_role(world):
    add_provider(world)
    group = binding("", "project-member", groupPrincipalName="openldap_group://cn=devs,dc=example,dc=org")
    outcome = by_api(world.admin, rancher("AuthConfig", "openldap", enabled=True) + project() + group)
    assert (len(warned(outcome, "not those of OpenID Connect")), roles()) == (1, {})
