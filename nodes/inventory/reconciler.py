"""Probes each host, wipes abandoned ones, and counts the hosts of each location and host cluster."""

import random
import re
import threading
import uuid
from contextlib import suppress

from django.db.models import Count

from console.core.net import ssh
from console.core.outcomes import Outcome
from console.core.reconcile.run import Run
from console.core.resource import status
from console.core.values.conditions import Condition
from nodes.models import Node

from . import probes
from .allocation import claims, host_access
from .models import Host, HostCluster, Location
from .models.hosts import FIT, SERVICES, SSH, WIPED
from .settings import DRIVER

PROBE_SECONDS = 60
MEASUREMENTS = re.compile(r"\d+ (MiB|s)\b")
# An unreachable host holds its thread until the probe times out, and a whole site can become unreachable.
_probe_slots = threading.BoundedSemaphore(4)


def reconcile_host(host: Host, run: Run) -> float:
    if not _probe_slots.acquire(blocking=False):
        return random.uniform(1, 15) if host.condition(FIT).status is not None else random.uniform(0.5, 5)
    try:
        hop = host.hop()
        report = run.call(lambda: probes.probe(host, hop))
        if _record(host, run, report) and hop and host.claim and not host.node_id:
            _release_without_node(host, host.claim, hop, run, report)
    finally:
        _probe_slots.release()
    return PROBE_SECONDS * random.uniform(0.9, 1.1)


def reconcile_location(location: Location | HostCluster, run: Run) -> None:
    run.write(host_counts=dict(location.hosts.order_by().values_list("phase").annotate(Count("pk"))))


def reconcile_host_cluster(cluster: HostCluster, run: Run) -> float | None:
    reconcile_location(cluster, run)
    if cluster.fqdn:
        run.write(run.call(lambda: probes.probe_dns(cluster.fqdn)))
        return PROBE_SECONDS
    with status.editing(run.leased_row) as rows:
        for row in rows:
            row.conditions = [entry for entry in row.conditions if entry["type"] != "Resolves"]
    return None


def _record(host: Host, run: Run, report: probes.Report) -> bool:
    """Store the report, unless the host was edited, claimed or released meanwhile.

    Return whether the SSH login succeeded on a host that has no node.
    """
    unprobed = set(SERVICES) - {condition.type for condition in report.conditions}
    with status.editing(run.leased_row.filter(generation=host.generation, claim=host.claim)) as rows:
        for row in rows:
            row.conditions = [entry for entry in row.conditions if entry["type"] not in unprobed]
            changed = [condition for condition in report.conditions if not _is_unchanged(condition, row)]
            status.assign(row, *changed, **report.columns)
            if not (row.node_id or row.is_abandoned) and (node := _adopted_node(row)):
                row.claim, row.node = node.pk, node
            return bool(row.condition(SSH).status) and not row.node_id
    return False


def _is_unchanged(condition: Condition, host: Host) -> bool:
    """Compare preflight failures without their figures, since free space and clock skew vary with each probe."""
    stored = host.condition(FIT).message
    return condition.type == FIT and MEASUREMENTS.sub("", condition.message) == MEASUREMENTS.sub("", stored)


def _adopted_node(host: Host) -> Node | None:
    """Find the node that the host is marked with, which came here with an adopted cluster."""
    with suppress(ValueError):
        nodes = Node.objects.filter(pk=uuid.UUID(host.marked_uid), tenant=host.tenant_id, template__driver__name=DRIVER)
        return nodes.exclude(pk__in=Host.objects.exclude(pk=host.pk).exclude(claim=None).values("claim")).first()
    return None


def _release_without_node(host: Host, claim: uuid.UUID, hop: ssh.Hop, run: Run, report: probes.Report) -> None:
    """Release a claimed host whose node is gone. If the node moved to another console, that console wipes it."""
    if host.is_abandoned:
        try:
            run.call(lambda: host_access.wipe(hop, claim))
        except Outcome as outcome:
            run.write(Condition(WIPED, False, outcome.reason, f"It could not be wiped. {outcome.message}"))
            return
    if host.is_abandoned or report.columns["marked_uid"] != str(claim):
        claims.release(host)
