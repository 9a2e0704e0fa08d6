"""No write to a cluster that this console no longer manages is accepted and then never done."""

import re

import pytest

from console.core.models import Event
from console.core.resource import status, writes
from nodes.models import Node, NodePool, Snapshot
from tests.support.built import built
from tests.support.forms import submit

CLUSTER = "clusters/c/"
POOL, NODE, SNAPSHOT, ADD_ON = (
    f"{CLUSTER}{part}/" for part in ("nodepools/web", "nodes/web-1", "snapshots/s", "addons/ingress")
)


@pytest.fixture(params=["Released", "Superseded"])
def root(world, request):
    cluster = built(world)
    writes.save(None, Snapshot(cluster=cluster, name="s"))
    world.root.create(f"{CLUSTER}addons/", "ingress", preset="ingress")
    status.write(cluster, custody=request.param, tenure="1-a")
    return world.root


@pytest.mark.slow
def test_every_write_to_a_released_cluster_and_its_parts_is_refused(root):
    paths = root.get("schema/?format=json")["paths"]
    names = {"nodepools": "web", "nodes": "web-1", "snapshots": "s", "addons": "ingress"}
    bodies = {"shrink": {"nodes": ["web-1"]}, "approve": {"digest": "any"}}
    events, tried = Event.objects.count(), []
    for path, operations in paths.items():
        words = path.removeprefix("/api/v1/").strip("/").split("/")
        is_part = len(words) > 3 and words[2] in names and words[3].startswith("{")
        if words[0] != "clusters" or len(words) < 3 or not words[1].startswith("{") or (len(words) > 3 and not is_part):
            continue
        words[1] = "c"
        if is_part:
            words[3] = names[words[2]]
        if words[-1] in ("release", "reclaim", "plan", *names):
            continue
        for method in operations.keys() & {"post", "patch", "delete"}:
            body = {"metadata": {"labels": {"a": "b"}}} if method == "patch" else bodies.get(words[-1])
            answer = root.api(method.upper(), "/".join(words) + "/", body)
            assert answer.status_code == 409, (method, words, answer.text)
            tried.append(words[-1])
    assert {"web", "retry", "shrink", "cordon", "poweroff", "restore", "rotatecertificates"} <= set(tried)
    for part, spec in {
        "nodepools": {"nodeTemplateName": "hosts"},
        "snapshots": {},
        "addons": {"preset": "ingress"},
    }.items():
        assert root.try_create(f"{CLUSTER}{part}/", "new", **spec).status_code == 409
    assert root.patch("etcdclusters/c/", description="x").status_code in (400, 409)
    assert Event.objects.count() == events


@pytest.mark.slow
def test_the_pages_of_a_released_cluster_offer_no_change(root):
    for route in (CLUSTER, POOL, NODE, SNAPSHOT, ADD_ON, f"{CLUSTER}nodepools/", f"{CLUSTER}snapshots/"):
        main = root.pages.get(f"/{route}").text.partition("<main")[2]
        offered = re.findall(r'(?:hx-post|href|action)="(/clusters/c/[^"?]*)', main)
        changes = {url for url in offered if re.search("/(edit|delete|_new|grow|shrink|retry|cordon|restore)/$", url)}
        assert changes <= {"/clusters/c/delete/"}, route
    refused = root.pages.post(f"/{POOL}grow/", headers={"HX-Request": "true"})
    assert (refused.status_code, "Take it back first" in refused.text) == (409, True)
    assert "Take it back first" in submit(root, f"/{POOL}edit/", quantity=5).text
    assert (NodePool.objects.get(name="web").quantity, Node.objects.count()) == (2, 3)


def test_a_cluster_that_is_taken_back_takes_writes_again(root):
    assert root.api("POST", f"{CLUSTER}reclaim/", {"force": True}).status_code == 202
    assert root.patch(POOL, quantity=3).status_code == 200
