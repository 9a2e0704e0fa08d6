"""The part of an EdgeCluster's run that sets up a built cluster's tunnels, watches them and takes them down."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from ipaddress import IPv4Network

from django.utils import timezone

from clusters.edge import credentials, links, signing
from clusters.edge.endpoints import CONNECTOR_NAME, EDGE_NODE
from clusters.edge.links import Link
from clusters.edge.models import Certificate, EdgeCluster
from clusters.edge.models.clusters import CONNECTING, LINKED
from clusters.values.rke import DEFAULT_NETWORK
from console.core.outcomes import Failed, Outcome, Retry
from console.core.reconcile.run import Run
from console.core.values.conditions import Condition
from nodes.engine.components import network
from nodes.engine.topology import survey
from nodes.models import Node
from nodes.ssh.shell import Shell

from . import plan, states
from .components import Trust
from .hosts import Hosts
from .mesh_nodes import role_of
from .plan import Duty, Member

HOSTS_AT_ONCE = 32
#: Between two looks at the tunnels: while one is connecting, and otherwise.
EAGER_SECONDS, STEADY_SECONDS = 2, 15
OTHER_NETWORK = f"Moorage sets up tunnels only on its own pod network, {DEFAULT_NETWORK}."


def reconcile_tunnels(edge_cluster: EdgeCluster, run: Run) -> float | None:
    if not ((cluster := edge_cluster.cluster) and cluster.uses_engine):
        return None
    if cluster.rke.network_plugin != DEFAULT_NETWORK:
        run.write(Condition(LINKED, False, "OtherNetwork", OTHER_NETWORK))
        return None
    nodes = {str(node.pk): node for node in survey.with_machines(survey.all_nodes(cluster))}
    nodes = {uid: node for uid, node in nodes.items() if network.UNIT in node.applied}
    wanted = links.links_of(edge_cluster)
    hosts = Hosts(edge_cluster, _trust(edge_cluster, wanted), run)
    hosts.notes = {uid: note for uid, note in hosts.notes.items() if uid in nodes}
    gateways = [uid for uid, note in hosts.notes.items() if note.gateway_of]
    duties = plan.duties([_member(edge_cluster, node) for node in nodes.values()], wanted, gateways)

    answers = run.call(partial(_visit, hosts, nodes, duties))
    hosts.save()
    _revoke_unused(edge_cluster, hosts, duties)
    failures = {nodes[uid].name: each for uid, each in answers.items() if isinstance(each, Outcome)}
    tunnels = _tunnels(edge_cluster, wanted, hosts.trust, duties, answers)
    run.write(_linked(failures, wanted), tunnels=tunnels)
    if failures and (edge_cluster.deleted_at or any(isinstance(each, Failed) for each in failures.values())):
        raise Retry("HostsBehind", _in_words(failures))
    if any(each["state"] == CONNECTING for each in tunnels):
        return EAGER_SECONDS
    return STEADY_SECONDS if tunnels or failures else None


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
    peers = Certificate.objects.filter(
        authority__tenant=edge_cluster.tenant_id, name__in={link.peer.name for link in wanted}
    )
    revoked = Counter(peers.exclude(revoked_at=None).values_list("name", flat=True))
    return Trust(links.authority_of(edge_cluster), links.revocation_list(edge_cluster), revoked)


async def _visit(hosts: Hosts, nodes: Mapping[str, Node], duties: Mapping[str, Duty]) -> dict[str, str | Outcome]:
    """What each gateway says of its tunnels, and what went wrong on any host. One with nothing to do is not dialled."""
    answers: dict[str, str | Outcome] = {}
    room = asyncio.Semaphore(HOSTS_AT_ONCE)

    async def visit(uid: str, node: Node, duty: Duty | None) -> None:
        is_behind, is_gateway = hosts.is_behind(uid, duty), bool(duty and duty.is_gateway)
        if (is_behind or is_gateway) and node.power != "on":
            answers[uid] = Retry("PoweredOff", "It has no power.")
        elif is_behind or is_gateway:
            async with room:
                try:
                    with Shell(node.hop) as shell:
                        if is_behind:
                            await hosts.update(node, shell, duty)
                        if is_gateway:
                            answers[uid] = await shell.run(states.ASK)
                except Outcome as outcome:
                    answers[uid] = outcome

    await asyncio.gather(*(visit(uid, node, duties.get(uid)) for uid, node in nodes.items()))
    return answers


def _revoke_unused(edge_cluster: EdgeCluster, hosts: Hosts, duties: Mapping[str, Duty]) -> None:
    """A gateway that was replaced while it was away must not take its tunnels back when it returns."""
    serving = [hosts.notes.get(uid) for uid, duty in duties.items() if duty.is_gateway]
    in_use = [signing.fingerprint(signing.load(note.certificate)) for note in serving if note and note.certificate]
    # One that awaits its renewal has none in use, and keeps what it has.
    renewing = [note.gateway_of for note in serving if note and note.digests and not note.certificate]
    own = Certificate.objects.filter(edge_cluster=edge_cluster)
    credentials.withdraw(edge_cluster, own.exclude(fingerprint__in=in_use).exclude(name__in=renewing))


def _tunnels(
    edge_cluster: EdgeCluster,
    wanted: Sequence[Link],
    trust: Trust,
    duties: Mapping[str, Duty],
    answers: Mapping[str, str | Outcome],
) -> list[dict[str, str]]:
    by_endpoint = {duty.own.name: answers[uid] for uid, duty in duties.items() if duty.is_gateway}
    last = {(each["own"], each["peer"]): each for each in edge_cluster.tunnels}

    def cause(link: Link) -> str:
        if (answer := by_endpoint.get(link.own.name)) is None:
            return "None of its nodes has joined the cluster yet."
        if isinstance(answer, Outcome):
            return f"Its gateway cannot be asked. {answer.message.splitlines()[0]}"
        return states.fault(answer, trust.tunnel(link.own, link.peer), link)

    now = timezone.now()
    return [states.entry(link, cause(link), last.get((link.own.name, link.peer.name), {}), now) for link in wanted]


def _linked(failures: Mapping[str, Outcome], wanted: Sequence[Link]) -> Condition:
    if failures:
        return Condition(LINKED, False, "HostsBehind", _in_words(failures))
    if not wanted:
        return Condition(LINKED, True, "NoLinks", "It shares no community with another cluster, so it has no tunnel.")
    return Condition(LINKED, True, LINKED, "Its hosts have their routes, and its gateways their tunnels.")


def _in_words(failures: Mapping[str, Outcome]) -> str:
    return " ".join(f"{name}: {failure.message}" for name, failure in sorted(failures.items())[:5])
