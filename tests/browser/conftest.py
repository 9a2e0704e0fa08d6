import pytest
from playwright.sync_api import expect

from tests.provisions import chromium
from tests.support.browser import opened

expect.set_options(timeout=30_000)


@pytest.fixture
def page(console):
    if not chromium():
        pytest.skip("Chromium is not installed. Put it on PATH, or name it in CHROMIUM.")
    with opened(console.start()) as signed_in:
        yield signed_in
