"""Runs helm as a user who is a member of the one namespace, so that a chart can do no more than its members."""

from collections.abc import Awaitable, Callable

from clusters import registry
from clusters.calls import call_api
from clusters.helm.program import Release
from clusters.kubectl.rights import Identity
from clusters.models import Cluster
from console.core import deletion
from console.core.reconcile.outcomes import Failed, Wait
from console.core.reconcile.queue import wake_all
from console.core.reconcile.run import Run

from ..models import App
from ..models.apps import groups_for
from ..registry.client import Client


def reconcile(app: App, run: Run) -> None:
    if app.installed_generation == app.generation:
        return
    _require_namespace(app)
    with run.step("Installed", "Running helm.", f"{app.source} is installed as the release {app.release_name}."):
        chart, values = _fetch(app), list(filter(None, (app.values, app.secret_values)))
        run.write(was_started=True)
        _helm(app, run, lambda release: release.install(chart, values, trusted=False, makes_namespace=False))
        run.write(installed_generation=app.generation)


def uninstall(app: App, run: Run) -> None:
    if app.was_started and not app.namespace.deleted_at:
        _require_namespace(app)
        _helm(app, run, Release.uninstall)


def install_again(cluster: Cluster, run: Run) -> None:
    """The snapshot may be older than an app, or than its last upgrade."""
    apps = App.objects.filter(namespace__cluster=cluster)
    apps.update(installed_generation=0)
    wake_all(apps)


def _require_namespace(app: App) -> None:
    record = app.namespace
    if record.detached or record.deleted_at or not record.condition("Ready").status:
        raise Wait("WaitingForNamespace", f"Waiting for the namespace {record}. {record.note}".strip(), seconds=5)


def _fetch(app: App) -> bytes:
    if not (found := registry.current()):
        raise Failed("NoRegistry", registry.absence())
    if not (group := groups_for(app.project).filter(name=app.chart_group_name).first()):
        raise Failed("NoSuchChart", f"The project has no chart group named '{app.chart_group_name}'.")
    with Client(found) as client:
        if chart := client.chart(f"{group.prefix}/{app.chart}", app.chart_version):
            return chart
    raise Failed("NoSuchChart", f"The group {group} holds no version {app.chart_version} of a chart {app.chart}.")


def _helm(app: App, run: Run, work: Callable[[Release], Awaitable[None]]) -> None:
    record = app.namespace
    assert record.cluster.connection  # or the namespace would not be Ready
    headers = Identity(record.installer).headers
    call_api(
        run, record.cluster.connection, lambda api: work(Release(api, app.release_name, record.namespace)), headers
    )


FINALIZER = deletion.Finalizer(
    "Uninstalling",
    uninstall,
    lambda app: [f"The Helm release {app.release_name} in {app.namespace_name}, with its objects"] * app.was_started,
    loses_data=lambda app: app.was_started,
)
