"""Follows every link, and has axe judge each kind of page in light and dark. `page` fails on any script error."""

import re
from urllib.parse import parse_qsl, urlsplit

import pytest

from console.core import kinds
from tests.support import oci
from tests.support.axe import faults_of
from tests.support.browser import sign_in
from tests.support.furnished import furnish, pod_page
from tests.support.world import PASSWORD

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long]
#: Files, and what test_other_pages.py judges.
NOT_OURS = re.compile(r"/(admin|api|static)/|/export/|/download/|/ca\.crt|/oidc/|format=csv")
#: The parameters that give another kind of page, and not just other rows.
MODES = ("show", "driver", "provider", "type", "mode")


def shape_of(url):
    """Without the names in it."""
    parts = urlsplit(url)
    path = re.sub(r"/pods/[^/]+/[^/]+/", "/pods/-/", parts.path)
    path = re.sub(rf"/({'|'.join(kinds.by_plural())})/(?!_)[^/]+", r"/\1/-", path)
    return path, *(pair for pair in parse_qsl(parts.query) if pair[0] in MODES)


def crawl(page, *starts):
    """Stops on one page of each shape."""
    waiting, seen = list(starts), set(map(shape_of, starts))
    for url in waiting:
        answer = page.goto(url)
        assert answer.status == 200, url
        links = page.eval_on_selector_all(
            "a[href]", "all => all.filter(a => a.origin === location.origin).map(a => a.href)"
        )
        yield url
        for link in links:
            if shape_of(link) not in seen and not NOT_OURS.search(link):
                seen.add(shape_of(link))
                waiting.append(link.partition("#")[0])


def test_no_page_has_a_serious_fault(console, page, tmp_path):
    oci.require_registry()
    kubectl = furnish(console, tmp_path)
    judged = {url: list(faults_of(page, url)) for url in crawl(page, "/", pod_page(kubectl, "web"), "/search/?q=shop")}
    assert len(judged) > 120
    sign_in(page, "vic", PASSWORD)
    judged["home"] = list(faults_of(page, "a viewer's home"))
    assert len(list(crawl(page, "/"))) > 20  # no link leads a viewer to a refusal
    page.context.clear_cookies()
    judged |= {url: list(faults_of(page, url)) for url in crawl(page, "/accounts/login/")}
    faults = [fault for each in judged.values() for fault in each]
    assert not faults, "\n".join(faults)
