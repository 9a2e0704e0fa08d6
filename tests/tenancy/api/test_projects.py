"""The rules of the tree, through the API."""

import pytest

from console.core.models import Event
from tenancy.models import ImageNamespace, Namespace, Project
from tenancy.models.projects import MAX_DEPTH
from tests.support.world import Person, errors
from tests.tenancy.conftest import on, used, work

NAMESPACES, MOVES = "projects/shop/namespaces/", "projects/shop/nsemigrations/"


def child(person, name, parent="shop", **spec):
    return person.try_create("projects/", name, parentProjectName=parent, **spec)


def test_a_quota_error_names_the_limit_the_request_and_what_is_free(shop):
    assert child(shop.member, "a", clusters=on(cpu=3)).status_code == 201
    refusal = "The project 'shop' limits cpu on prod to 4: 2 was asked, and 1 is free."
    assert errors(child(shop.member, "b", clusters=on(cpu=2))) == {"spec.clusters.prod.hard.cpu": refusal}
    assert errors(shop.member.try_create(NAMESPACES, "n", hard={"requests.cpu": "2000m"})) == {
        "spec.hard.requests.cpu": refusal
    }
    shop.member.create(NAMESPACES, "n", hard={"cpu": 0.5, "pods": "3"})
    status = shop.viewer.get("projects/shop/")["status"]
    assert status["clusters"] == {
        "prod": {"used": {"cpu": "3500m", "pods": "3"}, "consumed": {"cpu": "0", "pods": "0"}}
    }
    assert (status["calculatedChildProjects"], status["calculatedNamespaces"]) == (["a"], ["n"])


def test_a_child_can_grow_into_free_quota_and_a_parent_can_shrink_to_what_is_allocated(teams):
    teams.admin.create("projects/", "top", clusters=on(cpu=10))
    for name, cpu in (("four", 4), ("three", 3)):
        child(teams.admin, name, "top", clusters=on(cpu=cpu))
    for project, too_far, furthest in (("four", "7001m", 7), ("four", -1, 4), ("top", "6999m", 7)):
        assert teams.admin.patch(f"projects/{project}/", clusters=on(cpu=too_far)).status_code == 400
        assert teams.admin.patch(f"projects/{project}/", clusters=on(cpu=furthest)).status_code == 200
    assert used(teams.admin, "top") == {"cpu": "7"}


@pytest.mark.parametrize(
    ("project", "clusters", "field", "words"),
    [
        ("a", on("test", cpu=1), "test", "has no cluster named 'test'. It has prod."),
        ("a", {"prod": {"hard": {"cpu": None, "pods": 1}}}, "prod.hard.cpu", "so this needs a limit too. 4 is free."),
        ("shop", {"prod": None}, "prod", "in use by project a."),
        ("shop", on(memory="1Gi"), "prod.hard.memory", "First limit memory on prod for project a."),
        ("shop", on(cpu=1), "prod.hard.cpu", "1 was asked for cpu on prod, but 2 is allocated to project a."),
        ("shop", on("nowhere"), "nowhere", "no cluster named 'nowhere'"),
        ("shop", {"test": {"cpu": 1}}, "test.cpu", "Limits go inside 'hard'."),
        ("shop", {"test": 4}, "test", "Expected an object"),
    ],
)
def test_limits_that_do_not_fit_are_refused(shop, project, clusters, field, words):
    child(shop.admin, "a", clusters=on(cpu=2))
    before = shop.admin.get("projects/")["items"]
    assert words in errors(shop.admin.patch(f"projects/{project}/", clusters=clusters))[f"spec.clusters.{field}"]
    assert shop.admin.get("projects/")["items"] == before


@pytest.mark.slow
def test_roles_are_inherited_and_a_project_is_changed_only_from_above(shop):
    lower = Person("lou", shop.tenant)
    child(shop.member, "team", clusters=on(cpu=2), members=["lou"])
    child(lower, "deep", "team", clusters=on(cpu=1))
    shop.member.create("projects/deep/namespaces/", "n", hard={"cpu": 1})
    for person, statuses in {
        shop.member: [403, 200, 200, 200],
        lower: [404, 403, 200, 200],
        shop.viewer: [403] * 4,
        shop.stranger: [404] * 4,
    }.items():
        routes = ("projects/shop/", "projects/team/", "projects/deep/", "projects/deep/namespaces/n/")
        assert [person.api("PATCH", route, {}).status_code for route in routes] == statuses, person.user
        assert [person.api("GET", route).status_code == 200 for route in routes] == [each != 404 for each in statuses]
    assert "a member of a project above it" in shop.member.patch("projects/shop/", clusters=on(cpu=9)).text
    assert shop.member.try_create("projects/", "top").status_code == 403
    assert lower.patch("projects/deep/", parentProjectName=None).status_code == 403
    assert shop.viewer.try_create(NAMESPACES, "n", hard={"cpu": 0}).status_code == 403
    assert shop.member.api("GET", "clusters/prod/").status_code == 404
    assert {each["metadata"]["name"] for each in lower.get("projects/")["items"]} == {"team", "deep"}
    assert {each.subject_name for each in Event.objects.for_user(lower.user)} >= {"team", "deep", "n"}
    assert "shop" not in {each.subject_name for each in Event.objects.for_user(lower.user)}


@pytest.mark.slow
def test_hidden_objects_give_the_same_error_as_missing_ones(shop):
    shop.stranger.create("projects/", "own")
    for field, theirs, spec in (
        ("clusters", "prod", on),
        ("parentProjectName", "shop", str),
        ("members", "mel", lambda name: [name]),
    ):
        real, unreal = (shop.stranger.patch("projects/own/", **{field: spec(name)}) for name in (theirs, "absent"))
        assert (real.status_code, real.text.replace(theirs, "absent")) == (400, unreal.text)
    shop.admin.create("projects/", "hidden", clusters=on())
    shop.member.create(NAMESPACES, "n", hard={"cpu": 1})
    work()
    for ask in (
        lambda name: child(shop.member, "x", name),
        lambda name: shop.member.try_create(MOVES, "n", destination=name),
    ):
        assert errors(ask("hidden")).keys() == errors(ask("absent")).keys()
        assert ask("hidden").text.replace("hidden", "absent") == ask("absent").text


@pytest.mark.slow
def test_only_a_superuser_shares_the_consoles_own_machine(teams):
    teams.local_cluster("lab")
    assert (
        "only a superuser" in errors(teams.admin.try_create("projects/", "p", clusters=on("lab")))["spec.clusters.lab"]
    )
    teams.root.create("projects/", "p", clusters=on("lab"))
    for spec in ({"adopt": True}, {"podSecurity": "privileged"}):
        assert teams.admin.try_create("projects/p/namespaces/", "n", **spec).status_code == 403


@pytest.mark.slow
def test_a_move_carries_the_subtree_its_people_and_its_quota(shop):
    shop.admin.create("projects/", "bank", clusters=on(cpu=2))
    child(shop.admin, "team", clusters=on(cpu=3))
    child(shop.admin, "deep", "team", clusters=on(cpu=1))
    assert "3 was asked, and 2 is free" in shop.admin.patch("projects/team/", parentProjectName="bank").text
    for parent in ("team", "deep"):
        assert "cycle" in errors(shop.admin.patch("projects/team/", parentProjectName=parent))["spec.parentProjectName"]
    assert shop.admin.patch("projects/team/", parentProjectName="bank", clusters=on(cpu=2)).status_code == 200
    assert [used(shop.admin, name)["cpu"] for name in ("shop", "bank", "team")] == ["0", "2", "1"]
    assert shop.member.api("GET", "projects/deep/").status_code == 404
    assert {each.name for each in Project.objects.get(name="deep").ancestry} == {"bank", "team", "deep"}


@pytest.mark.slow
def test_nesting_is_bounded(teams):
    for depth in range(MAX_DEPTH):
        teams.admin.create("projects/", f"p{depth}", parentProjectName=f"p{depth - 1}" if depth else "")
    teams.admin.create("projects/", "other")
    assert "at most 32 deep" in child(teams.admin, "x", f"p{MAX_DEPTH - 1}").text
    assert "at most 32 deep" in teams.admin.patch("projects/p0/", parentProjectName="other").text


@pytest.mark.slow
def test_a_lock_blocks_changes_but_not_the_removal_of_users(shop):
    child(shop.admin, "team", clusters=on(cpu=1), members=["vic"])
    shop.member.create(NAMESPACES, "n", hard={"cpu": 1})
    work()
    assert shop.member.api("POST", "projects/shop/lock/").status_code == 403
    assert shop.admin.api("POST", "projects/shop/lock/").json()["status"]["locked"] is True
    for answer in (
        child(shop.member, "other", clusters=on(cpu=1)),
        shop.member.try_create(NAMESPACES, "m", hard={"cpu": 1}),
        shop.member.try_create("projects/shop/chartgroups/", "c"),
        shop.member.patch(f"{NAMESPACES}n/", hard={"cpu": 2}),
        shop.member.patch("projects/team/", parentProjectName="shop", displayName="x"),
        *(shop.admin.api("DELETE", route) for route in (f"{NAMESPACES}n/", "projects/team/", "projects/shop/")),
    ):
        assert (answer.status_code, "'shop' is locked" in answer.text) == (409, True)
    assert shop.member.patch("projects/team/", members=[]).status_code == 200
    shop.admin.api("POST", "projects/shop/unlock/")
    assert shop.member.api("POST", f"{NAMESPACES}n/lock/").json()["status"]["phase"] == "Locked"
    assert shop.member.patch(f"{NAMESPACES}n/", hard={"cpu": 2}).status_code == 409
    assert shop.member.api("PATCH", f"{NAMESPACES}n/", {"metadata": {"labels": {"a": "b"}}}).status_code == 409
    assert shop.admin.api("DELETE", "projects/shop/").status_code == 409


@pytest.mark.slow
def test_deleting_a_project_deletes_its_subtree_and_frees_its_quota_at_once(shop):
    team = child(shop.member, "team", clusters=on(cpu=3)).json()
    assert (team["status"]["phase"], team["spec"]["finalizers"]) == ("Pending", ["project"])
    child(shop.member, "deep", "team", clusters=on(cpu=1))
    shop.member.create("projects/deep/namespaces/", "n", hard={"cpu": 1})
    shop.member.create("projects/deep/imagenamespaces/", "i")
    assert "All that was pushed to default/i/" in shop.member.pages.get("/projects/team/delete/").text
    assert shop.member.api("DELETE", "projects/team/").json()["status"]["phase"] == "Terminating"
    assert used(shop.member, "shop") == {"cpu": "0"}
    assert child(shop.member, "late", "deep", clusters=on(cpu=0)).status_code == 409
    work()
    assert [each.state for each in Project.objects.all()] == ["Active"]
    assert not (Namespace.objects.exists() or ImageNamespace.objects.exists())


@pytest.mark.slow
def test_deleting_or_moving_a_namespace_frees_its_quota(shop):
    shop.admin.create("projects/", "bank", members=["mel"], clusters=on(cpu=2))
    for name, cpu in (("big", 3), ("small", 1)):
        shop.member.create(NAMESPACES, name, hard={"cpu": cpu})
    work()
    before = shop.admin.get("projects/"), shop.admin.get("namespaces/")
    assert (
        "3 was asked, and 2 is free"
        in errors(shop.member.try_create(MOVES, "big", destination="bank"))["spec.destination"]
    )
    assert (shop.admin.get("projects/"), shop.admin.get("namespaces/")) == before
    shop.member.api("DELETE", f"{NAMESPACES}big/")
    assert used(shop.member, "shop") == {"cpu": "1"}

    shop.member.create(MOVES, "small", destination="bank")
    assert used(shop.member, "bank") == {"cpu": "1"}
    assert "1 is free" in shop.member.try_create("projects/bank/namespaces/", "n", hard={"cpu": 2}).text
    for answer in (
        shop.member.try_create(MOVES, "again", namespace="small", destination="bank"),
        shop.member.patch(f"{NAMESPACES}small/", hard={"cpu": 2}),
        *(shop.admin.api("DELETE", route) for route in (f"{NAMESPACES}small/", "projects/bank/", f"{MOVES}small/")),
    ):
        assert (answer.status_code, "is moving" in answer.text) == (409, True)
    work()
    assert shop.member.get(f"{MOVES}small/")["status"]["phase"] == "Finished"
    assert [used(shop.member, name)["cpu"] for name in ("shop", "bank")] == ["0", "1"]


@pytest.mark.parametrize("name", ["default", "kube-system", "kube-public", "kube-node-lease", "moorage-system"])
def test_system_namespaces_are_refused_even_to_a_superuser(shop, name):
    answer = shop.root.try_create(NAMESPACES, "n", namespace=name, adopt=True, hard={"cpu": 1})
    assert "system namespace" in errors(answer)["spec.namespace"]


@pytest.fixture
def web(shop):
    return shop.member.api("POST", NAMESPACES, {"spec": {"namespace": "web", "hard": {"cpu": 1}}}).json()


def test_a_namespace_gets_a_default_name_and_pod_security_level(web):
    assert (web["metadata"]["name"], web["spec"]["podSecurity"]) == ("prod-web", "baseline")


def test_a_real_namespace_belongs_to_one_project(shop, web):
    shop.admin.create("projects/", "bank", clusters=on(), members=["vic"])
    shop.admin.patch("projects/shop/", viewers=[])
    assert "belongs to another project" in shop.viewer.try_create("projects/bank/namespaces/", "web").text


def test_a_member_cannot_adopt_a_namespace_or_allow_privileged_pods(shop, web):
    for spec in ({"adopt": True}, {"podSecurity": "Privileged"}):
        assert shop.member.patch(f"{NAMESPACES}prod-web/", **spec).status_code == 403
        assert shop.admin.patch(f"{NAMESPACES}prod-web/", **spec).status_code == 200


def test_the_name_in_the_cluster_cannot_be_changed(shop, web):
    assert errors(shop.member.patch(f"{NAMESPACES}prod-web/", namespace="x")).keys() == {"spec.namespace"}


def test_a_kubeconfigs_valid_days_must_be_a_whole_number_in_range(shop, web):
    for days in (0, -1, 3651, "ten", 1.5):
        answer = shop.member.api("POST", f"{NAMESPACES}prod-web/certificate/", {"validDays": days})
        assert errors(answer).keys() == {"validDays"}


@pytest.mark.slow
def test_a_cluster_without_namespaces_can_be_deleted_and_leaves_the_projects_limits(shop):
    shop.member.create(NAMESPACES, "n", hard={"cpu": 1})
    assert "namespace shop/n" in shop.admin.api("DELETE", "clusters/prod/").text
    shop.member.api("DELETE", f"{NAMESPACES}n/")
    work()
    assert shop.admin.api("DELETE", "clusters/prod/").status_code == 202
    assert shop.admin.get("projects/shop/")["spec"]["clusters"] == {}


def test_user_names_are_normalized(shop):
    assert shop.admin.patch("projects/shop/", members=[" MEL", "mel", ""]).json()["spec"]["members"] == ["mel"]


def test_a_later_user_of_the_same_name_inherits_nothing(shop):
    shop.admin.api("DELETE", "users/mel/")
    assert Person("mel", shop.tenant).get("projects/")["items"] == []


def test_a_name_is_generated_only_for_a_project_with_a_display_name(teams):
    assert errors(teams.admin.api("POST", "projects/")).keys() == {"metadata.name"}
    assert teams.admin.create("projects/", "", displayName="Shop")["metadata"]["name"].startswith("prj-")


@pytest.mark.slow
def test_only_an_administrator_releases_an_adopted_namespace_or_forces_a_deletion(shop):
    child(shop.member, "team", clusters=on(cpu=1))
    shop.member.create("projects/team/namespaces/", "n", hard={"cpu": 1})
    Namespace.objects.update(adopted=True)
    for route in ("projects/team/namespaces/n/", "projects/team/"):
        assert "an owner of the cluster, can release it" in shop.member.api("DELETE", route).text
        assert shop.admin.api("DELETE", route).status_code == 202
        assert "Only an administrator can force" in shop.member.api("DELETE", f"{route}?force=true").text


def test_totals_may_be_larger_than_any_one_quantity(shop):
    for name in "ab":
        shop.member.create(NAMESPACES, name, hard={"cpu": 1, "memory": "7Ei"})
    assert used(shop.member, "shop")["memory"] == "14Ei"
    assert shop.admin.pages.get("/projects/").status_code == 200


def test_any_loss_of_rights_wakes_the_namespaces_that_bind_a_user(shop):
    other_root = Person("rob", shop.tenant, is_superuser=True, is_administrator=True)
    shop.member.create(NAMESPACES, "n", hard={"cpu": 1})
    Namespace.objects.update(bound_members=[other_root.user.name], due_at=None)
    shop.root.patch("users/rob/", superuser=False)
    assert Namespace.objects.get().due_at
