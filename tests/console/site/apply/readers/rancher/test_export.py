"""A whole export, and the clusters and projects in one."""

import pytest

from clusters.models import Cluster
from console.core.models import Event, User
from tenancy.models import Project
from tests.console.site.apply.helpers import assert_problems, by_api, manifest, post, sample
from tests.support.world import kubeconfig_text

from .objects import CLUSTER_ID, SHOP, binding, cluster, line_of, namespace, project, quota, rancher, user, warned

EXPORT = sample("rancher-export.yaml")


def spec_of(world, name):
    return world.admin.get(f"projects/{name}/")["spec"]


def test_an_export_gives_people_projects_and_quotas_and_a_second_apply_changes_nothing(world, prod, way):
    created = ("rancher-admin", "ines", "otto", "priya-nair", "prod-default", "web-shop", "prod-storefront")
    assert way(world.admin, EXPORT).actions == {"prod": "unchanged", **dict.fromkeys(created, "create")}
    shop = spec_of(world, "web-shop")
    hard = {"limits.cpu": "8", "requests.memory": "16Gi", "requests.example.org/gpu": "4"}
    assert (shop["displayName"], shop["clusters"]) == ("Web Shop", {"prod": {"hard": hard}})
    assert shop["containerDefaults"] == {"limits": {"cpu": "500m"}, "requests": {"memory": "64Mi"}}
    assert (shop["owners"], shop["viewers"], shop["memberGroups"]) == (["ines"], ["priya-nair"], [])
    storefront = world.admin.get("projects/web-shop/namespaces/prod-storefront/")["spec"]
    assert storefront["hard"] == {"limits.cpu": "3", "requests.memory": "2Gi", "requests.example.org/gpu": "1"}
    assert (storefront["adopt"], storefront["podSecurity"]) == (True, "restricted")
    assert storefront["containerDefaults"] == {"limits": {"cpu": "1"}}
    people = User.objects.filter(name__in=created)
    assert [each.name for each in people if not each.is_active] == ["otto"]
    assert not any(each.is_staff or each.has_usable_password() for each in people)
    assert people.get(name="ines").labels == {"cost-centre": "4100"}

    events = Event.objects.count()
    assert set(way(world.admin, EXPORT).actions.values()) == {"unchanged"}
    assert Event.objects.count() == events


def test_what_has_no_equal_is_listed_with_its_line(world, prod):
    outcome = by_api(world.admin, EXPORT)
    for in_file, words in [
        ("displayName: local", "No cluster here has this name"),
        ("rkeConfig:", "not applied"),
        ("name: p-2vn8d", "Left out with its namespaces"),
        ("username: Ines", "ines: Passwords"),
        ("namespaceDefaultResourceQuota", "states its own quota"),
        ("workloads-manage", "otto as workloads-manage of web-shop"),
        ("shop-devs", "could hold other people"),
        ("cluster-member", "ines as cluster-member"),
        ("globalRoleName", "Name them yourself"),
        ("displayName: prod", "could not be listed"),
    ]:
        assert warned(outcome, words) == [line_of(EXPORT, in_file)], words
    assert not warned(outcome, "u-b7fmnz5c4e")


def test_a_password_hash_is_neither_stored_nor_shown(world, prod):
    assert "made.up" not in post(world.admin, EXPORT).text + str(list(User.objects.values()))


def test_many_warnings_are_joined_so_that_none_is_lost(world):
    text = "".join(rancher("Setting", f"s{number}", {"uid": "1"}) for number in range(300))
    [(_, message)] = by_api(world.admin, text).warnings
    assert f"Setting s299 (line {len(text.splitlines()) - 3})" in message


def test_a_cluster_that_comes_later_gets_its_quotas_then(world):
    text = cluster() + project(**quota("8", "2")) + namespace("web")
    assert by_api(world.admin, text).actions == {"shop": "create"}
    assert (spec_of(world, "shop")["clusters"], Cluster.objects.count()) == ({}, 0)
    imported = manifest("Cluster", "prod", importedConfig={"kubeconfig": kubeconfig_text()})
    assert by_api(world.admin, text + imported).actions == {"shop": "update", "prod-web": "create", "prod": "create"}
    assert spec_of(world, "shop")["clusters"] == {"prod": {"hard": {"limits.cpu": "8"}}}


@pytest.mark.parametrize(
    ("name", "annotations"),
    [("prod", {}), (CLUSTER_ID, {"provisioning.cattle.io/management-cluster-display-name": "Prod"})],
    ids=["provisioned", "imported"],
)
def test_a_cluster_of_the_provisioning_api_is_enough(world, prod, name, annotations):
    metadata, status = {"annotations": annotations}, {"clusterName": CLUSTER_ID}
    text = rancher("Cluster", name, metadata, "provisioning.cattle.io/v1", status=status) + project()
    assert by_api(world.admin, text).actions == {"prod": "unchanged", "shop": "create"}
    assert list(spec_of(world, "shop")["clusters"]) == ["prod"]


def test_the_hosts_of_an_exported_cluster_are_never_built_on(world):
    config = {"nodes": [{"address": "192.0.2.1", "role": ["etcd", "controlplane", "worker"]}]}
    text = cluster(rancherKubernetesEngineConfig=config) + rancher("Node", "m-1", {"namespace": CLUSTER_ID})
    outcome = by_api(world.admin, text)
    assert (outcome.actions, len(warned(outcome, "Node m-1"))) == ({}, 1)


def test_another_tenants_cluster_is_not_the_one_meant(world, prod):
    assert warned(by_api(world.stranger, cluster() + project()), "No cluster here")
    assert Project.objects.get().clusters == {}


def test_projects_of_one_name_are_never_joined(world, prod):
    world.admin.create("projects/", "bank", members=["mel"])
    text = cluster() + cluster("test", "c-2") + project() + project("shop", "c-2:p-2")
    text += project("Bank", f"{CLUSTER_ID}:p-3") + project("Shop", f"{CLUSTER_ID}:p-4")
    assert list(by_api(world.admin, text).actions) == ["prod", "prod-shop", "test-shop", "prod-bank", "prod-shop-p-4"]
    assert spec_of(world, "bank")["clusters"] == {}
    assert set(by_api(world.admin, text).actions.values()) == {"unchanged"}


def test_a_renamed_project_is_the_same_one(world, prod):
    by_api(world.admin, cluster() + project())
    assert by_api(world.admin, project("Store", **quota("4", "1"))).actions == {"shop": "update"}
    assert spec_of(world, "shop")["clusters"] == {"prod": {"hard": {"limits.cpu": "4"}}}


def test_a_member_cannot_draw_namespaces_into_a_sub_project_by_its_mark(world, prod):
    world.admin.create("projects/", "own", members=["mel"], clusters={"prod": {}})
    metadata = {"name": "shop", "annotations": {"moorage.io/rancher-id": SHOP}}
    assert world.member.api("POST", "projects/", {"metadata": metadata, "spec": {"parentProjectName": "own"}}).json()
    outcome = by_api(world.admin, cluster() + project() + namespace("web"))
    assert (outcome.actions, len(warned(outcome, "sub-project"))) == ({"prod": "unchanged"}, 1)


def test_one_kind_to_a_file_in_the_wrong_order_ends_the_same(world, prod):
    files = [namespace("web"), binding("kim", "project-member"), user("kim"), cluster() + project(**quota("8", "2"))]
    for text in (*files, *files):
        assert not by_api(world.admin, text).errors
    assert spec_of(world, "shop")["members"] == ["kim"]
    assert world.admin.get("projects/shop/namespaces/prod-web/")["spec"]["hard"] == {"limits.cpu": "2"}
    assert set(by_api(world.admin, "".join(files)).actions.values()) == {"unchanged"}


def test_a_cluster_that_isolates_its_projects_still_does(world, prod):
    by_api(world.admin, cluster(enableNetworkPolicy=True) + project())
    assert spec_of(world, "shop")["networkIsolation"] is True


def test_only_an_administrator_applies_an_export(world, prod):
    assert_problems(by_api(world.member, EXPORT).errors, (3, "Only an administrator"))
    world.admin.create("projects/", "own")
    assert by_api(world.admin.through_token(projectName="own"), EXPORT).errors
    assert_problems(by_api(world.root, EXPORT, tenant="nowhere").errors, (None, "no tenant"))


@pytest.mark.parametrize(
    ("text", "in_file", "words"),
    [
        (project(**quota("8", "2", "limitCpu")), "limitCpu", "Did you mean 'limitsCpu'?"),
        (project(**quota("8GB", "2Gi", "limitsMemory")), "8GB", "Did you mean 8Gi?"),
        (project(resourceQuota={"limitsCpu": "8"}), "limitsCpu", "Did you mean 'limit'?"),
        (project(resourceQuota="8"), "resourceQuota", "Expected keys"),
        (project(resourceQuotas={"limit": {"pods": "8"}}), "resourceQuotas", "Did you mean 'resourceQuota'?"),
        (project(containerDefaultResourceLimit={"limitsCpu": "1", "requestsCpu": "2"}), "container", "above its limit"),
        (rancher("Project", "p-1", spec={"displayName": "Shop"}), "spec", "required"),
        (rancher("Projct", "p-1"), "Projct", "Did you mean 'Project'?"),
        (rancher("Clustr", "a", version="provisioning.cattle.io/v1"), "Clustr", "Did you mean 'Cluster'?"),
        (user("kim", enable=False), "enable", "Did you mean 'enabled'?"),
        (rancher("User", "", username="kim"), "name:", "required"),
        (user("kim", enabled="never"), "enabled", "true or false"),
        (cluster("prod") + cluster("Prod", "c-2"), "Prod", "would both be named"),
    ],
)
def test_a_fault_is_named_with_its_line(world, text, in_file, words):
    assert_problems(by_api(world.admin, text).errors, (line_of(text, in_file), words))


@pytest.mark.parametrize("text", [user("kim"), project(), namespace("web")])
def test_an_object_that_is_in_the_file_twice_is_refused(world, text):
    [(_, message)] = by_api(world.admin, text * 2).errors
    assert "also on line 2" in message
