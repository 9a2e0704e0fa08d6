"""The tests of one file share a console and an open page, so an `ordered` test goes on where the last one stopped."""

import pytest
from playwright.sync_api import expect

from tests.provisions import chromium
from tests.support.browser import opened
from tests.support.console import Console

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def console():
    if not chromium():
        pytest.skip("Chromium is not installed. Put it on PATH, or name it in CHROMIUM.")
    with Console() as shared:
        yield shared.start()


@pytest.fixture(scope="module")
def page(console):
    with opened(console) as signed_in:
        yield signed_in
