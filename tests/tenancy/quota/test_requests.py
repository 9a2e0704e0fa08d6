import pytest

from console.site.alerts import sync
from tenancy.models import Project
from tests.support.forms import submit
from tests.support.world import Person, errors
from tests.tenancy.conftest import on

pytestmark = pytest.mark.slow
REQUESTS = "projects/web/quotarequests/"
MORE = f"{REQUESTS}more/"


@pytest.fixture
def team(teams):
    """oli owns `shop`, with 8 CPUs. mel is a member of `web` below it, with 2."""
    teams.owner = Person("oli", teams.tenant)
    teams.admin.create("projects/", "shop", owners=["oli"], clusters=on(cpu=8, memory="8Gi"))
    limits = on(cpu=2, memory="1Gi")
    teams.admin.create("projects/", "web", parentProjectName="shop", members=["mel"], viewers=["vic"], clusters=limits)
    return teams


def ask(team, name="more", **hard):
    return team.member.create(REQUESTS, name, hard=hard or {"cpu": 6}, reason="A launch")


def limits():
    return Project.objects.get(name="web").limits["prod"]


def titles(person):
    sync.update()
    return [item["spec"]["message"] for item in person.get("attention/")["items"]]


def test_a_request_is_told_to_the_owner_above_and_takes_effect_in_one_step(team):
    ask(team)
    assert titles(team.owner) == titles(team.admin) == ["mel asks for cpu from 2 to 6 on prod: A launch"]
    status = team.owner.api("POST", f"{MORE}approve/", {"comment": "Until March"}).json()["status"]
    assert (status["phase"], status["decidedBy"], status["comment"]) == ("Approved", "oli", "Until March")
    assert (limits(), titles(team.owner)) == ({"cpu": "6", "memory": "1Gi"}, [])


def test_a_declined_request_changes_nothing_and_has_one_answer(team):
    ask(team)
    assert team.owner.api("POST", f"{MORE}decline/").json()["status"]["phase"] == "Declined"
    again = team.admin.api("POST", f"{MORE}approve/")
    assert (again.status_code, again.json()["detail"], limits()["cpu"]) == (409, "oli has declined it already.", "2")


def test_the_projects_own_people_cannot_answer(team):
    ask(team)
    team.admin.patch("projects/web/", owners=["mel"], members=[])
    for action in ("approve", "decline"):
        assert team.member.api("POST", f"{MORE}{action}/").status_code == 403
    assert team.viewer.try_create(REQUESTS, "", hard={"cpu": 3}, reason="Why not").status_code == 403


def test_more_than_the_parent_has_waits_until_the_parent_has_it(team):
    ask(team, cpu=12)
    refused = team.owner.api("POST", f"{MORE}approve/")
    assert (refused.status_code, "ask for more for 'shop' first" in refused.json()["detail"]) == (409, True)
    team.owner.create("projects/shop/quotarequests/", "too", hard={"cpu": 12}, reason="For web")
    assert team.owner.api("POST", "projects/shop/quotarequests/too/approve/").status_code == 403
    assert team.admin.api("POST", "projects/shop/quotarequests/too/approve/").status_code == 200
    assert (team.owner.api("POST", f"{MORE}approve/").status_code, limits()["cpu"]) == (200, "12")


def test_an_old_request_never_lowers_a_limit(team):
    ask(team, **{"requests.cpu": 3, "memory": "2Gi"})
    team.owner.patch("projects/web/", clusters=on(cpu=7))
    team.owner.api("POST", f"{MORE}approve/")
    assert limits() == {"cpu": "7", "memory": "2Gi"}


@pytest.mark.parametrize(
    ("spec", "field", "words"),
    [
        ({"hard": {"cpu": 1}}, "spec.hard.cpu", "is 2 already"),
        ({"hard": {"pods": 9}}, "spec.hard.pods", "no limit for pods"),
        ({"hard": {"memory": "4GB"}}, "spec.hard.memory", "Did you mean 4Gi?"),
        ({"hard": {}}, "spec.hard", "at least one"),
        ({"reason": " "}, "spec.reason", "required"),
        ({"clusterName": "test"}, "spec.clusterName", "no cluster of this project"),
    ],
)
def test_a_request_that_asks_for_nothing_sensible_is_refused(team, spec, field, words):
    assert words in errors(team.member.try_create(REQUESTS, "", **{"hard": {"cpu": 3}, "reason": "x", **spec}))[field]


def test_a_request_cannot_be_sent_twice_or_changed_after_it_was_read(team):
    ask(team)
    assert team.member.try_create(REQUESTS, "", hard={"cpu": 6}, reason="Again").status_code == 409
    assert "cannot be changed" in errors(team.member.patch(MORE, hard={"cpu": 8}))["spec.hard"]


def test_a_locked_project_or_a_lost_cluster_leaves_the_request_open(team):
    ask(team)
    Project.objects.filter(name="shop").update(locked=True)
    assert "locked" in team.owner.api("POST", f"{MORE}approve/").json()["detail"]
    Project.objects.update(locked=False, clusters={})
    assert "no longer has the cluster" in team.owner.api("POST", f"{MORE}approve/").json()["detail"]
    assert team.member.get(MORE)["status"]["phase"] == "Pending"


def test_the_form_asks_only_for_what_was_raised(team):
    sent = submit(team.member, f"/{REQUESTS}_new/", reason="A launch", **{"hard-value": ["4 cores", "1Gi"]})
    assert team.member.get(sent["Location"])["spec"]["hard"] == {"cpu": "4"}
    team.owner.pages.post(f"{sent['Location']}approve/")
    assert limits()["cpu"] == "4"
