"""Does the next piece of an imported cluster's takeover, in the cluster's own reconcile."""

from collections.abc import Iterator
from contextlib import contextmanager

from clusters.models import Cluster
from console.core.live import publish
from console.core.models import Event
from console.core.outcomes import Failed, Interrupted, Outcome
from console.core.reconcile.run import Run
from console.core.resource import status, writes
from console.core.values.conditions import Condition, storable
from nodes.engine.upgrade.record import keyed_digest
from nodes.models import Takeover
from nodes.values import takeover as phases
from nodes.values.takeover import Report, Step

from .conversion import steps as planning
from .conversion.procedure import Procedure
from .handing_over import hand_over
from .inspecting import Inspection
from .record import Record

POLL_SECONDS = 3
IDLE = Condition("Updating", False, "Imported")
CHANGED = "The cluster has changed since it was inspected, so nothing was done. Read the new report."


def reconcile(cluster: Cluster, run: Run) -> float | None:
    takeover = Takeover.of(cluster)
    if takeover is None or takeover.failure:
        return None
    if takeover.phase == phases.INSPECTING:
        _store_inspection(cluster, takeover, run, *_inspect(cluster, takeover, run))
    elif takeover.phase in phases.WORKING:
        return _advance(cluster, takeover, run)
    return None


def _inspect(cluster: Cluster, takeover: Takeover, run: Run) -> tuple[Report, Record | None, str]:
    inspection = Inspection(cluster, takeover, run)
    record, report = inspection.record(), inspection.report
    if record is None:
        return report, None, ""
    # The console's own new keys, and the uids of hosts that are not nodes, differ at each inspection.
    keys = record.keys.model_dump(exclude={"console", "encryption_key"})
    hosts = [host.model_dump(exclude={"uid"}) for host in record.hosts]
    return report, record, keyed_digest(takeover.request, report, record.config.key, keys, hosts)


def _store_inspection(
    cluster: Cluster, takeover: Takeover, run: Run, report: Report, record: Record | None, digest: str
) -> None:
    steps = planning.to_convert(record, fences=bool(report.warning)) if record else []
    with _unless_withdrawn(cluster, takeover, run) as current:
        takeover.store(
            phase=phases.AWAITING_APPROVAL if record else phases.BLOCKED,
            stored_report=report.model_dump(mode="json"),
            record=record.model_dump_json() if record else "",
            digest=digest,
            stored_steps=_stored(steps),
            activity=CHANGED if takeover.phase == phases.CONVERTING else "",
        )
        status.write(current, IDLE, is_being_taken_over=False)


def _advance(cluster: Cluster, takeover: Takeover, run: Run) -> float | None:
    steps = takeover.steps
    if not steps:
        plan = planning.to_roll_back if takeover.phase == phases.ROLLING_BACK else planning.to_finish
        steps = plan(Record.model_validate_json(takeover.record))
    step = next((each for each in steps if each.state not in ("Done", "Skipped")), None)
    if step is None:
        _end(cluster, takeover, run)
        return 0
    title = f"{step.host}: {step.title}" if step.host else step.title
    if step.state != "Running":
        step.state = "Running"
        with _unless_withdrawn(cluster, takeover, run) as current:
            takeover.store(stored_steps=_stored(steps), activity="")
            status.write(current, Condition("Updating", True, "InProgress", f"Takeover. {title}."))
    failure = ""
    try:
        if not _carry_out(cluster, takeover, run, step):
            return None
        step.state = "Done"
    except Outcome as outcome:
        if takeover.is_forced:
            step.state, step.note = "Skipped", storable(outcome.message)
        elif isinstance(outcome, Failed):
            step.state, failure = "Failed", storable(outcome.message)
        else:
            with _unless_withdrawn(cluster, takeover, run):
                takeover.store(activity=storable(outcome.message))
            return POLL_SECONDS
    with _unless_withdrawn(cluster, takeover, run) as current:
        takeover.store(stored_steps=_stored(steps), failure=failure, activity="")
        if failure:
            status.write(current, Condition("Updating", False, "Stopped", failure))
            Event.record(current, "TakeoverStopped", failure, warning=True)
    run.log(failure or f"{title}. {step.note or step.state}", source="takeover", error=step.state != "Done")
    return 0


def _carry_out(cluster: Cluster, takeover: Takeover, run: Run, step: Step) -> bool:
    """Return False if the approval no longer holds."""
    if step.action != "confirm":
        getattr(Procedure(cluster, takeover, run, step), step.action)()
        return True
    report, record, digest = _inspect(cluster, takeover, run)
    if digest != takeover.digest:
        _store_inspection(cluster, takeover, run, report, record, digest)
    return takeover.phase == phases.CONVERTING


def _end(cluster: Cluster, takeover: Takeover, run: Run) -> None:
    with _unless_withdrawn(cluster, takeover, run) as current:
        status.write(current, IDLE)
        if takeover.phase == phases.CONVERTING:
            takeover.store(phase=phases.CONVERTED)
            Event.record(current, "Converted", "Every host is converted. Finish the takeover, or roll it back")
        elif takeover.phase == phases.ROLLING_BACK:
            takeover.store(phase=phases.ROLLED_BACK, record="", digest="", is_forced=False)
            status.write(current, is_being_taken_over=False)
            Event.record(current, "RolledBack", "The takeover was rolled back")
        else:
            hand_over(current, takeover, Record.model_validate_json(takeover.record))
            takeover.store(phase=phases.FINISHED, record="", request="")


@contextmanager
def _unless_withdrawn(cluster: Cluster, takeover: Takeover, run: Run) -> Iterator[Cluster]:
    """Lock the cluster. A user may have asked for something else meanwhile, which has woken it again."""
    with writes.editing(None, cluster) as current:
        if not (run.leased_row.exists() and Takeover.objects.filter(pk=takeover.pk, generation=takeover.generation)):
            raise Interrupted
        yield current
        publish.refresh_page(current)


def _stored(steps: list[Step]) -> list[dict[str, object]]:
    return [step.model_dump(mode="json") for step in steps]
