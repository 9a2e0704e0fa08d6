"""Runs a check: prepares the hosts, goes through the steps, and removes what it made."""

import asyncio
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from asgiref.sync import sync_to_async
from django.conf import settings
from django.utils import timezone
from lightkube.resources.core_v1 import Namespace

from clusters.kube import ownership
from clusters.kube.client import ERRORS, Api, call_api, explain, status_code
from clusters.models import Cluster
from clusters.values.built import DNS_READY, UP_TO_DATE
from console.core.outcomes import Outcome, Wait
from console.core.reconcile.run import Run
from console.core.resource import deletion
from console.core.resource.queue import wake_all
from console.core.values.conditions import RECONCILED, Condition
from nodes.engine.components import policy
from nodes.engine.components.runtime import ctr
from nodes.engine.install.installer import Installer
from nodes.engine.topology import loader
from nodes.models import ClusterCheck, Node, Operation
from nodes.models.checks import CHECKED, Result
from nodes.ssh.shell import Shell
from nodes.values.addons.defaults import DEFAULTS, State

from . import core_steps, objects, optional_steps
from .session import Fault, NotAvailable, Session, until

MAX_NODES = 20
MAX_KEPT = 5
#: For this long after it was asked for, a check lets a cluster finish starting.
SETTLING_TIME = timedelta(minutes=5)
#: After an API server has been down, CoreDNS and other clients wait up to this long before they watch it again.
RECONNECTING_TIME = timedelta(minutes=1)
REMOVAL_SECONDS = 90
HOST_NOTES = f"""
if systemctl is-active --quiet firewalld || grep -qs '^ENABLED=yes' /etc/ufw/ufw.conf; then echo firewall; fi
for unit in kube-proxy {policy.UNIT}; do
    [ ! -e /etc/systemd/system/$unit.service ] || systemctl is-active --quiet $unit || echo $unit
done
"""


@dataclass(frozen=True)
class Step:
    name: str
    run: Callable[[Session], Awaitable[str]]
    #: The steps that must have passed.
    needs: tuple[str, ...] = ()


REACH = ("Pod network",)
STEPS = (
    Step("Nodes", core_steps.nodes),
    Step("Pods", core_steps.pods_start),
    Step("Logs and exec", core_steps.logs_and_exec, ("Pods",)),
    Step("Pod network", core_steps.pod_network, ("Logs and exec",)),
    Step("API server to pods", core_steps.api_server_to_pods, REACH),
    Step("Services", core_steps.services, REACH),
    Step("Node ports", core_steps.node_ports, ("Services",)),
    Step("Host ports", core_steps.host_ports, REACH),
    Step("DNS", core_steps.dns, ("Services",)),
    Step("Volume", optional_steps.volume, ("Services",)),
    Step("Metrics", optional_steps.metrics, ("Services", "API server to pods")),
    Step("Ingress", optional_steps.ingress, ("Services",)),
    # Last, since it cuts off the pod that the others call.
    Step("Network policy", optional_steps.network_policy, REACH),
)


def reconcile(check: ClusterCheck, run: Run) -> None:
    if check.finished_at:
        return
    cluster = check.cluster = Cluster.objects.get(pk=check.cluster_id)
    _wait_for_turn(check, cluster)
    if len(check.findings) < len(STEPS):
        if check.has_objects:  # an attempt was cut off
            remove_objects(check, run)
        run.write(
            Condition(RECONCILED, None, "InProgress", "Running pods on the nodes."), has_objects=True, findings=[]
        )
        _go_through_steps(check, cluster, run)
        _report(check, cluster, run)
    remove_objects(check, run)
    run.write(finished_at=timezone.now())
    wake_all(check.unfinished_others)
    for older in ClusterCheck.objects.filter(cluster=cluster, deleted_at=None).exclude(finished_at=None)[MAX_KEPT:]:
        deletion.drop(older)


def _wait_for_turn(check: ClusterCheck, cluster: Cluster) -> None:
    if not (cluster.is_built and cluster.connection) or cluster.restore or cluster.deleted_at:
        raise Wait("Waiting", f"Waiting for the cluster to be {'restored' if cluster.restore else 'built'}.", 5)
    if earlier := check.unfinished_others.filter(created_at__lt=check.created_at).first():
        raise Wait("Waiting", f"Waiting for the check {earlier}.", 30)
    if cluster.rollout and cluster.condition(UP_TO_DATE).reason == "InProgress":
        raise Wait("Waiting", "Waiting for the cluster's plan to be carried out.", 5)
    if operation := Operation.holding_turn(cluster):
        raise Wait("Waiting", f"Waiting for the operation {operation}.", 5)
    if check.follows not in ("", "build") and timezone.now() - check.created_at < RECONNECTING_TIME:
        raise Wait("Waiting", "Giving the cluster's pods a minute to reconnect to its API.", 5)
    if check.follows and timezone.now() - check.created_at < SETTLING_TIME and _is_starting(cluster):
        raise Wait("Waiting", "Waiting for the cluster's nodes and add-ons to start.", 2)


def _is_starting(cluster: Cluster) -> bool:
    states = [cluster.default_parts.get(default.name, {}).get("state") for default in DEFAULTS]
    is_installing = None in states or State.INSTALLING in states
    has_new_nodes = cluster.nodes.filter(phase__in=("Provisioning", "Waiting", "Joining", "Unknown")).exists()
    has_new_add_ons = cluster.addons.exclude(phase__in=("Ready", "Degraded", "Failed")).exists()
    has_worker = cluster.nodes.filter(worker=True).exists()
    return is_installing or has_new_nodes or has_new_add_ons or (has_worker and not cluster.condition(DNS_READY).status)


def _go_through_steps(check: ClusterCheck, cluster: Cluster, run: Run) -> None:
    assert cluster.connection
    connection, ready, unready = cluster.connection, *_nodes(cluster)
    hosts = [(node, Shell(node.hop)) for node in ready]

    async def work(api: Api) -> None:
        notes = await asyncio.gather(*(_prepare_host(node, shell) for node, shell in hosts))
        by_node = {node.name: note for node, note in zip(ready, notes, strict=True)}
        session = Session(api, cluster, _namespace(check), ready, unready, by_node)
        await ownership.apply(api, objects.namespace(session.namespace))
        findings: list[dict[str, str]] = []
        for step in STEPS:
            try:
                result, message = await _run_step(step, session, findings)
            except ERRORS as error:
                if status_code(error) not in (400, 403, 422):  # the cluster did not refuse, but failed to answer
                    raise
                result, message = (
                    Result.FAILED,
                    f"The cluster refused one of its objects. {explain(error, connection)[1]}",
                )
            findings = [*findings, {"name": step.name, "result": str(result), "message": message}]
            await sync_to_async(run.write)(findings=findings)

    call_api(run, connection, work)


async def _run_step(step: Step, session: Session, earlier: Sequence[dict[str, str]]) -> tuple[Result, str]:
    for finding in earlier:
        if finding["name"] in step.needs and finding["result"] != Result.PASSED:
            is_skipped = finding["result"] == Result.SKIPPED
            return Result.SKIPPED, finding["message"] if is_skipped else f"It needs this first: {finding['name']}."
    try:
        return Result.PASSED, await step.run(session)
    except Fault as fault:
        return Result.FAILED, str(fault)
    except NotAvailable as absence:
        return Result.NOT_AVAILABLE, str(absence)


def _nodes(cluster: Cluster) -> tuple[list[Node], list[str]]:
    """Return the ready nodes to check, and the names of the unready ones. A large cluster is sampled."""
    present = [node for node in loader.all_nodes(cluster) if node.facts and not (node.imported or node.deleted_at)]
    ready = [node for node in present if node.kubelet_is_ready and node.power == "on"]
    one_of_each_pool = {node.pool_id: node for node in reversed(ready)}.values()
    sample = sorted(ready, key=lambda node: node not in one_of_each_pool)[:MAX_NODES]
    sample.sort(key=lambda node: (not node.worker, ready.index(node)))
    return sample, [node.name for node in present if node not in ready]


async def _prepare_host(node: Node, shell: Shell) -> str:
    """Import the image, and return what is amiss on the host."""
    try:
        with shell, tempfile.TemporaryDirectory() as folder:
            objects.write_archive(Path(folder, "image.tar"), node.facts.get("architecture", "amd64"))
            installer = Installer(shell, settings.MOORAGE.cache)
            await installer.import_image(Path(folder, "image.tar"), objects.IMAGE, node.runtime)
            amiss = (await shell.run(HOST_NOTES)).split()
    except Outcome as outcome:
        return f"The console could not bring its image to {node}: {outcome.message}"
    notes = {"firewall": f"{node} has a firewall of its own on; the node's log says what that must allow."}
    return " ".join(notes.get(item, f"The unit {item} is not running on {node}.") for item in amiss)


def _report(check: ClusterCheck, cluster: Cluster, run: Run) -> None:
    has_passed = not check.failures
    run.write(Condition(CHECKED, has_passed, "Passed" if has_passed else "CheckFailed", check.summary), on=cluster)


def remove_objects(check: ClusterCheck, run: Run) -> None:
    """It also removes the namespaces of earlier checks, which a restore may have brought back."""
    cluster = check.cluster
    if not (check.has_objects and cluster.connection) or cluster.deleted_at:
        return
    hosts = [(Shell(node.hop), ctr(node.runtime)) for node in _nodes(cluster)[0]]

    async def remove_image(shell: Shell, command: str) -> None:
        with shell, suppress(Outcome):  # it has a few kilobytes
            await shell.run(f"{command} images rm {objects.IMAGE}")

    async def remove(api: Api) -> list[Any]:
        async def remaining() -> list[Any]:
            return [item async for item in api.list(Namespace, labels={objects.NAMESPACE_LABEL: "true"})]

        for namespace in filter(ownership.is_ours, await remaining()):
            await api.remove(namespace)
        own = await until(lambda: api.find(Namespace, _namespace(check)), lambda found: not found, REMOVAL_SECONDS)
        await asyncio.gather(*(remove_image(*host) for host in hosts))
        return [entry for entry in own.status.conditions or () if entry.status == "True"] if own else []

    if obstacles := call_api(run, cluster.connection, remove):
        # Kubernetes finishes the deletion by itself once the obstacle is gone.
        run.log(f"The namespace {_namespace(check)} is still being deleted. {obstacles[0].message}", error=True)
    run.write(has_objects=False)


def _namespace(check: ClusterCheck) -> str:
    return f"kube-check-{check.uid.hex[:8]}"


FINALIZER = deletion.Finalizer(
    "Removing its pods",
    remove_objects,
    lambda check: [f"The namespace {_namespace(check)}"] if check.has_objects else [],
)
