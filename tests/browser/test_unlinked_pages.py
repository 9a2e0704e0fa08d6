"""Checks with axe the pages that no link leads to, or that a library renders."""

import pytest

from tests.console.site.apply.helpers import sample
from tests.support.axe import assert_no_faults

pytestmark = [pytest.mark.lab, pytest.mark.long]


@pytest.mark.parametrize(
    ("route", "name"), [("/users/_new/", "Not a name"), ("/clusters/_new/", "-"), ("/tokens/_new/", "shown-once")]
)
def test_the_response_to_a_form_has_no_serious_fault(page, route, name):
    page.goto(route)
    page.get_by_label("Name", exact=True).first.fill(name)
    with page.expect_navigation():
        page.get_by_role("button", name="Create").click()
    assert_no_faults(page)


@pytest.mark.parametrize("name", ["cluster-mistakes.yml", "other-systems.yaml"])
def test_an_import_preview_has_no_serious_fault(page, name):
    page.goto("/import/")
    page.get_by_label("Paste the file").fill(sample(name))
    with page.expect_navigation():
        page.get_by_role("button", name="Preview").click()
    assert_no_faults(page)


def test_the_not_found_page_has_no_serious_fault(page):
    assert page.goto("/clusters/none/").status == 404
    assert_no_faults(page)


@pytest.mark.parametrize(
    "route", ["", "core/user/", "core/user/add/", "nodes/nodetemplate/", "clusters/cluster/add/", "core/event/"]
)
def test_an_admin_page_has_no_serious_fault(page, route):
    assert page.goto(f"/admin/{route}").status == 200
    assert_no_faults(page)


def test_the_api_reference_has_no_serious_fault(page):
    page.goto("/api/v1/docs/")
    page.locator(".opblock").first.wait_for()
    assert_no_faults(page)


def test_the_check_finds_an_image_without_a_description(page):
    page.goto("/")
    page.evaluate("document.querySelector('main').append(new Image(20, 20))")
    with pytest.raises(AssertionError, match="image-alt"):
        assert_no_faults(page)
