"""What an app says once a change to it has been saved."""

from console.core.resource import status
from console.core.values.conditions import Condition
from tenancy.models import ChartGroup
from tests.support.forms import submit
from tests.support.world import errors

from .test_records import app, cluster  # noqa: F401

ROUTE = "projects/shop/apps/a/"


def installed(app):  # noqa: F811
    status.write(app, Condition("Installed", True), installed_generation=app.generation, was_started=True)


def test_an_app_is_updating_from_the_moment_that_its_upgrade_is_saved(world, app):  # noqa: F811
    installed(app)
    labelled = world.admin.api("PATCH", ROUTE, {"metadata": {"labels": {"a": "b"}}})
    assert labelled.json()["status"]["phase"] == "Ready"
    assert world.admin.patch(ROUTE, version="2.0.0").json()["status"]["phase"] == "Updating"
    status.write(app, Condition("Installed", None, "InProgress"))
    assert world.admin.get(ROUTE)["status"]["phase"] == "Updating"
    status.write(app, Condition("Installed", False, "HelmFailed"))
    assert world.admin.get(ROUTE)["status"]["phase"] == "Failed"


def test_a_change_that_needs_a_chart_which_is_out_of_reach_is_refused(world, app):  # noqa: F811
    installed(app)
    ChartGroup.objects.all().delete()
    assert "no longer has the chart group 'stock'" in errors(world.admin.patch(ROUTE, values="a: 1"))["spec.chartGroup"]
    assert "no longer has the chart group" in submit(world.admin, f"/{ROUTE}edit/", values="a: 1").text
    assert world.admin.api("PATCH", ROUTE, {"metadata": {"labels": {"a": "b"}}}).json()["status"]["phase"] == "Ready"
