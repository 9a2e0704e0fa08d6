"""Namespaces from the file, and from a real API server."""

import socket
import time

import pytest

from clusters.models import Cluster
from console.site.apply.readers.rancher import live
from tenancy.models import Namespace
from tests.console.site.apply.helpers import assert_problems, by_api, by_page
from tests.support.api_server import POWERLESS_TOKEN
from tests.support.waiting import eventually
from tests.support.world import kubeconfig_text, reconcile_due

from .objects import CLUSTER_ID, SHOP, binding, cluster, line_of, namespace, project, quota, rancher, user, warned

ENFORCE = "pod-security.kubernetes.io/enforce"
TEMPLATE = "defaultPodSecurityAdmissionConfigurationTemplateName"
CIS = {"rkeConfig": {"machineSelectorConfig": [{"config": {"profile": "cis"}}]}}
OVERDRAWN = '{"Conditions":[{"Type":"ResourceQuotaValidated","Status":"False"}]}'


def owners():
    return dict(Namespace.objects.values_list("namespace", "project__name"))


@pytest.mark.parametrize(
    ("settings", "labels", "level"),
    [
        (cluster(), {}, "baseline"),
        (cluster(), {ENFORCE: "privileged"}, "privileged"),
        (cluster(**{TEMPLATE: "rancher-restricted"}), {}, "restricted"),
        (cluster(**{TEMPLATE: "our-own"}), {}, "restricted"),
        (cluster() + rancher("Cluster", "prod", version="provisioning.cattle.io/v1", spec=CIS), {}, "restricted"),
    ],
)
def test_pod_security_is_never_weaker_than_it_was(world, prod, settings, labels, level):
    by_api(world.admin, settings + project())
    by_api(world.admin, namespace("web", labels=labels))
    assert Namespace.objects.get().pod_security == level


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (namespace("default"), "system namespace"),
        (namespace("web", f"{CLUSTER_ID}:p-gone"), "its project is not here"),
        (namespace("web", "p-shop1"), "its project is not here"),
        (rancher("Namespace", "web", version="v1"), "has no project"),
        (namespace("web", resourceQuota='{"limit": '), "not valid"),
        (namespace("web", resourceQuota={"limit": {"limitsCpu": "-1"}}), "negative"),
        (namespace("web", labels={ENFORCE: "strict"}), "no Pod Security level"),
        (namespace("web").replace("annotations:", f"annotations:\n    cattle.io/status: '{OVERDRAWN}'"), "not fit"),
    ],
)
def test_a_namespace_that_cannot_come_is_listed_and_holds_up_no_other(world, prod, text, words):
    outcome = by_api(world.admin, cluster() + project(**quota("8", "2")) + text + namespace("api"))
    assert (len(warned(outcome, words)), owners()) == (1, {"api": "shop"})


def test_namespaces_that_overdraw_their_project_are_refused(world, prod):
    text = cluster() + project(**quota("3", "2")) + namespace("api") + namespace("web")
    [(_, message)] = by_api(world.admin, text).errors
    assert message.startswith("Namespace web:") and "1 is free" in message


def test_a_namespace_stays_in_the_project_that_has_it_here(world, prod):
    world.admin.create("projects/", "bank", clusters={"prod": {}})
    world.admin.create("projects/bank/namespaces/", "web")
    assert warned(by_api(world.admin, cluster() + project() + namespace("web")), "another project here")
    assert owners() == {"web": "bank"}


def test_a_level_that_was_raised_here_stays(world, prod):
    text = cluster() + project() + namespace("web")
    by_api(world.admin, text)
    world.admin.patch("projects/shop/namespaces/prod-web/", podSecurity="restricted")
    assert set(by_api(world.admin, text).actions.values()) == {"unchanged"}


def test_namespaces_alone_are_still_for_kubectl(world):
    assert_problems(by_api(world.admin, rancher("Namespace", "web", version="v1")).errors, (2, "for kubectl"))


def test_a_cluster_that_never_answers_delays_the_file_only_briefly(world, monkeypatch):
    monkeypatch.setattr(live, "TIMEOUT_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        config = kubeconfig_text(f"https://127.0.0.1:{silent.getsockname()[1]}")
        world.root.create("clusters/", "prod", importedConfig={"kubeconfig": config})
        started, outcome = time.monotonic(), by_api(world.admin, cluster() + project())
    assert warned(outcome, "could not be listed") and time.monotonic() - started < 4


@pytest.mark.lab
def test_a_credential_that_may_not_list_namespaces_is_named(world, api_server):
    world.root.create(
        "clusters/", "prod", importedConfig={"kubeconfig": api_server.kubeconfig({"token": POWERLESS_TOKEN})}
    )
    assert warned(by_api(world.admin, cluster() + project()), "could not be listed", "lacks a right")


@pytest.mark.lab
@pytest.mark.django_db(transaction=True)
def test_running_namespaces_join_the_project_that_their_annotation_names(world, api_server, tmp_path):
    kubectl, bank = api_server.kubectl, f"{CLUSTER_ID}:p-bank1"
    running = namespace("web", labels={ENFORCE: "restricted"}, resourceQuota={"limit": {"limitsCpu": "3"}})
    running += namespace("ledger", bank) + namespace("stray", "c-other:p-shop1") + namespace("plain", "")
    (tmp_path / "running.yaml").write_text(running)
    kubectl("create", "-f", tmp_path / "running.yaml")
    kubectl("create", "-n", "web", "configmap", "theirs")
    world.root.create("clusters/", "prod", importedConfig={"kubeconfig": api_server.kubeconfig()})
    reconcile_due(Cluster)
    text = cluster() + project(**quota("8", "2")) + project("Bank", bank) + project("Other", "c-other:p-shop1")
    text += user("kim") + binding("kim", "read-only") + namespace("ledger", SHOP)

    assert by_api(world.admin, text, dryRun="true").actions["prod-web"] == "create"
    assert not Namespace.objects.exists()
    outcome = by_page(world.admin, text)
    assert owners() == {"web": "shop", "ledger": "bank"}
    assert warned(outcome, "another project by now") == [line_of(text, "projectId")]
    assert warned(outcome, "stray", "another cluster's")

    def are_adopted():
        reconcile_due(Namespace)
        return Namespace.objects.filter(phase="Available", adopted=True).count() == 2

    with api_server.controllers():
        eventually(are_adopted)
        assert kubectl.get("-n", "web", "resourcequota", "moorage")["spec"]["hard"] == {"limits.cpu": "3"}
        assert kubectl.get("namespace", "web")["metadata"]["labels"][ENFORCE] == "restricted"
        assert kubectl("get", "-n", "web", "configmap", "theirs", "--as=moorage:user:kim")
        assert "Forbidden" in kubectl.refusal("delete", "-n", "web", "configmap", "theirs", "--as=moorage:user:kim")
        assert "Forbidden" in kubectl.refusal("get", "-n", "ledger", "configmaps", "--as=moorage:user:kim")
    assert set(by_api(world.admin, text).actions.values()) == {"unchanged"}
