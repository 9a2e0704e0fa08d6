"""These tests stop the shared API server, so this file is named to run last."""

import json

import pytest

from tests.support.twin import twin_kubeconfig
from tests.support.waiting import eventually

pytestmark = pytest.mark.lab


def test_access_left_by_a_forced_deletion_is_revoked_once_the_cluster_is_back(site):
    alone = site.namespace("alone")
    site.project("top")
    site.project("sub", parentProjectName="top")
    site.console.create("projects/sub/namespaces/", "sub", hard={"cpu": 1})
    site.console.until_phase(below := "projects/sub/namespaces/sub/", "Available", 60)
    kept = site.kubectl(site.mel, site.namespace("kept"))
    held = [site.kubectl(site.mel, route) for route in (alone, below)]
    held.append(site.console.kubectl_from(site.console.api.post("clusters/far/kubeconfig/")))
    robot, _ = site.with_token("mel", "--project=sub")
    site.server.stop()
    try:
        for route in (alone, "projects/top/", "clusters/far/accessgrants/admin/"):
            assert site.console.api.delete(route).status_code == 202
            eventually(lambda route=route: site.console.api.delete(f"{route}?force=true").status_code == 200, 90)
    finally:
        site.server.start()
    eventually(lambda: not any(each.can_list_pods() for each in held))
    assert kept.can_list_pods() and robot.get("portal/").status_code == 401
    assert site.uid("namespace", "alone") and site.uid("namespace", "sub")


def test_a_detach_first_removes_the_access_that_a_forced_deletion_left(site):
    console = site.console
    console.create("clusters/", "twin", importedConfig={"kubeconfig": twin_kubeconfig(site.server)})
    console.until_phase("clusters/twin/", "Ready")
    held = console.kubectl_from(console.api.post("clusters/twin/kubeconfig/"))
    eventually(held.can_list_nodes)
    site.server.stop()
    try:
        route = "clusters/twin/accessgrants/admin/"
        assert console.api.delete(route).status_code == 202
        eventually(lambda: console.api.delete(f"{route}?force=true").status_code == 200, 90)
        with console.database() as database:  # so that only the detach can do it
            postpone = "UPDATE clusters_revocation SET next_try_at = now() + '1 day' WHERE failure <> ''"
            eventually(lambda: database.execute(postpone).rowcount)
    finally:
        site.server.start()
    eventually(held.can_list_nodes)
    console.delete("clusters/twin/")
    eventually(lambda: not held.can_list_nodes())


def test_a_namespace_is_created_once_its_unreachable_cluster_is_back(site):
    site.server.stop()
    try:
        site.console.until_phase("clusters/far/", "Unavailable", 60)
        route = site.namespace("late", phase="Failed")
        assert "continues when it is back" in json.dumps(site.status(route))
    finally:
        site.server.start()
    eventually(lambda: site.status(route)["phase"] == "Available")
    assert site.uid("namespace", "late")
