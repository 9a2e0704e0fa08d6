"""Chromium, which may talk only to the console."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.provisions import chromium

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def watch(page, faults, *hosts):
    """Collects script errors, violations of the content security policy, and requests to any other host."""
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "console", lambda message: "Content Security Policy" in message.text and faults.append((page.url, message.text))
    )
    page.on("request", lambda request: request.url.startswith((*hosts, "data:", "blob:")) or faults.append(request.url))


def sign_in(page, name, password):
    page.context.clear_cookies()
    page.goto("/")
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url("/")


@contextmanager
def opened(console):
    """A page, signed in as admin. It fails on whatever `watch` collects."""
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium(), args=QUIET)
        page = browser.new_context(base_url=console.url, viewport={"width": 1440, "height": 900}).new_page()
        watch(page, faults, console.url)
        sign_in(page, "admin", console.password)
        yield page
        browser.close()
    assert not faults, faults
