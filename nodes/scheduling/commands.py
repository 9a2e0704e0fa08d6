"""Cordon, uncordon, drain and stop-drain: how each is asked for, and how the reconciler takes it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404
from lightkube.resources import core_v1

from clusters.kube.calls import call_api
from clusters.kube.client import Api
from console.core.models import Event, User
from console.core.outcomes import Retry
from console.core.reconcile.run import Run
from console.core.resource import status, writes
from console.core.values.problems import Conflict, Invalid
from nodes.drain import calls, passes
from nodes.models import Node
from nodes.models.scheduling import CORDON, DRAIN, STOP_DRAIN, UNCORDON

VERBS = {CORDON: "cordon", UNCORDON: "uncordon", DRAIN: "drain", STOP_DRAIN: "stop draining"}
MAX_SELECTED = 500


@dataclass(frozen=True)
class Answer:
    node: Node
    #: Why the node did not take the command. Empty if it did.
    message: str = ""

    @property
    def accepted(self) -> bool:
        return not self.message


def request(actor: User, node: Node, command: str, options: dict[str, Any] | None = None) -> Node:
    """`options` are checked ones, for this drain alone."""
    with writes.editing(actor, node) as current:
        if refusal := current.refusal(command):
            raise Conflict(refusal)
        current.command = command
        current = writes.save(actor, current)
        status.write(current, command_options=options)
        used = current.drain_options.overlaid(options).stored() if command == DRAIN else {}
        detail = "".join(f", {key}={str(value).lower()}" for key, value in used.items())
        Event.record(current, "Requested", f"Asked to {VERBS[command]}{detail}", actor=actor)
    return current


def request_each(
    actor: User, nodes: Iterable[Node], command: str, options: dict[str, Any] | None = None
) -> list[Answer]:
    """A node that cannot take the command does not keep the others from it."""
    answers = []
    for node in nodes:
        try:
            answers.append(Answer(request(actor, node, command, options)))
        except (Conflict, Invalid, PermissionDenied, Http404) as refusal:
            answers.append(Answer(node, str(refusal)))
    return answers


def obey(node: Node, run: Run) -> None:
    if not node.command:
        return
    if node.command == DRAIN:
        passes.begin(node, run, node.drain_options.overlaid(node.command_options))
    else:
        try:
            _set_cordon(node, run, node.command != UNCORDON)
        finally:
            passes.forget(node, run)  # a drain can be stopped even while its cluster is away
    with writes.editing(None, node) as current:
        # After an edit, the command may be a newer one. That edit has woken the node, and each can be obeyed twice.
        if current.generation == node.generation:
            run.write(command="", command_options=None, resource_version=current.resource_version + 1)


def _set_cordon(node: Node, run: Run, on: bool) -> None:
    async def write(api: Api) -> None:
        if live := await api.find(core_v1.Node, node.name):
            await calls.set_cordon(api, live, on)

    assert node.cluster.connection
    try:
        call_api(run, node.cluster.connection, write)
    except Retry as retry:
        raise Retry(retry.reason, f"It cannot be {'' if on else 'un'}cordoned. {retry.message}") from retry
    passes.note_cordon(node, run, on)
