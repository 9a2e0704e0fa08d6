import pytest
from playwright.sync_api import expect, sync_playwright

from tests.provisions import chromium

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
expect.set_options(timeout=30_000)


def watch(page, faults, *hosts):
    """Collects script errors, violations of the content security policy, and requests to any other host."""
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith((*hosts, "data:", "blob:")) or faults.append(request.url))


@pytest.fixture
def page(console):
    """Signed in as admin. The test fails on whatever `watch` collects."""
    if not chromium():
        pytest.skip("Chromium is not installed. Put it on PATH, or name it in CHROMIUM.")
    console.start()
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium(), args=QUIET)
        page = browser.new_page(base_url=console.url, viewport={"width": 1440, "height": 900})
        watch(page, faults, console.url)
        page.goto("/")
        page.get_by_label("Username").fill("admin")
        page.get_by_label("Password").fill(console.password)
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url("/")
        yield page
        browser.close()
    assert faults == []
