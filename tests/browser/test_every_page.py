"""Follows every link, and has axe judge each kind of page in light and dark. `page` fails on any script error."""

import re
from urllib.parse import parse_qsl, urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe

from console.core import kinds
from tests.support import oci
from tests.support.browser import sign_in
from tests.support.console import require_local_hosts
from tests.support.furnished import furnish, pod_page
from tests.support.world import PASSWORD

pytestmark = [pytest.mark.lab, pytest.mark.long]
#: Files, and the pages that Django and Swagger UI draw.
NOT_OURS = re.compile(r"/(admin|api|static)/|/export/|/download/|/ca\.crt|/oidc/|format=csv")
#: The parameters that give another kind of page, and not just other rows.
MODES = ("show", "driver", "provider", "type", "mode")
SET_THEME = """theme => {
  document.documentElement.dataset.bsTheme = theme;
  getComputedStyle(document.body).color;
  for (const each of document.getAnimations()) if (each instanceof CSSTransition) each.finish();
}"""
DESKTOP, PHONE = {"width": 1440, "height": 900}, {"width": 375, "height": 700}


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


def faults_of(page, url):
    for theme, rules in (("light", {}), ("dark", {"runOnly": ["color-contrast", "link-in-text-block"]})):
        page.evaluate(SET_THEME, theme)
        for found in Axe().run(page, options={"resultTypes": ["violations"], **rules}).response["violations"]:
            if found["impact"] in ("serious", "critical"):
                node = found["nodes"][0]
                yield f"{url} ({theme}): {found['id']} at {node['html'][:120]}: {node['failureSummary'][:260]}"
    page.set_viewport_size(PHONE)
    if not page.evaluate("document.documentElement.scrollWidth <= innerWidth"):
        yield f"{url} is wider than a phone"
    page.set_viewport_size(DESKTOP)


def test_no_page_has_a_serious_fault(console, page, tmp_path):
    require_local_hosts()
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
