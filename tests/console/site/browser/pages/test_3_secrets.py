import html
import json
import re

import pytest

from .helpers import HERE, MARKUP, audited, save

pytestmark = pytest.mark.lab
URL = f"{HERE}secrets/shop/db/"


@pytest.fixture(scope="module", autouse=True)
def secret(site):
    applied = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "db"},
        "stringData": {"word": f"hunter2{MARKUP}"},
    }
    site.admin("-n", "shop", "apply", "-f", "-", stdin=json.dumps(applied))


def test_no_page_has_a_value_until_an_audited_reveal(site, mel):
    for url in (
        f"{HERE}secrets/",
        *(f"{URL}{below}" for below in ("", "yaml/", "edit/", "owned/", "delete/")),
    ):
        assert not re.search("hunter2|aHVudGVyM", mel.get(url).text), url
    assert (mel.get(f"{URL}reveal/").status_code, audited(site, "SecretRead")) == (405, [])
    revealed = mel.post(f"{URL}reveal/")
    assert f"hunter2{html.escape(MARKUP)}" in revealed.text and "no-store" in revealed.headers["Cache-Control"]
    assert audited(site, "SecretRead") == [("mel", "GET /api/v1/namespaces/shop/secrets/db")]


def test_an_edit_keeps_the_values_that_it_does_not_show(site, mel):
    before = site.admin.get("-n", "shop", "secret", "db")
    review = save(mel, f"{URL}edit/", ("type:", "stringData: {new: swordfish}\ntype:"))
    after = site.admin.get("-n", "shop", "secret", "db")
    assert "+ new: (hidden " in review and after["data"] == before["data"] | {"new": "c3dvcmRmaXNo"}
    assert after["metadata"]["annotations"] == before["metadata"]["annotations"]
    assert not re.search("hunter2|swordfish", site.console.database_dump())
