"""The steps that add-ons and apps share: claiming a release, uninstalling it, and removing it again after a restore."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from clusters.kube.client import call_api
from clusters.kube.connection import Connection
from clusters.kubectl.rights import Identity
from clusters.models import Cluster
from console.core.models import Event
from console.core.outcomes import Retry
from console.core.reconcile.run import Run
from console.core.resource import status
from console.core.values.conditions import Condition

from .installed import Installed
from .program import HELM_FAILED, UNFINISHED, Mark, Release

#: The allowed difference between the console's clock and a cluster's.
CLOCK_SKEW = timedelta(minutes=2)
MAX_REMOVED_RELEASES = 500


@dataclass(frozen=True)
class Target:
    """A release, and the user that helm impersonates. With no user, helm acts as the console itself."""

    name: str
    namespace: str
    mark: Mark
    user: str = ""

    def call(self, run: Run, connection: Connection, work: Callable[[Release], Awaitable[Any]]) -> Any:
        headers = Identity(self.user).headers if self.user else []
        return call_api(run, connection, lambda api: work(Release(api, self.name, self.namespace, self.mark)), headers)


def call(record: Installed, run: Run, work: Callable[[Release], Awaitable[Any]]) -> Any:
    assert record.cluster.connection
    return Target(*record.release_name_and_namespace, record.mark, record.helm_user).call(
        run, record.cluster.connection, work
    )


def claim_unlabelled_release(record: Installed, run: Run) -> None:
    """Decide once whether an existing release is this record's, since Moorage 0.1.0 did not label its releases."""
    if record.predates_marks:
        history = call(record, run, Release.history)
        uids = [revision.metadata.uid for revision in history] if history and _was_installed_by(record, history) else []
        run.write(release_mark=record.mark.value, recognised_revisions=uids)


@contextmanager
def installing(record: Installed, run: Run, done: str) -> Iterator[None]:
    """Wrap a run of helm. Fails before anything is changed if the release belongs to someone else."""
    with run.step("Installed", "Running helm.", done):
        if not record.adopt:
            call(record, run, Release.require_ours)
        run.write(was_started=True, release_mark=record.mark.value)
        yield
        run.write(Condition("Installed", True, "Installed", done), installed_generation=record.generation)


def uninstall(record: Installed, run: Run) -> None:
    claim_unlabelled_release(record, run)
    _record_removal(record.cluster, Target(*record.release_name_and_namespace, record.mark, record.helm_user))
    if not call(record, run, Release.uninstall):
        name, namespace = record.release_name_and_namespace
        Event.record(record, "LeftAlone", f"The Helm release {namespace}/{name} is somebody else's, and stays")


def uninstall_restored_releases(cluster: Cluster, run: Run) -> None:
    """Uninstall the releases that were deleted after a snapshot, and that its restore has brought back."""
    assert cluster.connection
    for entry in Cluster.objects.get(pk=cluster.pk).removed_releases:
        target = Target(**{**entry, "mark": Mark(**entry["mark"])})
        full_name = f"{target.namespace}/{target.name}"
        # Check as the console, since the user has no rights if the snapshot lacks the namespace.
        if not replace(target, user="").call(run, cluster.connection, Release.is_ours):
            continue
        try:
            # Its hooks ran when it was deleted, and there may be no node to run them on yet.
            target.call(run, cluster.connection, lambda release: release.uninstall(with_hooks=False))
        except Retry as retry:
            if retry.reason not in (HELM_FAILED, "Forbidden"):
                raise
            message = f"The restore brought back the Helm release {full_name}. Uninstall it by hand. {retry.message}"
            run.log(message, error=True)
            Event.record(cluster, "ReleaseRevived", message, warning=True)
        else:
            run.log(f"Uninstalled the Helm release {full_name}, which was deleted after the snapshot")


def _was_installed_by(record: Installed, history: list[Any]) -> bool:
    installed, first = record.condition("Installed"), history[0].metadata
    earliest = record.earliest_install
    if earliest and first.creationTimestamp < earliest - CLOCK_SKEW:
        return False  # it was there before, even if 0.1.0 then upgraded it
    if installed.status:  # unless somebody has uninstalled it since, and installed their own
        is_reinstalled = first.creationTimestamp > datetime.fromisoformat(installed.since) + CLOCK_SKEW
        return not (is_reinstalled and first.labels.get("version") == "1")
    if record.installed_generation or record.condition("Ready").reason:
        return True
    has_run = installed.reason == HELM_FAILED or (installed.status is None and first.labels.get("status") in UNFINISHED)
    return bool(has_run and first.creationTimestamp >= record.created_at.replace(microsecond=0))


def _record_removal(cluster: Cluster, target: Target) -> None:
    if cluster.uses_engine:  # only these clusters have snapshots
        with status.editing(Cluster.objects.filter(pk=cluster.pk)) as rows:
            for row in rows:
                others = [entry for entry in row.removed_releases if entry != asdict(target)]
                row.removed_releases = [*others, asdict(target)][-MAX_REMOVED_RELEASES:]
