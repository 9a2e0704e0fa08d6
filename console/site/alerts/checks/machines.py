"""Checks of nodes, and of the credentials, templates, hosts and pools that they come from."""

from collections.abc import Iterator
from dataclasses import replace

from django.db.models import Exists, OuterRef, Q

from clusters.values.built import UP_TO_DATE
from console.site.alerts.findings import (
    CONSEQUENCE_DELAY,
    CRITICAL,
    RESTART_DELAY,
    RETRY_DELAY,
    UNKNOWN,
    Alert,
    Finding,
)
from console.site.queries import defer_slow, has_condition
from nodes.drivers.base import TOO_FEW_HOSTS
from nodes.inventory.models import Host
from nodes.inventory.models.base import DOWN
from nodes.models import CloudCredential, Node, NodePool, NodeTemplate
from nodes.models.nodes import HOST_HEALTHY

from .clusters import PLAN_AWAITS_APPROVAL
from .scan import Scan

CREDENTIAL_FAILING = Alert("CredentialFailing", "does not work", "Replace it", "edit", delay=RESTART_DELAY)
TEMPLATE_FAILING = Alert("TemplateFailing", "cannot make machines", "Edit it", "edit", delay=RESTART_DELAY)
HOST_DOWN = Alert("HostDown", "is down while in use", "Check the host", delay=CONSEQUENCE_DELAY)
HOST_NOT_WIPED = replace(HOST_DOWN, predicate="cannot be wiped")
NEEDS_HOSTS = Alert(TOO_FEW_HOSTS, "has too few hosts", "See what it needs", delay=RETRY_DELAY)
NODE_POWERED_OFF = Alert("NodePoweredOff", "is powered off", "Power it on", delay=RESTART_DELAY)
NODE_NOT_READY = Alert("NodeNotReady", "is not ready", "Check the node", severity=CRITICAL, delay=RESTART_DELAY)
NODE_NOT_UPDATED = Alert("NodeNotUpdated", "could not be updated", "Check the node", delay=RETRY_DELAY)
NODE_NOT_JOINING = Alert("NodeNotJoining", "has not joined", "Check the node", delay=600)
HOST_FAULT = Alert("HostFault", "has a fault on its host", "See the diagnosis", delay=RETRY_DELAY)
DRAIN_TIMED_OUT = Alert("DrainTimedOut", "could not be drained", "See what blocks it")
LACKS_HOSTS = Q(conditions__contains=[{"reason": TOO_FEW_HOSTS}], deleted_at=None)
#: Each reason is also the type of a node's condition.
PRESSURES = [
    Alert("MemoryPressure", "is short of memory", "Check the node", delay=RETRY_DELAY),
    Alert("DiskPressure", "is short of disk space", "Check the node", delay=RETRY_DELAY),
    Alert("PIDPressure", "is short of process IDs", "Check the node", delay=RETRY_DELAY),
    Alert("NetworkUnavailable", "has no network", "Check the node", delay=RETRY_DELAY),
]


def check_credentials(scan: Scan) -> Iterator[Finding]:
    broken = []
    for credential, failure in scan.stuck_or_matching(CloudCredential, has_condition("Ready", False)):
        ready = credential.condition("Ready")
        if ready.status is False:
            broken.append(credential.pk)
            yield Finding(CREDENTIAL_FAILING, credential, ready.message)
        elif failure:
            yield failure
    scan.broken_templates.update(NodeTemplate.objects.filter(credential__in=broken).values_list("pk", flat=True))


def check_templates(scan: Scan) -> Iterator[Finding]:
    """Ignores templates that no pool uses, such as the first one on a machine that cannot run local hosts."""
    in_use = Q(Exists(NodePool.objects.filter(template=OuterRef("pk"))))
    for template in defer_slow(NodeTemplate.objects.filter(has_condition("Ready", False) & in_use)):
        cause = template.condition("Ready").message
        yield Finding(TEMPLATE_FAILING, template, cause, is_muted=template.pk in scan.broken_templates)
        scan.broken_templates.add(template.pk)


def check_nodes(scan: Scan) -> Iterator[Finding]:
    unhealthy = Q(phase__in=("NotReady", "PoweredOff", "Starting", "Unknown", "Joining"))
    unhealthy |= has_condition("Updated", False) | (LACKS_HOSTS & Q(pool=None))
    unhealthy |= has_condition(HOST_HEALTHY, False)
    unhealthy |= Q(phase="Cordoned", conditions__contains=[{"type": "Drained", "reason": "Timeout"}])
    for alert in PRESSURES:
        unhealthy |= has_condition(alert.reason, True)
    for node, failure in scan.stuck_or_matching(Node, unhealthy):
        if failure:
            failure = failure.muted_if(node.template_id in scan.broken_templates)
        if finding := _node_down(node) or failure or _node_degraded(node):
            is_planned = (node.cluster_id, node.name) in scan.nodes_at_work
            yield finding.muted_if(is_planned or node.cluster_id in scan.unavailable_clusters)


def check_hosts(scan: Scan) -> Iterator[Finding]:
    """Ignores free hosts. A host that is in use can be unreachable over SSH while its kubelet still reports."""
    faulty = {part.pk for parts in scan.faulty_parts.values() for part in parts}
    for host, failure in scan.stuck_or_matching(Host, Q(phase=DOWN, claim__isnull=False)):
        if host.phase == DOWN and host.claim:
            alert = HOST_NOT_WIPED if host.is_abandoned else HOST_DOWN
            yield Finding(alert, host, host.status_message, is_muted=host.node_id in faulty)
        elif failure:
            yield failure


def check_pools(scan: Scan) -> Iterator[Finding]:
    for pool, failure in scan.stuck_or_matching(NodePool, LACKS_HOSTS):
        has_broken_template = pool.template_id in scan.broken_templates
        if failure:
            has_faulty_node = any(node.pool_id == pool.pk for node in scan.faulty_nodes(pool.cluster_id))
            is_cluster_down = pool.cluster_id in scan.unavailable_clusters
            yield failure.muted_if(has_faulty_node or has_broken_template or is_cluster_down)
        elif pool.condition("Updated").reason == TOO_FEW_HOSTS:
            yield Finding(NEEDS_HOSTS, pool, pool.condition("Updated").message, is_muted=has_broken_template)


def check_pool_plans(scan: Scan) -> Iterator[Finding]:
    waiting = Q(conditions__contains=[{"type": UP_TO_DATE, "reason": "AwaitingConsent"}])
    for pool in defer_slow(NodePool.objects.filter(waiting, deleted_at=None, cluster__custody="").order_by()):
        yield Finding(PLAN_AWAITS_APPROVAL, pool, pool.condition(UP_TO_DATE).message)


def _node_down(node: Node) -> Finding | None:
    if node.phase in ("Starting", "Unknown"):
        return Finding(UNKNOWN, node, "", is_muted=True)
    if node.phase == "PoweredOff":
        return Finding(NODE_POWERED_OFF, node, "The machine has no power.")
    if node.phase != "NotReady":
        return None
    ready = node.condition("Ready")
    cause = (
        node.status_message
        if node.power == "missing" or node.host_fault
        else ready.message or ready.reason or "Its kubelet gives no reason."
    )
    return Finding(NODE_NOT_READY, node, cause)


def _node_degraded(node: Node) -> Finding | None:
    initialized, updated, drained = map(node.condition, ("Initialized", "Updated", "Drained"))
    if initialized.reason == TOO_FEW_HOSTS:
        return Finding(NEEDS_HOSTS, node, initialized.message)
    if updated.status is False:
        return Finding(NODE_NOT_UPDATED, node, updated.message)
    if node.phase == "Joining":
        return Finding(NODE_NOT_JOINING, node, node.status_message)
    if node.host_fault and not node.deleted_at:
        return Finding(HOST_FAULT, node, node.host_fault)
    for alert in PRESSURES:
        pressure = node.condition(alert.reason)
        if pressure.status:
            return Finding(alert, node, pressure.message or alert.reason)
    if node.phase == "Cordoned" and drained.reason == "Timeout":
        return Finding(DRAIN_TIMED_OUT, node, drained.message)
    return None
