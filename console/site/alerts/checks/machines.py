"""Checks of nodes, and of the credentials, templates, hosts and pools that they come from."""

from collections.abc import Iterator

from django.db.models import Exists, OuterRef, Q

from clusters.values.built import UP_TO_DATE
from console.site.alerts.findings import CONSEQUENCE_DELAY, RESTART_DELAY, RETRY_DELAY, Finding
from console.site.alerts.models import Severity
from console.site.queries import defer_slow, has_condition
from nodes.drivers.base import TOO_FEW
from nodes.inventory.models import Host
from nodes.inventory.models.base import DOWN
from nodes.models import CloudCredential, Node, NodePool, NodeTemplate

from .clusters import plan_awaits_approval
from .scan import Scan

JOIN_DELAY = 600
CHECK_NODE = "Check the node"
LACKS_HOSTS = Q(conditions__contains=[{"reason": TOO_FEW}], deleted_at=None)
PRESSURES = {
    "MemoryPressure": "is short of memory",
    "DiskPressure": "is short of disk space",
    "PIDPressure": "is short of process IDs",
    "NetworkUnavailable": "has no network",
}


def check_credentials(scan: Scan) -> Iterator[Finding]:
    broken = []
    for credential, failure in scan.stuck_or_matching(CloudCredential, has_condition("Ready", False)):
        ready = credential.condition("Ready")
        if ready.status is False:
            broken.append(credential.pk)
            yield Finding(
                credential,
                "CredentialFailing",
                "does not work",
                ready.message,
                "Replace it",
                "edit",
                delay=RESTART_DELAY,
            )
        elif failure:
            yield failure
    scan.broken_templates.update(NodeTemplate.objects.filter(credential__in=broken).values_list("pk", flat=True))


def check_templates(scan: Scan) -> Iterator[Finding]:
    """Ignores templates that no pool uses, such as the first one on a machine that cannot run local hosts."""
    in_use = Q(Exists(NodePool.objects.filter(template=OuterRef("pk"))))
    for template in defer_slow(NodeTemplate.objects.filter(has_condition("Ready", False) & in_use)):
        cause = template.condition("Ready").message
        finding = Finding(
            template, "TemplateFailing", "cannot make machines", cause, "Edit it", "edit", delay=RESTART_DELAY
        )
        yield finding.muted_if(template.pk in scan.broken_templates)
        scan.broken_templates.add(template.pk)


def check_nodes(scan: Scan) -> Iterator[Finding]:
    unhealthy = Q(phase__in=("NotReady", "PoweredOff", "Starting", "Unknown", "Joining"))
    unhealthy |= has_condition("Updated", False) | (LACKS_HOSTS & Q(pool=None))
    unhealthy |= Q(phase="Cordoned", conditions__contains=[{"type": "Drained", "reason": "Timeout"}])
    for type in PRESSURES:
        unhealthy |= has_condition(type, True)
    for node, failure in scan.stuck_or_matching(Node, unhealthy):
        if failure:
            failure = failure.muted_if(node.template_id in scan.broken_templates)
        if finding := _node_down(node) or failure or _node_degraded(node):
            yield finding.muted_if(node.cluster_id in scan.unavailable_clusters)


def check_hosts(scan: Scan) -> Iterator[Finding]:
    """Ignores free hosts. A host that is in use can be unreachable over SSH while its kubelet still reports."""
    faulty = {part.pk for parts in scan.faulty_parts.values() for part in parts}
    for host, failure in scan.stuck_or_matching(Host, Q(phase=DOWN, claim__isnull=False)):
        if host.phase == DOWN and host.claim:
            predicate = "cannot be wiped" if host.is_abandoned else "is down while in use"
            finding = Finding(host, "HostDown", predicate, host.note, "Check the host", delay=CONSEQUENCE_DELAY)
            yield finding.muted_if(host.node_id in faulty)
        elif failure:
            yield failure


def check_pools(scan: Scan) -> Iterator[Finding]:
    for pool, failure in scan.stuck_or_matching(NodePool, LACKS_HOSTS):
        has_broken_template = pool.template_id in scan.broken_templates
        if failure:
            has_faulty_node = any(node.pool_id == pool.pk for node in scan.faulty_nodes(pool.cluster_id))
            yield failure.muted_if(
                has_faulty_node or has_broken_template or pool.cluster_id in scan.unavailable_clusters
            )
        elif pool.condition("Updated").reason == TOO_FEW:
            yield _too_few_hosts(pool, "Updated").muted_if(has_broken_template)


def check_pool_plans(scan: Scan) -> Iterator[Finding]:
    waiting = Q(conditions__contains=[{"type": UP_TO_DATE, "reason": "AwaitingConsent"}])
    for pool in defer_slow(NodePool.objects.filter(waiting, deleted_at=None, cluster__custody="").order_by()):
        yield plan_awaits_approval(pool, pool.condition(UP_TO_DATE).message)


def _node_down(node: Node) -> Finding | None:
    if node.phase in ("Starting", "Unknown"):
        return Finding.unknown(node)
    if node.phase == "PoweredOff":
        cause = "The machine has no power."
        return Finding(node, "NodePoweredOff", "is powered off", cause, "Power it on", delay=RESTART_DELAY)
    if node.phase != "NotReady":
        return None
    ready = node.condition("Ready")
    cause = node.note if node.power == "missing" else ready.message or ready.reason or "Its kubelet gives no reason."
    return Finding(
        node, "NodeNotReady", "is not ready", cause, CHECK_NODE, severity=Severity.CRITICAL, delay=RESTART_DELAY
    )


def _node_degraded(node: Node) -> Finding | None:
    if node.condition("Initialized").reason == TOO_FEW:
        return _too_few_hosts(node, "Initialized")
    updated = node.condition("Updated")
    if updated.status is False:
        return Finding(node, "NodeNotUpdated", "could not be updated", updated.message, CHECK_NODE, delay=RETRY_DELAY)
    if node.phase == "Joining":
        return Finding(node, "NodeNotJoining", "has not joined", node.note, CHECK_NODE, delay=JOIN_DELAY)
    for type, predicate in PRESSURES.items():
        pressure = node.condition(type)
        if pressure.status:
            return Finding(node, type, predicate, pressure.message or type, CHECK_NODE, delay=RETRY_DELAY)
    drained = node.condition("Drained")
    if node.phase == "Cordoned" and drained.reason == "Timeout":
        return Finding(node, "DrainTimedOut", "could not be drained", drained.message, "See what blocks it")
    return None


def _too_few_hosts(obj: Node | NodePool, condition: str) -> Finding:
    cause = obj.condition(condition).message
    return Finding(obj, TOO_FEW, "has too few hosts", cause, "See what it needs", delay=RETRY_DELAY)
