"""Takes an emigration through its stages.

Each step is one transaction and calls no cluster; the reconcilers of the two namespace records do that. So a crash
loses nothing, and a rollback works while the cluster is down.
"""

from collections.abc import Callable
from datetime import timedelta

from django.utils import timezone

from console.core.outcomes import Wait
from console.core.reconcile.run import Run
from console.core.resource import deletion, writes
from console.core.resource.queue import wake
from console.core.values.problems import Conflict, Invalid
from tenancy.models import App, Namespace, NamespaceGrant, NsEmigration
from tenancy.models.emigrations import ENDED
from tenancy.namespaces.reconciler import NAME_TAKEN
from tenancy.quota import ledger

#: With backoff, this many attempts take about half a minute.
MAX_ATTEMPTS = 6
POLL_SECONDS = 0.3
RETENTION = timedelta(days=7)
# The fields that are copied to the new records in the destination.
NAMESPACE_FIELDS = ["name", "labels", "annotations", "cluster_name", "namespace", "hard", "container_defaults"]
NAMESPACE_FIELDS += ["pod_security", "adopt", "claim", "is_claimed", "real_uid", "adopted", "labels_before", "used"]
NAMESPACE_FIELDS += ["bound_members", "former_members", "renewal"]
GRANT_FIELDS = ["name", "user", "key", "token_uids", "without_token"]
GRANT_FIELDS += ["has_service_account", "last_issued_at", "expires_at"]
APP_FIELDS = ["name", "labels", "annotations", "conditions", *App.RELEASE_FIELDS, *App.spec_fields]


def reconcile(claimed: NsEmigration, run: Run) -> float | None:
    if claimed.stage in ENDED:
        remaining = claimed.phase_since + RETENTION - timezone.now()
        if remaining > timedelta():
            return remaining.total_seconds()
        deletion.drop(claimed)
        return None
    with writes.editing(None, claimed) as move:
        try:
            with writes.tenant_lock(move):  # a savepoint, so that a refusal undoes only this step
                step = _roll_back if move.failure else STEPS[move.stage]
                waiting_for = step(move, run)
        except (Conflict, Invalid) as refusal:
            waiting_for = None
            run.write(failure=str(refusal), failed_stage=move.stage)
            ledger.recount_allocated(move.destination)
    if waiting_for:
        raise Wait("Moving", waiting_for, seconds=POLL_SECONDS)
    wake(claimed)
    return None


def _lock_source(move: NsEmigration, run: Run) -> None:
    source = _require_record(move.source)
    if source.state != "Available":
        raise Conflict(f"The namespace is {source.state}. {source.status_message}".strip())
    source.locked = True
    writes.save(None, source, reason="Locked")
    run.write(stage="OldOneLocked")


def _detach_source(move: NsEmigration, run: Run) -> str | None:
    source = _require_record(move.source)
    if not source.detached:
        run.write(on=source, detached=True)
        writes.resume(writes.locked(None, source))
        ledger.recount_consumed([source.project_id])
    if source.fingerprints:
        _require_progress(source)
        return f"Detaching the namespace from the project {move.project}."
    run.write(stage="OldOneDetached")
    return None


def _create_arrival(move: NsEmigration, run: Run) -> None:
    source = _require_record(move.source)
    if move.destination is None:
        raise Conflict(f"The project '{move.destination_name}' is gone.")
    run.write(stage="NewOneCreated")  # this releases the reserved quota for the new record
    copied = {name: getattr(source, name) for name in NAMESPACE_FIELDS}
    arrival = writes.save(None, Namespace(project=move.destination, **copied))
    # Kubeconfigs keep working for users of both projects. The new record's reconciler drops the other grants.
    for grant in source.grants.for_display():
        copied = {name: getattr(grant, name) for name in GRANT_FIELDS}
        writes.save(None, NamespaceGrant(project=move.destination, namespace=arrival, **copied))
    for app in source.apps.for_display():
        if app.deleted_at:
            raise Conflict(f"The app '{app}' is still being uninstalled.")
        copied = {name: getattr(app, name) for name in APP_FIELDS}
        copied["installed_generation"] = int(app.installed_generation == app.generation)  # the copy has generation 1
        writes.save(None, App(project=move.destination, namespace=arrival, **copied))
    run.write(arrival_id=arrival.pk)


def _retire_source(move: NsEmigration, run: Run) -> str | None:
    arrival = _require_record(move.arrival)
    if arrival.state != "Available":
        _require_progress(arrival)
        return f"Handing the namespace to the project {move.destination_name}."
    if move.source:
        deletion.mark(move.source)
    run.write(stage="OldOneTerminating")
    return None


def _finish(move: NsEmigration, run: Run) -> str | None:
    if move.source:
        return "Dropping the old record."
    run.write(stage="Finished")
    return None


def _roll_back(move: NsEmigration, run: Run) -> str | None:
    if arrival := move.arrival:
        if not arrival.deleted_at:
            run.write(on=arrival, detached=True)  # so that its deletion leaves the real namespace alone
            deletion.mark(arrival)
            if move.source:
                run.write(on=move.source, bound_members=sorted({*move.source.bound_members, *arrival.bound_members}))
        # Until it is gone, its reconciler may still be writing to the cluster.
        return "Dropping the new record."
    source = move.source
    if source and not source.deleted_at:
        run.write(on=source, detached=False)
        source.locked = False
        writes.save(None, source, reason="Unlocked")
        ledger.recount_consumed([source.project_id])
    run.write(stage="Failed")
    return None


#: The step that follows each stage. A step returns a message while it is waiting, and None once it is done.
STEPS: dict[str, Callable[[NsEmigration, Run], str | None]] = {
    "Pending": _lock_source,
    "OldOneLocked": _detach_source,
    "OldOneDetached": _create_arrival,
    "NewOneCreated": _retire_source,
    "OldOneTerminating": _finish,
}


def _require_record(record: Namespace | None) -> Namespace:
    if record is None or record.deleted_at:
        raise Conflict("The namespace was deleted.")
    return record


def _require_progress(record: Namespace) -> None:
    if record.outcome.status is False and (record.attempts >= MAX_ATTEMPTS or record.outcome.reason in NAME_TAKEN):
        raise Conflict(record.outcome.message)
