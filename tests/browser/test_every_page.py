"""Follows every link, and checks each kind of page with axe. The fixture `page` fails on any script error."""

import re
from itertools import chain
from urllib.parse import parse_qsl, urlsplit

import pytest

from console.core import kinds
from console.site.browser import insights
from tests.support import oci
from tests.support.axe import assert_no_faults, faults_of
from tests.support.browser import sign_in
from tests.support.furnished import furnish, pod_page
from tests.support.world import PASSWORD

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long]
#: Files, and the pages that test_unlinked_pages.py checks.
SKIPPED = re.compile(r"/(admin|api|static)/|/export/|/download/|/ca\.crt|/oidc/|format=csv")
GENERIC = ("/owned/", "/yaml/", "/edit/", "/delete/")
#: The parameters that give another kind of page, and not just other rows.
MODES = ("show", "driver", "provider", "type", "mode")


def shape_of(url):
    """Returns the URL without the names of objects."""
    parts = urlsplit(url)
    path = re.sub(r"(/resources/[^/]+|/releases)/(?!_)[^/]+/[^/]+/", r"\1/-/-/", parts.path)
    if browsed := re.search(r"/resources/([^/]+)/(.*)", path):  # only the usual kinds' own pages differ
        name, below = browsed.groups()
        is_own = name in insights.BY_RESOURCE and below not in ("", "_new/") and not below.endswith(GENERIC)
        path = (
            f"/resources/{name if is_own else '-'}/{below}"
            if below
            else f"/resources/{name if name in insights.BY_RESOURCE else '-'}/"
        )
    path = re.sub(rf"/({'|'.join(kinds.by_plural())})/(?!_)[^/]+", r"/\1/-", path)
    return path, *(pair for pair in parse_qsl(parts.query) if pair[0] in MODES)


def crawl(page, *starts):
    """Opens one page of each shape, and yields its URL while it is open. It fails at the end if any was refused."""
    waiting, seen, refused = [(url, "") for url in starts], set(map(shape_of, starts)), []
    for url, source in waiting:
        if (status := page.goto(url).status) != 200:
            refused.append(f"{url} answered {status}, and {source} links to it")
            continue
        links = page.eval_on_selector_all(
            "a[href]", "all => all.filter(a => a.origin === location.origin).map(a => a.href)"
        )
        yield url
        for link in links:
            if shape_of(link) not in seen and not SKIPPED.search(link):
                seen.add(shape_of(link))
                waiting.append((link.partition("#")[0], url))
    assert not refused, "\n".join(refused)


def check_all(page, *starts):
    """Returns how many pages it checked."""
    faults = [list(faults_of(page, url)) for url in crawl(page, *starts)]
    assert not any(faults), "\n".join(chain.from_iterable(faults))
    return len(faults)


@pytest.fixture(scope="module", autouse=True)
def kubectl(console, tmp_path_factory):
    oci.require_registry()
    return furnish(console, tmp_path_factory.mktemp("workstation"))


def test_no_page_of_an_administrator_has_a_serious_fault(console, page, kubectl):
    sign_in(page, "admin", console.password)
    assert check_all(page, "/", pod_page(kubectl, "web"), "/search/?q=shop") > 120


def test_a_viewers_home_page_has_no_serious_fault(page):
    sign_in(page, "vic", PASSWORD)
    assert_no_faults(page)


@pytest.mark.parametrize("name", ["vic", "olga", "aud"])
def test_no_link_leads_a_viewer_an_owner_or_an_auditor_to_a_refusal(page, name):
    sign_in(page, name, PASSWORD)
    assert len(list(crawl(page, "/"))) > 20


def test_no_page_before_sign_in_has_a_serious_fault(page):
    page.context.clear_cookies()
    check_all(page, "/accounts/login/")
