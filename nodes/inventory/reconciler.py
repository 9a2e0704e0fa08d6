"""Probes each host, wipes those whose node went without doing so, and counts them for the places that hold them."""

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

from . import handover, lending, probes
from .models import Host, HostCluster, Location
from .models.hosts import FIT, SERVICES, SSH, WIPED
from .settings import DRIVER

PROBE_SECONDS = 60
FIGURES = re.compile(r"\d+ (MiB|s)\b")
# A silent host holds its thread until the probe times out, and a whole site can fall silent.
_probe_slots = threading.BoundedSemaphore(4)


def reconcile_host(host: Host, run: Run) -> float:
    if not _probe_slots.acquire(blocking=False):
        return random.uniform(1, 15) if host.condition(FIT).status is not None else random.uniform(0.5, 5)
    try:
        hop = host.hop()
        report = run.call(lambda: probes.probe(host, hop))
        if _record(host, run, report) and hop and host.claim and not host.node_id:
            _recover(host, host.claim, hop, run, report)
    finally:
        _probe_slots.release()
    return PROBE_SECONDS * random.uniform(0.9, 1.1)


def reconcile_location(location: Location | HostCluster, run: Run) -> None:
    run.write(host_counts=dict(location.hosts.order_by().values_list("phase").annotate(Count("pk"))))


def reconcile_host_cluster(cluster: HostCluster, run: Run) -> float | None:
    reconcile_location(cluster, run)
    if cluster.fqdn:
        run.write(run.call(lambda: probes.resolves(cluster.fqdn)))
        return PROBE_SECONDS
    with status.editing(run.held) as rows:
        for row in rows:
            row.conditions = [each for each in row.conditions if each["type"] != "Resolves"]
    return None


def _record(host: Host, run: Run, report: probes.Report) -> bool:
    """Whether the host let Moorage in. A report is dropped if the host was edited, lent or given back meanwhile."""
    gone = set(SERVICES) - {each.type for each in report.conditions}
    with status.editing(run.held.filter(generation=host.generation, claim=host.claim)) as rows:
        for row in rows:
            row.conditions = [each for each in row.conditions if each["type"] not in gone]
            news = [each for each in report.conditions if not _is_known(each, row)]
            status.assign(row, *news, **report.columns)
            if not (row.node_id or row.is_abandoned) and (node := _adopted_node(row)):
                row.claim, row.node = node.pk, node
            return bool(row.condition(SSH).status) and not row.node_id
    return False


def _is_known(found: Condition, host: Host) -> bool:
    """An unfit host's free space and clock differ a little each time."""
    return found.type == FIT and FIGURES.sub("", found.message) == FIGURES.sub("", host.condition(FIT).message)


def _adopted_node(host: Host) -> Node | None:
    """One that another console, or this one before it forgot the cluster, had lent it to."""
    with suppress(ValueError):
        nodes = Node.objects.filter(pk=uuid.UUID(host.marked_uid), tenant=host.tenant_id, template__driver__name=DRIVER)
        return nodes.exclude(pk__in=Host.objects.exclude(pk=host.pk).exclude(claim=None).values("claim")).first()
    return None


def _recover(host: Host, claim: uuid.UUID, hop: ssh.Hop, run: Run, report: probes.Report) -> None:
    """Its node is gone. If that went to another console, the host is that one's to wipe."""
    if host.is_abandoned:
        try:
            run.call(lambda: handover.wipe(hop, claim))
        except Outcome as outcome:
            run.write(Condition(WIPED, False, outcome.reason, f"It could not be wiped. {outcome.message}"))
            return
    if host.is_abandoned or report.columns["marked_uid"] != str(claim):
        lending.give_back(host)
