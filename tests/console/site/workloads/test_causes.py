"""Why a workload is blocked, what its pods consume, and scaling by steps, on a real API server with no kubelet."""

import csv
import html
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.waiting import eventually

pytestmark = pytest.mark.lab
HTMX = {"HX-Request": "true"}


@pytest.fixture(scope="module")
def mel(site):
    return site.pages("mel")


def workload(kind, name, namespace, **resources):
    pod = {"containers": [{"name": "c", "image": "web:1", "resources": resources}]}
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    if kind == "Job":
        spec = {"template": {"spec": {**pod, "restartPolicy": "Never"}}}
    version = "batch/v1" if kind == "Job" else "apps/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec}


def listed(client, route):
    """Each row's name, state and note, in the page's order."""
    found = []
    for row in client.get(f"/{route}workloads/").text.split('<tr id="workload-')[1:]:
        name, note = re.search(r'class="name".*?>(.*?)</a>', row), re.search(r'class="note" title="(.*?)"', row, re.S)
        state = re.sub(r"<.*?>", "", row.split("<td>")[2].partition("</td>")[0], flags=re.S).strip()
        found.append((name[1], state, html.unescape(note[1]) if note else ""))
    return found


def test_a_workload_that_is_held_up_is_failing_first_in_the_list_and_says_why(site, mel):
    route = site.namespace("stuck")
    site.admin.create(
        workload("Deployment", "a-rollout", "stuck"),
        workload("Deployment", "a-fine", "stuck"),
        *(workload(kind, f"big-{kind.lower()}", "stuck", requests={"cpu": "2"}) for kind in ("Job", "StatefulSet")),
    )
    site.admin("-n", "stuck", "scale", "deployment/a-fine", "--replicas=0")
    [pod] = eventually(lambda: site.admin("-n", "stuck", "get", "pods", "-l", "app=a-rollout", "-o", "name").split())
    site.admin("-n", "stuck", "set", "image", "deployment/a-rollout", "c=web:typo")
    [new] = eventually(
        lambda: set(site.admin("-n", "stuck", "get", "pods", "-l", "app=a-rollout", "-o", "name").split()) - {pod}
    )
    waiting = {"waiting": {"reason": "ImagePullBackOff", "message": 'Back-off pulling image "web:typo"'}}
    container = {"name": "c", "image": "web:typo", "imageID": "", "ready": False, "restartCount": 0, "state": waiting}
    patch = json.dumps({"status": {"containerStatuses": [container]}})
    site.admin("-n", "stuck", "patch", new, "--subresource=status", "--type=merge", "-p", patch)

    expected = [("a-rollout", "Failing"), ("big-job", "Failing"), ("big-statefulset", "Failing"), ("a-fine", "Stopped")]
    eventually(lambda: [row[:2] for row in listed(mel, route)] == expected, what=lambda: listed(mel, route))
    notes = [note for _, _, note in listed(mel, route)]
    assert "web:typo" in notes[0] and all("exceeded quota" in note for note in notes[1:3])

    site.console.patch(route, hard={"cpu": "2500m"})
    eventually(lambda: sum("exceeded quota" in note for _, _, note in listed(mel, route)) == 1, 120)


def test_a_refusal_explains_the_default_limit_and_the_project_can_raise_it(site, mel):
    route = site.namespace("large", hard={"cpu": 4, "limits.cpu": 4})
    member, deployment = site.proxied(site.mel), workload("Deployment", "web", "large", requests={"cpu": "1"})
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "namespace": "large"}}
    pod = json.dumps({**pod, "spec": deployment["spec"]["template"]["spec"]})
    explained = "names no cpu limit gets this namespace's default of 500m"
    eventually(lambda: explained in member.refusal("create", "--validate=false", "-f", "-", stdin=pod))
    site.admin.create(deployment)
    eventually(lambda: explained in str(listed(mel, route)[0][2]))
    site.console.patch("projects/large/", containerDefaults={"limits": {"cpu": 2}})
    eventually(lambda: member.attempt("create", "--validate=false", "-f", "-", stdin=pod).returncode == 0)
    assert site.admin.get("-n", "large", "pod/p")["spec"]["containers"][0]["resources"]["limits"] == {"cpu": "2"}


def test_a_namespace_with_no_quota_consumes_what_its_pods_request(site):
    def consumed():
        rows = csv.DictReader(site.console.api.get("usage/").text.splitlines())
        return {row["resource"]: row["consumed"] for row in rows if row["project"] == "open"}

    site.project("open", clusters={"far": {"hard": {}}})
    site.console.create("projects/open/namespaces/", "open")
    site.console.until_phase("projects/open/namespaces/open/", "Available")
    site.admin.create(workload("Deployment", "web", "open", requests={"cpu": "1500m", "memory": "1Gi"}))
    site.admin("-n", "open", "scale", "deployment/web", "--replicas=2")
    eventually(lambda: consumed() == {"cpu": "3", "memory": str(2 << 30), "pods": "2"}, what=consumed)
    site.admin.create(workload("Deployment", "vast", "open", requests={"cpu": "1e30"}))
    eventually(lambda: consumed()["pods"] == "3")
    site.admin("-n", "open", "delete", "deployments", "--all")
    eventually(lambda: consumed() == {}, what=consumed)


def test_each_click_on_plus_or_minus_counts(site, mel):
    def click(step):
        url = "/projects/shop/namespaces/shop/resources/deployments.apps/shop/clicked/scale/"
        return mel.post(url, data={"step": step}, headers=HTMX).status_code

    def replicas():
        return site.admin.get("-n", "shop", "deployment/clicked")["spec"]["replicas"]

    site.admin.create(workload("Deployment", "clicked", "shop"))
    with ThreadPoolExecutor(3) as pool:
        assert (list(pool.map(click, [1] * 3)), replicas()) == ([204] * 3, 4)
    assert ([click(-1) for _ in range(5)], replicas()) == ([204] * 5, 0)
    assert (click(7), replicas()) == (409, 0)
