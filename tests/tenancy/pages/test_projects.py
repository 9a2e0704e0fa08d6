import csv
import io
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from clusters.models import Cluster
from tenancy.models import Project
from tenancy.projects import tree
from tests.support.forms import inputs, submit
from tests.tenancy.conftest import on, work

QUOTA = {"hard--resource": ["cpu", "memory"]}


def hints(answer):
    return [hint for hint in re.findall(r'aria-live="polite">(.*?)</span>', answer.text) if hint]


@pytest.mark.slow
def test_the_editor_says_what_is_free_and_saves_what_was_typed(shop):
    url = "/projects/shop/namespaces/_new/"
    shop.member.create("projects/shop/namespaces/", "other", hard={"cpu": 1})
    assert hints(shop.member.pages.get(url)) == ["3 is free"]
    for typed, expected in {
        ("500m", "1Gi"): ["Leaves 2500m of the 3 that is free"],
        ("4", ""): ["Only 3 is free", "No limit"],
        ("1", "2GB"): ["Leaves 2 of the 3 that is free", "&#x27;2GB&#x27; is not a quantity"],
    }.items():
        data = inputs(shop.member, url) | QUOTA | {"hard--quantity": typed}
        found = hints(shop.member.pages.post(url, data, headers={"X-Quota-Preview": "true"}))
        assert [hint[: len(start)] for hint, start in zip(found, expected, strict=True)] == expected
    refused = submit(shop.member, url, namespace="web", **QUOTA, **{"hard--quantity": ["4", ""]})
    assert refused.context["form"].errors == {
        "hard": ["The project 'shop' limits cpu on prod to 4: 4 was asked, and 3 is free."]
    }
    assert submit(shop.member, url, namespace="web", **QUOTA, **{"hard--quantity": [" 0.5", "1Gi"]}).status_code == 302
    assert shop.member.get("projects/shop/namespaces/prod-web/")["spec"]["hard"] == {"cpu": "500m", "memory": "1Gi"}
    assert shop.viewer.pages.post(url, {}, headers={"X-Quota-Preview": "true"}).status_code == 403


@pytest.mark.slow
def test_a_member_makes_a_sub_project_and_manages_its_people(shop):
    typed = {"name": "team", "members": "Vic,\r\n mel", "clusters-prod-quantity": ["2", ""]}
    assert submit(shop.member, "/projects/_new/?parent=shop", **typed).status_code == 302
    spec = shop.member.get("projects/team/")["spec"]
    assert (spec["clusters"], spec["members"], spec["parentProjectName"]) == (on(cpu="2"), ["vic", "mel"], "shop")
    for role, lists in (("viewer", [["mel"], ["vic"]]), ("", [["mel"], []])):
        assert (
            shop.member.pages.post("/projects/team/role/", {"person": "vic", "role": role}).url
            == "/projects/team/people/"
        )
        assert [shop.member.get("projects/team/")["spec"][key] for key in ("members", "viewers")] == lists
    unknown = shop.member.pages.post("/projects/team/role/", {"person": "sam", "role": "member"}, follow=True)
    assert "no user named" in unknown.text
    assert shop.member.pages.post("/projects/shop/role/", {"person": "vic", "role": "member"}).status_code == 403


def test_the_usage_report_adds_up_in_a_spreadsheet_and_runs_no_formula(shop):
    limits = on(cpu="1500m", memory="1Gi")
    shop.admin.create("projects/", "team", displayName='=cmd|"é,x"!A0', parentProjectName="shop", clusters=limits)
    shop.admin.create("projects/", "secret", clusters=limits)
    report = shop.viewer.pages.get("/projects/_usage/?format=csv").content
    assert report == shop.viewer.api("GET", "usage/").content
    rows = list(csv.DictReader(io.StringIO(report.decode("utf-8-sig"))))
    assert [[row[key] for key in ("project", "resource", "unit", "limit", "allocated", "free")] for row in rows] == [
        ["shop", "cpu", "cores", "4", "1.5", "2.5"],
        ["shop", "memory", "bytes", "", "1073741824", ""],
        ["team", "cpu", "cores", "1.5", "0", "1.5"],
        ["team", "memory", "bytes", "1073741824", "0", "1073741824"],
    ]
    assert rows[2]["display_name"] == '\'=cmd|"é,x"!A0'
    assert "secret" not in shop.viewer.pages.get("/projects/_usage/").text


def add_project(shop, number):
    parent = f"p{number // 3}" if number else "shop"
    shop.admin.create("projects/", f"p{number}", parentProjectName=parent, clusters=on(cpu=0))


@pytest.mark.slow
def test_the_number_of_queries_does_not_grow_with_the_tree(shop):
    def grow(numbers):
        for number in numbers:
            add_project(shop, number)
            shop.admin.create(f"projects/p{number}/namespaces/", f"n{number}", hard={"cpu": 0})
        work()

    def queries(pods):
        counts = []
        for url in ("/", "/projects/", "/projects/p0/", "/projects/_usage/", "/namespaces/", "/api/v1/projects/", None):
            with CaptureQueriesContext(connection) as captured:
                if url is None:
                    answer = shop.member.patch("projects/p0/namespaces/n0/", hard={"pods": pods})
                else:
                    answer = shop.member.api("GET", url[7:]) if url.startswith("/api") else shop.member.pages.get(url)
            assert answer.status_code == 200, url
            counts.append(len(captured))
        return counts

    grow(range(3))
    shop.member.get("projects/")  # a token's first use is written down, and the first list starts the journal
    few = queries(1)
    grow(range(3, 20))
    assert queries(2) == few


@pytest.mark.slow
def test_every_project_can_be_reached_through_folded_branches(shop, monkeypatch):
    for number in range(12):
        add_project(shop, number)
    monkeypatch.setattr(tree, "MAX_ROWS", 4)
    seen, waiting = set(), ["/projects/"]
    while waiting:
        page = shop.member.pages.get(waiting.pop()).text
        seen |= set(re.findall(r'class="name" href="/projects/(\w+)/', page))
        waiting += [url.replace("&amp;", "&") for url in re.findall(r'class="folded" href="(.*?)"', page)]
    assert seen == set(Project.objects.values_list("name", flat=True))


def test_the_admin_has_the_same_editor(shop):
    url, parent = "/admin/tenancy/project/add/", Project.objects.get()
    data = {"tenant": shop.tenant.pk, "name": "team", "parent_project": parent.pk, "clusters-cluster": "prod"}
    assert hints(shop.admin.pages.post(url, data, headers={"X-Quota-Preview": "true"})) == ["4 is free"]
    data |= {"clusters-prod-resource": "cpu", "clusters-prod-quantity": "3"}
    assert shop.admin.pages.post(url, data).status_code == 302
    assert shop.admin.get("projects/team/")["spec"]["clusters"] == on(cpu="3")
    change = f"/admin/tenancy/project/{parent.pk}/change/"
    assert shop.stranger.pages.post(change, data, headers={"X-Quota-Preview": "true"}).status_code == 403


def test_the_delete_page_says_what_happens_to_the_real_namespace(shop):
    shop.member.create("projects/shop/namespaces/", "web", hard={"cpu": 1})
    url = "/projects/shop/namespaces/web/delete/"
    assert "will be lost" in shop.admin.pages.get(url).text
    Cluster.objects.filter(name="prod").update(custody="Released")
    page = shop.admin.pages.get(url).text
    assert "Forget" in page and "The namespace stays there" in page and "will be lost" not in page
