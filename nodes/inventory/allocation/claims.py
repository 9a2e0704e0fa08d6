"""Records which node has claimed which host. Nothing here connects to a host."""

import uuid
from ipaddress import IPv4Address

from django.db.models import Q, Sum

from console.core.models import Event, ResourceQuerySet, Tenant
from console.core.outcomes import Wait, jittered
from console.core.resource import status, writes
from console.core.resource.queue import wake_all
from console.core.values.conditions import Condition
from nodes.drivers.base import TOO_FEW_HOSTS, Placement
from nodes.inventory.models import Host
from nodes.inventory.models.base import FREE
from nodes.inventory.models.hosts import FIT, WIPED
from nodes.inventory.settings import DRIVER, InventoryConfig
from nodes.models import Node, NodePool

from .matching import Candidate, Request

MIN_POLL_SECONDS = 30


def reserve(tenant_uid: uuid.UUID, placement: Placement, config: InventoryConfig) -> None:
    """Claim a host for the node. This holds the tenant's lock, so that each etcd member sees where the others went."""
    request = Request(placement, config)
    hosts = Host.objects.filter(tenant=tenant_uid)
    claimed = hosts.filter(claim=placement.node)
    if claimed.exists():
        return
    _choose(request, hosts)  # raises Wait, so a node that must wait takes no lock
    with writes.tenant_lock(Tenant(pk=tenant_uid)):
        if claimed.exists():
            return
        chosen = _choose(request, hosts)
        with status.editing(hosts.filter(name=chosen.name, claim=None, phase=FREE)) as rows:
            if not rows:  # a probe takes no lock on the tenant
                raise Wait("InProgress", f"The host {chosen.name} has just gone down.", seconds=0)
            [host] = rows
            host.claim, host.node = placement.node, Node.objects.filter(pk=placement.node).first()
            Event.record(host, "Lent", f"Lent to {host.holder}")


def release(host: Host) -> None:
    """Drop the claim. The host is lent again only after a probe has found it clean."""
    with status.editing(Host.objects.filter(pk=host.pk, claim=host.claim)) as rows:
        for row in rows:
            row.conditions = [entry for entry in row.conditions if entry["type"] != WIPED]
            status.assign(row, Condition(FIT, None, "Pending"), claim=None, node=None, is_abandoned=False)
            row.marked_uid = row.marked_name = ""
    wake_all(Host.objects.filter(pk=host.pk))


def abandon(hosts: ResourceQuerySet[Host]) -> None:
    """Mark hosts whose node was deleted without wiping them, so that their own reconciler does it."""
    with status.editing(hosts) as rows:
        for row in rows:
            row.is_abandoned = True
    wake_all(hosts)


def waiting_nodes(tenant_uids: set[uuid.UUID]) -> ResourceQuerySet[Node]:
    return Node.objects.filter(tenant__in=tenant_uids, template__driver__name=DRIVER, template_snapshot__isnull=True)


def _choose(request: Request, hosts: ResourceQuerySet[Host]) -> Candidate:
    """Return the best free host, or raise Wait if there is none yet."""
    placement = request.placement
    if not placement.is_core and _initial_members_lack_hosts(placement.cluster):
        message = "The cluster's etcd and control-plane nodes get their hosts first."
        raise Wait("InProgress", message, _poll_seconds(placement))
    nearby = hosts.filter(location__name=request.location) if request.location else hosts
    candidates = [_candidate(host, placement) for host in nearby.for_display().defer("conditions", "certificate")]
    chosen = request.choose(candidates)
    if not chosen:
        raise Wait(TOO_FEW_HOSTS, request.shortage(candidates), _poll_seconds(placement))
    return chosen


def _poll_seconds(placement: Placement) -> float:
    """A host that becomes free wakes the waiting nodes, so together they need to poll only about once a second."""
    return jittered(max(MIN_POLL_SECONDS, Node.objects.filter(cluster=placement.cluster).count()))


def _initial_members_lack_hosts(cluster_uid: uuid.UUID) -> bool:
    """Workers wait for these, since taking the last hosts would keep their own cluster from ever starting."""
    unbuilt = Q(cluster=cluster_uid, cluster__build_started=False, deleted_at=None, template__driver__name=DRIVER)
    members = unbuilt & (Q(etcd=True) | Q(control_plane=True))
    wanted = NodePool.objects.filter(members).aggregate(all=Sum("quantity"))["all"] or 0
    nodes = Node.objects.filter(members)
    return nodes.exclude(pool=None).count() < wanted or nodes.filter(lent_host=None).exists()


def _candidate(host: Host, placement: Placement) -> Candidate:
    address = host.facts.get("internalAddress")
    node = host.node
    return Candidate(
        host.name,
        host.phase,
        host.location.name,
        host.host_cluster.name if host.host_cluster else "",
        host.all_tags,
        IPv4Address(address) if address else None,
        host.facts.get("architecture", ""),
        is_member=bool(node and node.etcd and node.cluster_id == placement.cluster and not node.deleted_at),
    )
