"""Installs apps. helm runs with a member's rights in the one namespace, so a chart can do no more than a member."""

from clusters import registry
from clusters.helm import lifecycle
from clusters.models import Cluster
from console.core.outcomes import Failed, Wait
from console.core.reconcile.run import Run
from console.core.resource import deletion
from console.core.resource.queue import wake_all

from .models import App
from .models.apps import chart_groups_for
from .registry.client import Client


def reconcile(app: App, run: Run) -> None:
    if app.is_current and not (app.predates_marks and _has_namespace(app)):
        return
    _require_namespace(app)
    lifecycle.claim_unlabelled_release(app, run)
    if app.is_current:
        return
    with lifecycle.installing(app, run, f"{app.source} is installed as the release {app.release_name}."):
        chart = _fetch_chart(app)
        values = list(filter(None, (app.values, app.secret_values)))
        options = {"trusted": False, "create_namespace": False, "adopt": app.adopt}
        lifecycle.call(app, run, lambda release: release.install(chart, values, **options))


def uninstall(app: App, run: Run) -> None:
    if app.was_started and not app.namespace.deleted_at:
        _require_namespace(app)
        lifecycle.uninstall(app, run)


def reinstall_after_restore(cluster: Cluster, run: Run) -> None:
    """A post-restore hook: the snapshot may be older than an app, or than its last upgrade."""
    apps = App.objects.filter(namespace__cluster=cluster)
    apps.update(installed_generation=0)
    wake_all(apps)


def _has_namespace(app: App) -> bool:
    record = app.namespace
    return bool(record.condition("Ready").status) and not (record.detached or record.deleted_at)


def _require_namespace(app: App) -> None:
    record = app.namespace
    if not _has_namespace(app):
        raise Wait(
            "WaitingForNamespace", f"Waiting for the namespace {record}. {record.status_message}".strip(), seconds=5
        )


def _fetch_chart(app: App) -> bytes:
    current = registry.current()
    if not current:
        raise Failed("NoRegistry", registry.unavailable_reason())
    group = chart_groups_for(app.project).filter(name=app.chart_group_name).first()
    if not group:
        raise Failed("NoSuchChart", f"The project has no chart group named '{app.chart_group_name}'.")
    with Client(current) as client:
        if chart := client.chart(f"{group.prefix}/{app.chart}", app.chart_version):
            return chart
    raise Failed("NoSuchChart", f"The group {group} holds no version {app.chart_version} of a chart {app.chart}.")


def _describe_removal(app: App) -> list[str]:
    return [f"The Helm release {app.release_name} in {app.namespace_name}, with its objects"] if app.was_started else []


FINALIZER = deletion.Finalizer("Uninstalling", uninstall, _describe_removal, loses_data=lambda app: app.was_started)
