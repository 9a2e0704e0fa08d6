"""For a node's own reconcile: examines its host now and then, stores the diagnosis, and asks for repairs."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import lru_cache

from django.conf import settings
from django.utils import timezone

from clusters.edge.models import EdgeCluster
from console.core.live import publish
from console.core.models import Event
from console.core.outcomes import Outcome, jittered, throttled
from console.core.reconcile.run import Run
from console.core.resource.queue import wake, wake_all
from console.core.values.conditions import Condition
from nodes.models import EtcdCluster, HostHealth, Node, Operation
from nodes.models.nodes import HOST_HEALTHY
from nodes.ssh.shell import Shell
from nodes.values.health import diagnosis, drift, history
from nodes.values.health.diagnosis import Finding
from nodes.values.health.facts import Facts
from nodes.values.health.manifest import Manifest, Target

from . import examination

#: A large fleet is examined less often, so that it costs no more than this many SSH calls a second.
HOSTS_PER_SECOND = 1
#: A host that has a fault is examined this many times as often.
UNHEALTHY_FACTOR = 4
SYSTEM_INTERVAL = timedelta(hours=6)
#: The pause between two repairs that nobody asked for, after one that failed or that keeps being undone.
REPAIR_BACKOFF = timedelta(minutes=5)
BUSY_SECONDS = 10


def monitor(node: Node, run: Run) -> float | None:
    """Return when to examine the host again."""
    health = None if node.imported else HostHealth.of(node)
    if health is None or node.cluster.deleted_at:
        return None
    if node.power != "on":
        _report(node, health, run, [], Condition(HOST_HEALTHY, None, "NoPower", "The machine has no power."))
        return None
    if (left := (health.due_at - timezone.now()).total_seconds()) > 0:
        return left
    if _is_being_changed(node, health):
        return BUSY_SECONDS
    due_at, started = health.due_at, timezone.now()
    facts, failure = _gather(node, health, run)
    if _is_being_changed(Node.objects.for_display().filter(pk=node.pk).first() or node, health):
        return BUSY_SECONDS
    findings = _diagnose(node, health, facts, run) if facts else [_unreachable(failure)]
    health.store(examined_at=started, listening=sorted(facts.listening) if facts else [])
    _report(node, health, run, findings, _condition(node, findings))
    is_healthy = node.kubelet_is_ready and not (findings or health.failing_since)
    seconds = jittered(interval() / (1 if is_healthy else UNHEALTHY_FACTOR))
    # A request that came meanwhile must still be served.
    HostHealth.objects.filter(pk=node.pk, due_at=due_at).update(due_at=timezone.now() + timedelta(seconds=seconds))
    return seconds


def interval() -> float:
    return throttled(_fleet_size(int(time.monotonic() // 60)), HOSTS_PER_SECOND, settings.MOORAGE.host_check_seconds)


@lru_cache(1)
def _fleet_size(minute: int) -> int:
    return HostHealth.objects.count()


def _is_being_changed(node: Node, health: HostHealth) -> bool:
    """Whether Moorage itself is at work on the host, whose units may then be down and whose files may be new."""
    is_installing = node.condition("Updated").reason == "InProgress"
    return is_installing or bool(node.cluster.restore) or node.name in Operation.nodes_at_work(node.cluster)


def _gather(node: Node, health: HostHealth, run: Run) -> tuple[Facts | None, str]:
    hop, manifest, system = node.hop, health.whole_manifest, health.operating_system

    async def gather() -> Facts:
        nonlocal system
        with Shell(hop) as shell:
            facts = await examination.examine(shell, manifest)
            is_current = system.read_at and timezone.now() - system.read_at < SYSTEM_INTERVAL
            if not is_current or system.boot_id != facts.boot_id:
                with suppress(Outcome):  # a stuck package manager must not hide the diagnosis
                    system = await examination.read_system(shell)
            return facts

    try:
        facts = run.call(gather)
    except Outcome as outcome:
        return None, outcome.message
    if system != health.operating_system:
        health.store(system=system.model_dump(mode="json"))
    return facts, ""


def _diagnose(node: Node, health: HostHealth, facts: Facts, run: Run) -> list[Finding]:
    manifest = health.whole_manifest
    _report_watchdog(node, health, facts, run)
    facts = replace(facts, blocked=list(_blocked(node, health, manifest, facts)), members_down=_members_down(node))
    drifts = drift.find(manifest, facts)
    if facts.is_paused != health.is_paused:
        health.store(is_paused=facts.is_paused)
    safe = [each for each in drifts if not each.needs_approval]
    if safe and not facts.is_paused:
        _ask_for_repair(node, health, safe)
    findings = diagnosis.diagnose(facts) + [diagnosis.awaiting_approval(each) for each in drifts if each.needs_approval]
    if safe and health.repair_failure:
        cause, remedy = f"{safe[0]}, and could not be repaired.", "Remove the cause. Moorage keeps trying."
        findings.append(Finding(reason="RepairFailed", cause=cause, evidence=health.repair_failure, remedy=remedy))
    return [*findings, *history.findings(health.repair_history, timezone.now())]


def _ask_for_repair(node: Node, health: HostHealth, drifts: list[drift.Drift]) -> None:
    now = timezone.now()
    is_recent = health.repair_tried_at and now - health.repair_tried_at < REPAIR_BACKOFF
    repeated = history.repeated(health.repair_history, now)
    if is_recent and all(each.subject in repeated or each.subject in health.repair_failure for each in drifts):
        return
    links = Manifest.model_validate(health.link_manifest)
    of_links = [each for each in drifts if each.subject in links.units or links.users_of(each.subject)]
    if of_links:
        health.store(has_link_drift=True)
        wake_all(EdgeCluster.objects.filter(cluster=node.cluster_id))
    if of_links != drifts:
        health.store(has_drift=True)
        wake(node.cluster)


def _report_watchdog(node: Node, health: HostHealth, facts: Facts, run: Run) -> None:
    seen, now = health.watchdog_cursor.get(facts.boot_id, 0), timezone.now()
    new = [(uptime, what[:100]) for uptime, what in facts.restored[-history.MAX_ENTRIES :] if seen < uptime]
    if not new:
        return
    entries = [
        history.Entry(
            at=now - timedelta(seconds=min(max(0, facts.uptime - uptime), 1e9)),
            by="host",
            subject=what,
            message=f"The host restored {what}",
        )
        for uptime, what in new
    ]
    health.add_repairs(entries)
    health.store(watchdog_cursor={facts.boot_id: new[-1][0]})
    message = f"The host restored {', '.join(dict.fromkeys(what for _, what in new))}"
    run.log(message)
    Event.record(node, "DriftRepaired", message, warning=True)


def _blocked(node: Node, health: HostHealth, manifest: Manifest, facts: Facts) -> Iterator[Target]:
    """A port is blocked only if its host was seen to listen on it between two failed connections."""
    failed = [target for target in manifest.targets if target.key in facts.failed_connections]
    since = {target.key: health.failing_since.get(target.key, timezone.now().isoformat()) for target in failed}
    if since != health.failing_since:
        health.store(failing_since=since)
    for target in failed:
        nodes = Node.objects.filter(cluster=node.cluster_id, name=target.node, power="on")
        peer = HostHealth.objects.filter(node__in=nodes).only("examined_at", "listening").first()
        if not (peer and peer.examined_at):
            continue
        if peer.examined_at < datetime.fromisoformat(since[target.key]):
            HostHealth.examine_soon(nodes)
        elif target.port in peer.listening:
            yield target


def _members_down(node: Node) -> tuple[str, ...]:
    etcd = EtcdCluster.objects.filter(cluster=node.cluster_id).first() if node.etcd else None
    if etcd and etcd.condition("Ready").reason in ("NoQuorum", "EtcdSilent") and len(etcd.members) > 1:
        return tuple(sorted(map(str, etcd.last_members.down)))
    return ()


def _unreachable(failure: str) -> Finding:
    remedy = "Check that the machine is up, and that the console can reach it over SSH."
    return Finding(reason="NotExamined", cause="The host cannot be examined.", evidence=failure, remedy=remedy)


def _condition(node: Node, findings: list[Finding]) -> Condition:
    if findings:
        first, *others = findings
        more = f" There {'is 1 more finding' if len(others) == 1 else f'are {len(others)} more findings'}."
        return Condition(HOST_HEALTHY, False, first.reason, first.cause + (more if others else ""))
    if node.phase == "NotReady":
        return Condition(HOST_HEALTHY, None, "NoCauseFound", "Nothing on the host explains it. Read its kubelet's log.")
    return Condition(HOST_HEALTHY, True, "NoFault", "Its last examination found no fault.")


def _report(node: Node, health: HostHealth, run: Run, findings: list[Finding], condition: Condition) -> None:
    stored = [finding.model_dump(mode="json") for finding in findings]
    if stored != health.findings:
        health.store(findings=stored)
        publish.refresh_page(node)
        publish.refresh_page(node.cluster)
    if replace(node.condition(HOST_HEALTHY), since="") != condition:
        run.write(condition)
