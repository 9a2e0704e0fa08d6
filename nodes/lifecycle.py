"""Takes a node from a row to a machine that answers SSH. The engine then joins it to its cluster."""

import asyncio
import json
import threading
import time
from typing import Any

import asyncssh
from asgiref.sync import sync_to_async

from console.core import status, writes
from console.core.conditions import Condition
from console.core.models import Event, User
from console.core.problems import Conflict
from console.core.reconcile.outcomes import Failed, Outcome, Retry, Wait
from console.core.reconcile.run import THREADS, Run
from console.core.ssh import UNREACHABLE

from .drivers.base import Progress
from .engine.ssh import Shell
from .models import Node

# While a node is silent, its machine's power is read this often.
POWER_CHECK_SECONDS = 60
# Half of a worker's threads, so that a large pool never holds up short work such as a revocation.
_creation_slots = threading.BoundedSemaphore(THREADS // 2)


def reconcile(node: Node, run: Run) -> float | None:
    if node.imported:
        return None
    try:
        if not node.condition("Initialized").status:
            _initialize(node, run)
        if not node.condition("Saved").status:
            _provision(node, run)
            return None
        return _tend_power(node, run)
    except Failed as failure:
        run.log(failure.message, error=True)
        raise


def request_power(actor: User, node: Node, on: bool) -> Node:
    with writes.editing(actor, node) as current:
        if not current.has_power_switch:
            raise Conflict("Only a machine that Moorage has made, and is not removing, can be switched.")
        word = "on" if on else "off"
        Event.record(current, "PowerRequested", f"Asked to power {word}", actor=actor)
        writes.resume(current)
        status.write(current, power_request=word)
    return current


def remove_machine(node: Node, run: Run) -> None:
    if node.template_snapshot and not node.condition("Removed").status:
        with run.step("Removed", "Removing the machine.", "The machine is gone."):
            driver, machine = node.driver, node.machine
            run.call(lambda: driver.remove(machine))
        run.log("Removed the machine")


def machine_of(node: Node) -> list[str]:
    has_one = node.template_snapshot and not node.condition("Removed").status
    return [node.driver.describe(node.machine)] if has_one else []


def _initialize(node: Node, run: Run) -> None:
    template = node.template
    assert template
    with run.step("Initialized", "Reading the template.", f"Made from the template {template}."):
        if obstacle := template.obstacle():
            raise Failed("DriverUnavailable", obstacle)
        run.write(
            **template.snapshot(),
            ssh_key=asyncssh.generate_private_key("ssh-ed25519").export_private_key().decode(),
            driver_state=json.dumps(template.implementation.initial_state()),
        )


def _provision(node: Node, run: Run) -> None:
    if not _creation_slots.acquire(blocking=False):
        raise Wait("Queued", "Waiting for its turn: other machines are being created.", seconds=1)
    try:
        run.log("Creating the machine")
        with run.step("Provisioned", "Creating the machine.", "The machine answers SSH."):
            save = sync_to_async(lambda state: run.write(driver_state=json.dumps(state)))
            machine = node.machine
            login = run.call(lambda: node.driver.create(machine, Progress(sync_to_async(run.log), save)))
            run.write(
                address=login.address,
                internal_address=login.internal_address,
                ssh_user=login.user,
                ssh_port=login.port,
                ssh_key=login.key or node.ssh_key,
                host_key=login.host_key,
            )
            hop = node.hop
            run.write(host_key=run.call(lambda: _await_ssh(hop, node.driver.boot_seconds)))
    finally:
        _creation_slots.release()
    run.write(
        Condition("Saved", True, "Saved", f"Reached as {login.user}@{login.address}."),
        power="on",
    )
    run.log(f"The machine is up at {login.address}")


async def _await_ssh(hop: Any, seconds: float) -> str:
    deadline = time.monotonic() + seconds
    while True:
        try:
            with Shell(hop) as shell:
                return (await shell.session()).host_key
        except Outcome as outcome:
            if time.monotonic() > deadline or outcome.reason == "AddressRefused":
                raise Failed("BootFailed", outcome.message) from None
        await asyncio.sleep(1)


def _tend_power(node: Node, run: Run) -> float | None:
    driver, machine = node.driver, node.machine
    if request := node.power_request:
        try:
            run.call(lambda: driver.set_power(machine, request == "on"))
        except Failed:
            _settle(node, run, request, node.power)
            raise
        _settle(node, run, request, request)
        run.log(f"Powered {request}")
    elif _is_silent(node):
        try:
            run.write(power=run.call(lambda: driver.power(machine)))
        except Outcome as outcome:
            raise Retry(outcome.reason, f"The machine's power cannot be read. {outcome.message}") from outcome
    return POWER_CHECK_SECONDS if _is_silent(node) else None


def _is_silent(node: Node) -> bool:
    has_gone_quiet = node.has_been_ready and not node.is_ready
    return has_gone_quiet or node.power != "on" or node.condition("Updated").reason == UNREACHABLE


def _settle(node: Node, run: Run, request: str, power: str) -> None:
    with writes.editing(None, node) as current:
        # A newer request must survive this one.
        run.write(power=power, power_request="" if current.power_request == request else current.power_request)
