"""Chromium, which may talk only to the console."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.provisions import chromium

from .axe import DESKTOP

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

    def check_message(message):
        if "Content Security Policy" in message.text:
            faults.append((page.url, message.text))

    def check_request(request):
        if not request.url.startswith((*hosts, "data:", "blob:")):
            faults.append(request.url)

    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", check_message)
    page.on("request", check_request)


def node_state(page, node):
    """Locates the state in a node's table row."""
    return page.get_by_role("row").filter(has=page.get_by_role("link", name=node, exact=True)).locator(".state")


def sign_in(page, name, password):
    page.context.clear_cookies()
    page.goto("/")
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url("/")


@contextmanager
def opened(console):
    """Yields a page that is signed in as admin, and fails afterwards if `watch` collected anything."""
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium(), args=QUIET)
        # With no GPU, the processor would draw a spinner for the length of a build.
        context = browser.new_context(base_url=console.url, viewport=DESKTOP, reduced_motion="reduce")
        page = context.new_page()
        watch(page, faults, console.url)
        sign_in(page, "admin", console.password)
        yield page
        browser.close()
    assert not faults, faults


def open_from_sidebar(page, *titles):
    """A section's entries show once the section is open."""
    for title in titles:
        page.get_by_role("navigation", name="Main").get_by_role("link", name=title, exact=True).click()


def open_tab(page, title, below=""):
    page.get_by_role("navigation", name="Sections", exact=True).get_by_role("link", name=title, exact=True).click()
    if below:
        page.get_by_role("navigation", name="Pages of this section").get_by_role("link", name=below).click()
