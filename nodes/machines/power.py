"""Reads and changes the power state of a machine that a driver created."""

from console.core.models import Event, User
from console.core.net.ssh import UNREACHABLE
from console.core.outcomes import Failed, Outcome, Retry
from console.core.reconcile.run import Run
from console.core.resource import status, writes
from console.core.resource.queue import wake
from console.core.values.problems import Conflict
from nodes.models import Node

# While a node is unresponsive, its machine's power state is read this often.
POWER_CHECK_SECONDS = 60


def request_power_change(actor: User, node: Node, on: bool) -> Node:
    with writes.editing(actor, node) as current:
        if not current.has_power_switch:
            raise Conflict("Only a machine that Moorage has made, and is not removing, can be switched.")
        state = "on" if on else "off"
        Event.record(current, "PowerRequested", f"Asked to power {state}", actor=actor)
        writes.resume(current)
        status.write(current, power_request=state)
    return current


def reconcile_power(node: Node, run: Run) -> float | None:
    if not (node.power_request or _is_unresponsive(node)):
        return None
    driver, machine = node.driver, node.machine
    if request := node.power_request:
        _switch(node, run, request)
    else:
        try:
            run.write(power=run.call(lambda: driver.power(machine)))
        except Outcome as outcome:
            raise Retry(outcome.reason, f"The machine's power cannot be read. {outcome.message}") from outcome
    _refresh_address(node, run)
    return POWER_CHECK_SECONDS if _is_unresponsive(node) else None


def _switch(node: Node, run: Run, request: str) -> None:
    """Some drivers cannot switch a machine. Their refusal must not halt a node that works."""
    driver, machine = node.driver, node.machine
    try:
        run.call(lambda: driver.set_power(machine, request == "on"))
    except Failed as failure:
        _complete_request(node, run, request, node.power)
        message = f"Not powered {request}. {failure.message}"
        Event.record(node, "PowerRefused", message, warning=True)
        run.write(power=run.call(lambda: driver.power(machine)))
        if node.power == "missing":
            raise
        run.log(message, error=True)
        return
    _complete_request(node, run, request, request)
    run.log(f"Powered {request}")


def _refresh_address(node: Node, run: Run) -> None:
    driver, machine = node.driver, node.machine
    address = run.call(lambda: driver.address(machine)) if node.power == "on" else None
    if address and address != node.address:
        run.write(address=address)
        run.log(f"The machine is now at {address}")
        wake(node.cluster)


def _is_unresponsive(node: Node) -> bool:
    has_become_unready = node.has_been_ready and not node.kubelet_is_ready
    return has_become_unready or node.power != "on" or node.condition("Updated").reason == UNREACHABLE


def _complete_request(node: Node, run: Run, request: str, power: str) -> None:
    with writes.editing(None, node) as current:
        # A newer request must survive this one.
        run.write(power=power, power_request="" if current.power_request == request else current.power_request)
