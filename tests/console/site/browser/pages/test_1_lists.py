import html
import re

import pytest

from .helpers import ALL, HERE, make, read, send, until, words

pytestmark = pytest.mark.lab


def test_each_role_is_offered_the_kinds_that_it_may_list(people):
    until(people["vic"], HERE, "Gadgets")
    offered = {name: read(people[name], ALL if name in ("ada", "aud") else HERE) for name in people}
    assert {name for name, page in offered.items() if " Secrets " in page} == {"ada", "mel"}
    assert {name for name, page in offered.items() if " StorageClasses " in page} == {"ada", "aud"}
    assert "Gadgets" in (found := read(people["mel"], f"{HERE}?search=GD")) and "ConfigMaps" not in found


def test_every_kind_that_the_cluster_serves_has_a_list(site, people):
    for name in site.admin("api-resources", "--verbs=list", "-o", "name").split():
        assert "cannot be shown" not in read(people["ada"], f"{ALL}{name}/"), name


def test_a_list_has_the_servers_columns(site, mel):
    make(site, "Gadget", "listed", "example.org/v1", spec={"size": 41})
    assert "Name Size listed 41" in read(mel, f"{HERE}gadgets.example.org/")
    assert "Name Size Colour listed 41 red" in read(mel, f"{HERE}gadgets.example.org/?wide=true")


def test_pages_are_live_and_a_search_reads_past_the_first(site, shop, mel):
    meta = ({"name": f"many-{n:03}", "namespace": "shop", "labels": {"set": "many"}} for n in range(120))
    site.admin.create(*({"apiVersion": "v1", "kind": "ConfigMap", "metadata": each} for each in meta))
    first = mel.get(f"{HERE}configmaps/?labelSelector=set%3Dmany")
    second = f"{HERE}configmaps/" + html.unescape(re.search(r'href="([^"]+)">Next', first.text)[1])
    assert ("many-049" in first.text, "many-050" in first.text) == (True, False)
    assert "many-050" in (page := read(mel, second)) and "51\N{EN DASH}100" in page
    shop("delete", "configmap", "many-050")
    assert "many-050" not in (page := read(mel, second)) and "many-100" in page
    assert "1\N{EN DASH}50 of 120" in read(mel, f"{HERE}configmaps/")
    assert re.findall(r"many-\d+", read(mel, f"{HERE}configmaps/?search=MANY-119")) == ["many-119"]
    assert "many-" not in site.console.database_dump()


@pytest.mark.parametrize(
    ("below", "code", "message"),
    [
        ("pod/", 404, "serves no kind named 'pod'"),
        ("pods/?labelSelector=a in", 400, "unable to parse"),
        ("pods/?fieldSelector=colour=red", 400, "field label not supported"),
        ("pods/?namespace=../secrets", 400, "not the name of a namespace"),
        ("pods/?continue=x", 400, "continue key is not valid"),
        ("pods/-/a/", 404, "has a namespace"),
        ("nodes/shop/a/", 404, "has no namespace"),
        ("pods/shop/a%3Fwatch=1/", 404, "was not found"),
    ],
)
def test_a_mistake_is_explained(people, below, code, message):
    answer = people["ada"].get(f"{ALL}{below}")
    assert (answer.status_code, message in words(answer)) == (code, True), words(answer)


def test_a_member_reaches_nothing_outside_their_namespace(site, mel):
    make(site, "ConfigMap", "gold", namespace="vault")
    assert "gold" not in read(mel, f"{HERE}configmaps/?namespace=vault")
    for url in (f"{HERE}configmaps/vault/gold/", f"{HERE}nodes/", f"{HERE}namespaces/-/vault/", f"{ALL}pods/"):
        assert mel.get(url).status_code == 404, url
    elsewhere = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: vault}}"
    assert "only in the namespace shop" in words(send(mel, mel.get(f"{HERE}configmaps/_new/"), text=elsewhere))
