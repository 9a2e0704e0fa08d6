"""An app's status after a change to it, or to its cluster."""

import pytest

from clusters.models import Cluster
from console.core.resource import status
from console.core.values.conditions import Condition
from tenancy import helm_apps
from tenancy.models import App, ChartGroup
from tests.support.forms import submit
from tests.support.world import errors, kubeconfig_text, reconcile_due

ROUTE = "projects/shop/apps/a/"


@pytest.fixture
def cluster(world):
    world.admin.create("clusters/", "prod", importedConfig={"kubeconfig": kubeconfig_text()})
    return Cluster.objects.get()


@pytest.fixture
def app(world, cluster):
    world.admin.create("projects/", "shop", clusters={"prod": {}})
    world.admin.create("projects/shop/namespaces/", "web")
    world.admin.create("projects/shop/chartgroups/", "stock")
    world.admin.create("projects/shop/apps/", "a", namespace="web", chartGroup="stock", chart="a", version="1.0.0")
    return App.objects.get()


def mark_installed(app):
    status.write(app, Condition("Installed", True), installed_generation=app.generation, was_started=True)


def test_an_app_is_updating_from_the_moment_that_its_upgrade_is_saved(world, app):
    mark_installed(app)
    labelled = world.admin.api("PATCH", ROUTE, {"metadata": {"labels": {"a": "b"}}})
    assert labelled.json()["status"]["phase"] == "Ready"
    assert world.admin.patch(ROUTE, version="2.0.0").json()["status"]["phase"] == "Updating"
    status.write(app, Condition("Installed", None, "InProgress"))
    assert world.admin.get(ROUTE)["status"]["phase"] == "Updating"
    status.write(app, Condition("Installed", False, "HelmFailed"))
    assert world.admin.get(ROUTE)["status"]["phase"] == "Failed"


@pytest.mark.slow
def test_a_change_that_needs_a_deleted_chart_group_is_refused(world, app):
    mark_installed(app)
    ChartGroup.objects.all().delete()
    assert "no longer has the chart group 'stock'" in errors(world.admin.patch(ROUTE, values="a: 1"))["spec.chartGroup"]
    assert "no longer has the chart group" in submit(world.admin, f"/{ROUTE}edit/", values="a: 1").text
    assert world.admin.api("PATCH", ROUTE, {"metadata": {"labels": {"a": "b"}}}).json()["status"]["phase"] == "Ready"


def test_an_app_is_left_alone_once_its_cluster_is_released(app, cluster):
    status.write(cluster, custody="Released", tenure="one")
    reconcile_due(App)
    assert App.objects.get().outcome.reason == "Released"


def test_a_restore_has_apps_installed_again(app, cluster):
    App.objects.update(installed_generation=1, due_at=None)
    helm_apps.reinstall_after_restore(cluster, None)
    assert App.objects.filter(installed_generation=0).exclude(due_at=None).count() == 1
