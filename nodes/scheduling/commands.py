"""Requests and applies the commands cordon, uncordon, drain and stop-drain."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404
from lightkube.resources import core_v1

from clusters.kube.client import Api, call_api
from console.core.models import Event, User
from console.core.outcomes import Retry
from console.core.reconcile.run import Run
from console.core.resource import status, writes
from console.core.values.problems import Conflict, Invalid
from nodes.drain import eviction
from nodes.drain.reconciler import end_drain, record_cordon, start_drain
from nodes.models import Node
from nodes.models.scheduling import CORDON, DRAIN, STOP_DRAIN, UNCORDON

VERBS = {CORDON: "cordon", UNCORDON: "uncordon", DRAIN: "drain", STOP_DRAIN: "stop draining"}
MAX_SELECTED = 500


@dataclass(frozen=True)
class CommandResult:
    node: Node
    #: Why the node refused the command. Empty if it accepted it.
    message: str = ""

    @property
    def accepted(self) -> bool:
        return not self.message


def request(actor: User, node: Node, command: str, options: dict[str, Any] | None = None) -> Node:
    """Store the command for the node's reconciler. `options` are already validated, and apply to this drain only."""
    with writes.editing(actor, node) as current:
        if refusal := current.refusal(command):
            raise Conflict(refusal)
        current.command = command
        current = writes.save(actor, current)
        status.write(current, command_options=options)
        used = current.drain_options.with_overrides(options).stored() if command == DRAIN else {}
        detail = "".join(f", {key}={str(value).lower()}" for key, value in used.items())
        Event.record(current, "Requested", f"Asked to {VERBS[command]}{detail}", actor=actor)
    return current


def request_all(
    actor: User, nodes: Iterable[Node], command: str, options: dict[str, Any] | None = None
) -> list[CommandResult]:
    """Request the command for each node. One node's refusal does not affect the others."""
    results = []
    for node in nodes:
        try:
            results.append(CommandResult(request(actor, node, command, options)))
        except (Conflict, Invalid, PermissionDenied, Http404) as refusal:
            results.append(CommandResult(node, str(refusal)))
    return results


def apply_command(node: Node, run: Run) -> None:
    """Apply the node's pending command, and then clear it."""
    if not node.command:
        return
    if node.command == DRAIN:
        start_drain(node, run, node.drain_options.with_overrides(node.command_options))
    else:
        try:
            _set_cordon(node, run, node.command != UNCORDON)
        finally:
            end_drain(node, run)  # a drain can be stopped even while its cluster is unreachable
    with writes.editing(None, node) as current:
        # An edit may have stored a newer command, so leave it. The edit woke the node, and commands are idempotent.
        if current.generation == node.generation:
            run.write(command="", command_options=None, resource_version=current.resource_version + 1)


def _set_cordon(node: Node, run: Run, on: bool) -> None:
    async def write(api: Api) -> None:
        if live := await api.find(core_v1.Node, node.name):
            await eviction.set_cordon(api, live, on)

    assert node.cluster.connection
    try:
        call_api(run, node.cluster.connection, write)
    except Retry as retry:
        raise Retry(retry.reason, f"It cannot be {'' if on else 'un'}cordoned. {retry.message}") from retry
    record_cordon(node, run, on)
