"""The part of an EdgeCluster's reconcile that sets up, monitors and removes a built cluster's tunnels."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from ipaddress import IPv4Network

from django.conf import settings
from django.utils import timezone

from clusters.edge.mesh import links
from clusters.edge.mesh.links import Link
from clusters.edge.models import Certificate, EdgeCluster
from clusters.edge.models.clusters import CONNECTING, LINKED
from clusters.edge.pki import credentials, signing
from clusters.edge.values.endpoints import CONNECTOR_NAME, EDGE_NODE
from clusters.values.rke import DEFAULT_NETWORK
from console.core.outcomes import Failed, Outcome, Retry
from console.core.reconcile.run import Run
from console.core.values.conditions import Condition
from nodes.engine.components import network
from nodes.engine.topology import loader
from nodes.models import Node
from nodes.ssh.shell import Shell

from . import plan, states
from .components import Trust
from .hosts import Hosts
from .mesh_nodes import role_of
from .plan import Assignment, Member

MAX_CONCURRENT_HOSTS = 32
CONNECTING_POLL_SECONDS = 2
OTHER_NETWORK = f"Moorage sets up tunnels only on its own pod network, {DEFAULT_NETWORK}."


def reconcile_tunnels(edge_cluster: EdgeCluster, run: Run) -> float | None:
    cluster = edge_cluster.cluster
    if not (cluster and cluster.uses_engine):
        return None
    if cluster.rke.network_plugin != DEFAULT_NETWORK:
        run.write(Condition(LINKED, False, "OtherNetwork", OTHER_NETWORK))
        return None
    nodes = {str(node.pk): node for node in loader.with_machines(loader.all_nodes(cluster))}
    nodes = {uid: node for uid, node in nodes.items() if network.UNIT in node.applied}
    wanted = links.links_of(edge_cluster)
    hosts = Hosts(edge_cluster, _trust(edge_cluster, wanted), run)
    hosts.states = {uid: state for uid, state in hosts.states.items() if uid in nodes}
    duties = plan.assign_gateways([_member(edge_cluster, node) for node in nodes.values()], wanted, hosts.gateways)

    hosts.record_manifests(duties)  # first too, so that what is about to change is not taken for drift
    results = run.call(partial(_sync_hosts, hosts, nodes, duties))
    hosts.save()
    hosts.record_manifests(duties)
    _revoke_unused(edge_cluster, hosts, duties)
    failures = {nodes[uid].name: result for uid, result in results.items() if isinstance(result, Outcome)}
    tunnels = _tunnels(edge_cluster, wanted, hosts.trust, duties, results)
    run.write(_linked_condition(failures, wanted), tunnels=tunnels)
    if failures and (edge_cluster.deleted_at or any(isinstance(failure, Failed) for failure in failures.values())):
        raise Retry("HostsBehind", _describe(failures))
    if any(tunnel["state"] == CONNECTING for tunnel in tunnels):
        return CONNECTING_POLL_SECONDS
    return settings.MOORAGE.host_poll_seconds if tunnels or failures else None


def _member(edge_cluster: EdgeCluster, node: Node) -> Member:
    role = role_of(node)
    return Member(
        uid=str(node.pk),
        endpoint=f"{edge_cluster.name}.{node.name if role == EDGE_NODE else CONNECTOR_NAME}",
        may_be_gateway=bool(role) and not node.deleted_at,
        is_ready=node.kubelet_is_ready and node.power == "on",
        address=IPv4Network(node.pod_cidr).network_address,
    )


def _trust(edge_cluster: EdgeCluster, wanted: Sequence[Link]) -> Trust:
    names = {link.peer.name for link in wanted}
    peers = Certificate.objects.filter(authority__tenant=edge_cluster.tenant_id, name__in=names)
    revoked = Counter(peers.exclude(revoked_at=None).values_list("name", flat=True))
    return Trust(links.authority_of(edge_cluster), links.revocation_list(edge_cluster), revoked)


async def _sync_hosts(
    hosts: Hosts, nodes: Mapping[str, Node], duties: Mapping[str, Assignment]
) -> dict[str, str | Outcome]:
    """Return each gateway's tunnel status, and any host's error. Hosts with nothing to do are not contacted."""
    results: dict[str, str | Outcome] = {}
    slots = asyncio.Semaphore(MAX_CONCURRENT_HOSTS)

    async def sync_host(uid: str, node: Node, duty: Assignment | None) -> None:
        is_outdated, is_gateway = hosts.is_outdated(uid, duty), bool(duty and duty.is_gateway)
        if (is_outdated or is_gateway) and node.power != "on":
            results[uid] = Retry("PoweredOff", "It has no power.")
        elif is_outdated or is_gateway or hosts.has_drift(uid):
            async with slots:
                try:
                    with Shell(node.hop) as shell:
                        if is_outdated:
                            await hosts.update(node, shell, duty)
                        if duty and hosts.has_drift(uid):
                            await hosts.repair(node, shell, duty)
                        if is_gateway:
                            results[uid] = await shell.run(states.STATUS_SCRIPT)
                except Outcome as outcome:
                    results[uid] = outcome

    await asyncio.gather(*(sync_host(uid, node, duties.get(uid)) for uid, node in nodes.items()))
    return results


def _revoke_unused(edge_cluster: EdgeCluster, hosts: Hosts, duties: Mapping[str, Assignment]) -> None:
    """A gateway that was replaced while it was unreachable must not take its tunnels back when it returns."""
    serving = [hosts.states.get(uid) for uid, duty in duties.items() if duty.is_gateway]
    in_use = [
        signing.fingerprint(signing.load_certificate(state.certificate))
        for state in serving
        if state and state.certificate
    ]
    # A gateway that awaits a renewal has no current certificate, and keeps its old one until then.
    renewing = [state.gateway_of for state in serving if state and state.digests and not state.certificate]
    own = Certificate.objects.filter(edge_cluster=edge_cluster)
    credentials.revoke_certificates(edge_cluster, own.exclude(fingerprint__in=in_use).exclude(name__in=renewing))


def _tunnels(
    edge_cluster: EdgeCluster,
    wanted: Sequence[Link],
    trust: Trust,
    duties: Mapping[str, Assignment],
    results: Mapping[str, str | Outcome],
) -> list[dict[str, str]]:
    by_endpoint = {duty.own.name: results[uid] for uid, duty in duties.items() if duty.is_gateway}
    last = {(tunnel["own"], tunnel["peer"]): tunnel for tunnel in edge_cluster.tunnels}

    def cause(link: Link) -> str:
        result = by_endpoint.get(link.own.name)
        if result is None:
            return "None of its nodes has joined the cluster yet."
        if isinstance(result, Outcome):
            return f"Its gateway cannot be queried. {result.message.splitlines()[0]}"
        return states.why_down(result, trust.tunnel(link.own, link.peer), link)

    now = timezone.now()
    return [
        states.status_entry(link, cause(link), last.get((link.own.name, link.peer.name), {}), now) for link in wanted
    ]


def _linked_condition(failures: Mapping[str, Outcome], wanted: Sequence[Link]) -> Condition:
    if failures:
        return Condition(LINKED, False, "HostsBehind", _describe(failures))
    if not wanted:
        return Condition(LINKED, True, "NoLinks", "It shares no community with another cluster, so it has no tunnel.")
    return Condition(LINKED, True, LINKED, "Its hosts have their routes, and its gateways their tunnels.")


def _describe(failures: Mapping[str, Outcome]) -> str:
    return " ".join(f"{name}: {failure.message}" for name, failure in sorted(failures.items())[:5])
