"""`./run screenshots`: takes the README's pictures, of a real cluster on this machine."""

import os
import sys

import django
from playwright.sync_api import expect

from console.environment import SOURCE_ROOT

from . import containment, provisions

if "--prepared" not in sys.argv:
    provisions.fetch(lab=True, browser=True)
    sys.exit(containment.run("-m", __spec__.name, "--prepared"))

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from tests.support.browser import opened  # noqa: E402
from tests.support.console import Console  # noqa: E402
from tests.support.furnished import NAMESPACE, furnish  # noqa: E402
from tests.support.health import PAUSE  # noqa: E402


def take(name, url, awaited):
    page.goto(url)
    expect(page.get_by_text(awaited).first).to_be_visible(timeout=180_000)
    page.screenshot(path=SOURCE_ROOT / "docs" / "images" / f"{name}.png")
    print(f"docs/images/{name}.png")


with Console(quiet=True) as console, opened(console.start()) as page:
    furnish(console, console.folder)
    take("cluster", "/clusters/harbour/", "Public endpoints")
    take("workloads", f"/{NAMESPACE}workloads/", "3/3")
    console.host("harbour", "worker-2").run(f"{PAUSE}; systemctl stop kubelet")
    take("overview", "/", "worker-2 is not ready")
