"""axe, on the pages that no link of the console leads to, or that a library draws."""

import pytest

from tests.console.site.apply.ways import sample
from tests.support.axe import faults_of

pytestmark = [pytest.mark.lab, pytest.mark.long]


def answers(page):
    for route, name in (("/users/_new/", "Not a name"), ("/clusters/_new/", "-"), ("/tokens/_new/", "shown-once")):
        page.goto(route)
        page.get_by_label("Name", exact=True).first.fill(name)
        with page.expect_navigation():
            page.get_by_role("button", name="Create").click()
        yield f"the answer of {route}"
    for name in ("cluster-mistakes.yml", "other-systems.yaml"):
        page.goto("/import/")
        page.get_by_label("Paste the file").fill(sample(name))
        with page.expect_navigation():
            page.get_by_role("button", name="Preview").click()
        yield f"the preview of {name}"
    assert page.goto("/clusters/none/").status == 404
    yield "404"


def borrowed(page):
    for route in ("", "core/user/", "core/user/add/", "nodes/nodetemplate/", "clusters/cluster/add/", "core/event/"):
        assert page.goto(f"/admin/{route}").status == 200
        yield page.url
    page.goto("/api/v1/docs/")
    page.locator(".opblock").first.wait_for()
    yield page.url


def test_none_has_a_serious_fault(page):
    faults = [fault for pages in (answers, borrowed) for name in pages(page) for fault in faults_of(page, name)]
    assert not faults, "\n".join(faults)
