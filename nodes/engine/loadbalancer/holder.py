"""A load balancer's own run: sees whether it holds the address, and gives that up before the node goes."""

import asyncio
import re
import shlex
from contextlib import suppress

from django.utils import timezone

from console.core.live import publish
from console.core.models import Event
from console.core.net.ssh import UNREACHABLE
from console.core.outcomes import Outcome, Retry
from console.core.reconcile.run import Run
from console.core.resource.queue import wake_all
from nodes.engine.components.balancer import ALIVE, KEEPALIVED
from nodes.models import Node
from nodes.ssh.shell import Shell
from nodes.values.balancers.record import VIRTUAL_ADDRESS, Balancers, Observation

WELL_SECONDS, UNHELD_SECONDS = 15, 5
ANSWER_SECONDS = 10
LOOK = f"""
echo "mac=$(cat "/sys/class/net/$device/address")"
echo "holds=$(ip -o -4 address show dev "$device" to "$address/32" | wc -l)"
echo "keepalived=$(systemctl is-active {KEEPALIVED} || true)"
echo "haproxy=$(timeout 3 bash {ALIVE} 2>/dev/null && echo active || true)"
"""


def observe(node: Node, run: Run) -> float | None:
    """Hosts move the address among themselves and tell nobody, so each is asked."""
    if not node.virtual_address:
        return None
    values = f"device={shlex.quote(node.facts['device'])} address={shlex.quote(node.virtual_address)}"
    try:
        seen = parse(_ask(node, run, f"{values}\n{LOOK}"))
    except Outcome as outcome:
        seen = Observation(state="Down", cause=outcome.message.partition("\n")[0])
    last = Observation.model_validate(node.balancing)
    is_news = (seen.state, seen.mac) != (last.state, last.mac)
    since = timezone.now() if is_news else last.since
    run.write(balancing=seen.model_copy(update={"since": since}).model_dump(mode="json"))
    if is_news:
        _announce(node, seen)
    return WELL_SECONDS if Balancers.of(node.cluster).active else UNHELD_SECONDS


def parse(output: str) -> Observation:
    found = dict(line.partition("=")[::2] for line in output.splitlines())
    mac = found["mac"] if re.fullmatch(r"[0-9a-f]{2}(:[0-9a-f]{2}){5}", found.get("mac", "")) else ""
    for key, cause in {"haproxy": "HAProxy does not answer.", "keepalived": "keepalived is not running."}.items():
        if found.get(key) not in ("active", "reloading"):
            return Observation(state="Down", mac=mac, cause=cause)
    return Observation(state="Standby" if found.get("holds") == "0" else "Active", mac=mac)


def release_address(node: Node, run: Run) -> None:
    """A peer that is told takes over at once. It does so anyway when this host falls silent."""
    if node.virtual_address and not (node.cluster.deleted_at or node.condition("Removed").status):
        with suppress(Outcome):
            _ask(node, run, f"systemctl disable --now --quiet {KEEPALIVED}")
        run.write(applied={name: digest for name, digest in node.applied.items() if name != VIRTUAL_ADDRESS})
        _wake_peers(node)


def _ask(node: Node, run: Run, script: str) -> str:
    if node.power != "on":
        raise Retry("NoPower", "The machine has no power.")
    hop = node.hop

    async def ask() -> str:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                with Shell(hop) as shell:
                    return await shell.run(script)
        except TimeoutError:
            raise Retry(UNREACHABLE, f"The host did not answer within {ANSWER_SECONDS} s.") from None

    return run.call(ask)


def _announce(node: Node, seen: Observation) -> None:
    if seen.state == "Active":
        Event.record(node.cluster, "LoadBalancerActive", f"{node} answers for {node.virtual_address}, as {seen.mac}")
    elif seen.state == "Down":
        Event.record(node.cluster, "LoadBalancerDown", f"{node} is down. {seen.cause}", warning=True)
    publish.touched(node.cluster)
    _wake_peers(node)


def _wake_peers(node: Node) -> None:
    wake_all(node.cluster.nodes.filter(load_balancer=True, deleted_at=None).exclude(pk=node.pk))
