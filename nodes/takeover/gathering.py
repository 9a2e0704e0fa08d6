"""Gathers what an inspection needs from the cluster's API and from its hosts. It changes nothing."""

import asyncio
import json
import shlex
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID, uuid4

import msgspec
from django.conf import settings
from lightkube.core.generic_client import ALL_NS
from lightkube.resources import apps_v1, core_v1

from clusters.kube import ownership
from clusters.kube.client import Api
from console.core.outcomes import Outcome
from nodes.binaries.images import ARCHITECTURES
from nodes.binaries.releases import Release
from nodes.engine.components.etcd import CLIENT_PORT
from nodes.engine.etcd.control import SHORT_TIMEOUTS
from nodes.engine.install.builtin_objects import DNS, DNS_SERVICE, NAMESPACE
from nodes.engine.install.installer import chunks_of
from nodes.engine.topology import facts
from nodes.engine.transfer import claims
from nodes.models import Node
from nodes.ssh.shell import CommandFailed, Shell
from nodes.values.etcd.members import Members
from nodes.values.observations import ObservedNode

from .inspection import survey
from .inspection.found import Found, FoundHost
from .inspection.survey import API, ETCD, Survey
from .record import HostRecord

MAX_AT_ONCE = 20
SSH_REMEDY = "Check its address, its user and the key. The user must be root, or use sudo with no password."
# In /opt, since /tmp may forbid running programs.
ASK_ETCD = """
folder=$(mktemp -d /opt/.moorage-XXXXXXXX)
trap 'rm -rf "$folder"' EXIT
cat > $folder/etcdctl
chmod 700 $folder/etcdctl
$folder/etcdctl {options} member list -w json
$folder/etcdctl {options} endpoint status --cluster -w json || true
"""


async def read_cluster(api: Api, found: Found) -> None:
    async def every(kind: Any, **options: Any) -> list[Any]:
        return [item async for item in api.list(kind, **options)]

    for node in await every(core_v1.Node):
        if node.status and node.status.nodeInfo:
            found.nodes.append(msgspec.to_builtins(node))
        else:
            found.report.block("No kubelet has ever reported for the node.", "Delete it.", node.metadata.name)
    daemon_sets = await every(apps_v1.DaemonSet, namespace=ALL_NS)
    found.daemon_sets = msgspec.to_builtins(daemon_sets)
    ours = [
        each for each in (*daemon_sets, *await every(apps_v1.Deployment, namespace=ALL_NS)) if ownership.is_ours(each)
    ]
    found.own_images = [container.image for each in ours for container in each.spec.template.spec.containers]
    if service := await api.find(core_v1.Service, DNS_SERVICE, NAMESPACE):
        found.dns_address, found.is_dns_ours = service.spec.clusterIP, ownership.is_ours(service)
    if settings_map := await api.find(core_v1.ConfigMap, DNS, NAMESPACE):
        found.corefile = (settings_map.data or {}).get("Corefile", "")
    found.other_console = claims.Claim.read(await api.find(core_v1.ConfigMap, claims.NAME, claims.NAMESPACE)).console


async def read_hosts(found: Found, logins: list[Node], uids: dict[str, UUID]) -> None:
    """`logins` are unsaved nodes, and `uids` those of the cluster's rows by name."""
    slots = asyncio.Semaphore(MAX_AT_ONCE)

    async def read(login: Node) -> FoundHost | None:
        async with slots:
            with Shell(login.unverified_hop) as shell:
                try:
                    return await _read_host(found, login, shell, uids)
                except Outcome as outcome:
                    found.report.block(outcome.message, SSH_REMEDY, login.own_host.address)
                    return None

    for host in sorted(filter(None, await asyncio.gather(*map(read, logins))), key=_order):
        if twin := next((other for other in found.hosts if other.name == host.name), None):
            addresses = f"{twin.record.login['address']} and {host.record.login['address']}"
            found.report.block(f"{addresses} are both {host.name}.", "List each host once.")
        else:
            found.hosts.append(host)


async def read_members(found: Found, shell: Shell, release: Release) -> Members | None:
    host, etcd = found.running(ETCD)[0]
    binary, root = release.binary("etcdctl", host.record.facts.architecture), f"/proc/{etcd.pid}/root"
    files = {"cacert": "trusted-ca-file", "cert": "peer-cert-file", "key": "peer-key-file"}
    options = [f"--{name}={root}{etcd.flags.get(flag, '')}" for name, flag in files.items()]
    options += [f"--endpoints=https://{host.record.internal_address}:{CLIENT_PORT}", *SHORT_TIMEOUTS]
    try:
        script = ASK_ETCD.format(options=shlex.join(options))
        listing, _, statuses = (await shell.run(script, chunks_of(binary.source(settings.MOORAGE.cache)))).partition(
            "\n"
        )
    except CommandFailed as failure:
        cause = failure.message.splitlines()[-1][:400]
        found.report.block(f"etcd does not list its members. {cause}", "Repair it first.", host.name)
        return None
    return Members.read(json.loads(listing), json.loads(statuses.strip() or "[]") or [])


def _order(host: FoundHost) -> tuple[bool, bool, str]:
    """A converted kubelet needs an API server that has been converted."""
    return not host.record.control_plane, not host.record.etcd, host.name


async def _read_host(found: Found, login: Node, shell: Shell, uids: dict[str, UUID]) -> FoundHost | None:
    seen, session = await survey.read(shell), await shell.session()
    node = next((each for each in found.nodes if each["status"]["nodeInfo"]["bootID"] == seen["boot"]), {})
    observed = ObservedNode(
        node.get("metadata", {}).get("labels", {}), {}, node.get("spec", {}), node.get("status", {})
    )
    name = node["metadata"]["name"] if node else seen["hostname"].lower()
    address = observed.address("InternalIP") or _peer_address(seen)
    if not (node or seen.process(ETCD)):
        remedy = "Leave it out, or correct its address. If it has just booted, inspect again."
        found.report.block(
            "The host is neither a node of this cluster nor a member of an etcd.", remedy, str(shell.target)
        )
        return None
    if address not in seen["addresses"].split():
        remedy = "Give its kubelet, or its etcd's peer URL, an IPv4 address of the host."
        found.report.block(f"None of the host's interfaces has its address, '{address[:80]}'.", remedy, name)
        return None
    is_control_plane = bool(seen.process(API))
    record = HostRecord(
        uid=uids.get(name) or uuid4(),
        name=name,
        login=login.own_host.stored() | {"internalAddress": address},
        host_key=session.host_key,
        bastion_host_key=session.bastion.host_key if session.bastion else "",
        internal_address=address,
        etcd=bool(seen.process(ETCD)),
        control_plane=is_control_plane,
        load_balancer=bool(seen["keepalived"]),
        is_node=bool(node),
        pod_cidr=observed.spec.get("podCIDR", ""),
        facts=await facts.gather(shell, address, tuple(ARCHITECTURES.values())),
        previous_owner=seen["owner"].partition(" ")[0],
    )
    is_core = record.is_member or record.load_balancer
    record.worker = bool(node) and (observed.has_role("worker") or observed.is_worker or not is_core)
    return FoundHost(record, seen, node)


def _peer_address(seen: Survey) -> str:
    etcd = seen.process(ETCD)
    return (urlsplit(etcd.flags.get("initial-advertise-peer-urls", "")).hostname or "") if etcd else ""
