import pytest

from .helpers import HERE, HTMX, make, send, words

pytestmark = pytest.mark.lab


def test_with_the_api_server_down_an_edit_keeps_its_text(site, mel):
    make(site, "ConfigMap", "last", data={"a": "b"})
    page = mel.get(f"{HERE}configmaps/shop/last/edit/")
    site.server.stop()
    answer = send(mel, page, ("a: b", "a: precious"))
    assert answer.status_code == 502 and "Cannot reach" in words(answer) and "a: precious" in words(answer)
    assert "Cannot reach" in mel.get(f"{HERE}configmaps/", headers=HTMX).text
