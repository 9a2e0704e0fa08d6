"""The views of the workloads tab, rendered from canned answers of an API server."""

import json

import pytest

from console.core.resource import status
from console.site.workloads import calls

TAB = "/clusters/far/workloads/"
RESOURCES = "/clusters/far/resources/"
METADATA = {"name": "web", "namespace": "shop", "uid": "1", "creationTimestamp": "2026-01-01T00:00:00Z"}
POD_SPEC = {"containers": [{"name": "app", "image": "web:1"}]}
CRASHING = {
    "name": "app",
    "ready": False,
    "state": {"waiting": {"reason": "CrashLoopBackOff", "message": "Backing off."}},
}
POD = {"metadata": METADATA, "spec": POD_SPEC, "status": {"phase": "Running", "containerStatuses": [CRASHING]}}
DEPLOYMENT = {"metadata": METADATA, "spec": {"replicas": 7, "template": {"spec": POD_SPEC}}, "status": {}}
EVENT = {"metadata": METADATA, "involvedObject": {"kind": "Pod", "name": "web"}, "message": "Pulled it."}
ANSWERS = {
    "pods": {"items": [POD]},
    "deployments": {"items": [DEPLOYMENT], "metadata": {"continue": "more"}},
    "events": {"items": [EVENT]},
}


@pytest.fixture(autouse=True)
def canned_answers(fleet, monkeypatch):
    async def answer(acting, request):
        last_segment = request.path.decode().partition("?")[0].rpartition("/")[2]
        return json.dumps(ANSWERS.get(last_segment, {})).encode(), []

    monkeypatch.setattr(calls, "_call", answer)
    status.write(fleet.cluster, running_version="v1.34.3")


@pytest.mark.parametrize(
    ("page", "texts"),
    [
        ("", ['value="7"', f"{RESOURCES}deployments.apps/shop/web/scale/", "Only the first 500"]),
        ("?show=pods", ["CrashLoopBackOff", "Backing off.", f"{RESOURCES}pods/shop/web/log/"]),
        ("?show=events", ["Pulled it."]),
        ("?show=endpoints", ["No public endpoints"]),
    ],
)
def test_a_page_shows_what_the_api_server_returned(world, page, texts):
    html = world.admin.pages.get(TAB + page).text
    assert [text for text in texts if text not in html] == []
