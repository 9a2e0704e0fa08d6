"""Takes a node from a row to a host that is fit for the engine, which then joins it to its cluster. And back."""

import asyncio
import json
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from asgiref.sync import sync_to_async
from django.db.models.functions import Now

from console.core.net import ssh
from console.core.outcomes import Failed, Outcome, Retry, Wait, jittered
from console.core.reconcile.run import Run
from console.core.resource.queue import wake_all
from console.core.values.conditions import RECONCILED, Condition
from nodes.drivers.base import Progress
from nodes.engine.topology.keys import ClusterKeys
from nodes.hostprep import ownership, setup
from nodes.models import Node
from nodes.ssh.shell import Shell

from . import own_hosts, power
from .placement import reserve

# With the loop's back-off, about four minutes.
MAX_CREATION_ATTEMPTS = 9
# A provider can take minutes. Some of a cluster's threads, and of the worker's, are kept for short work.
MAX_FOR_ONE_CLUSTER, MAX_AT_ONCE = 10, 22
QUEUED, POLLS_PER_SECOND, EVERYONE = "Queued", 10, "everyone"
_at_work, _counting = Counter[object](), threading.Lock()


def reconcile(node: Node, run: Run) -> float | None:
    if node.imported:
        return None
    try:
        if node.is_own_host and own_hosts.needs_sign_in(node):
            own_hosts.sign_in(node, run)
        elif not node.condition("Initialized").status:
            _initialize(node, run)
        if not node.condition("Saved").status:
            _provision(node, run)
            return None
        return None if node.is_own_host else power.reconcile_power(node, run)
    except Failed as failure:
        run.log(failure.message, error=True)
        raise


def remove_machine(node: Node, run: Run) -> None:
    if not machine_of(node):
        return
    if node.is_own_host:
        own_hosts.await_engine(node)
        with _slot(node):
            own_hosts.clean(node, run)
        return
    driver, machine = node.driver, node.machine
    doing, done, logged = "Removing the machine.", "The machine is gone.", "Removed the machine"
    if driver.lends or driver.may_leave_machine:
        own_hosts.await_engine(node)
    if driver.lends:
        doing, done, logged = "Wiping the host.", "The host is wiped.", "Wiped the host, and gave it back"
    with _slot(node), run.step("Removed", doing, done):
        uncleaned = _clean(node, run) if driver.may_leave_machine else None
        run.call(lambda: driver.remove(machine))
        if uncleaned and _still_exists(node, run):
            remedy = "Bring it back, or force the deletion and wipe it yourself."
            problem = "The driver leaves the machine in place, and it still has the cluster's keys."
            raise Retry("NotCleaned", f"{problem} {uncleaned.message} {remedy}")
    run.log(logged)


def _clean(node: Node, run: Run) -> Outcome | None:
    """Returns what went wrong, which matters only if the machine then outlives its removal."""
    if node.power == "missing" or not (node.internal_address and node.host_key):
        return None
    hop, is_set_up, keys = node.unchecked_hop, node.condition("Saved").status, node.cluster.provider_secrets
    authority = (
        ClusterKeys.model_validate_json(keys).authorities["kubernetes"].certificate if is_set_up and keys else ""
    )

    async def release() -> bool:
        with Shell(hop) as shell:
            return await ownership.release(shell, str(node.uid), authority)

    try:
        if run.call(release):
            run.log("Cleaned the machine")
    except Outcome as outcome:
        return outcome if is_set_up else None
    return None


def _still_exists(node: Node, run: Run) -> bool:
    driver, machine = node.driver, node.machine
    try:
        return run.call(lambda: driver.power(machine)) != "missing"
    except Outcome:  # many drivers answer with an error about a machine that they have removed
        return False


def machine_of(node: Node) -> list[str]:
    """What `remove_machine` has still to remove."""
    if node.condition("Removed").status:
        return []
    if node.host_claimed:
        return [f"Kubernetes and its data on the host {node.address}"]
    return [node.driver.describe(node.machine)] if node.template_snapshot else []


def _initialize(node: Node, run: Run) -> None:
    template = node.template
    assert template
    if template.implementation.lends and not template.obstacle():
        reserve(node, template, run)  # before the snapshot, so that a node which waits follows edits of its template
    with run.step("Initialized", "Reading the template.", f"Made from the template {template}."):
        if obstacle := template.obstacle():
            raise Failed("DriverUnavailable", obstacle)
        driver = template.implementation
        state = driver.initial_state()
        if driver.shared_state:
            others = node.cluster.nodes.filter(template__driver=template.driver).exclude(driver_state="")
            theirs = json.loads(others.values_list("driver_state", flat=True).first() or "{}")
            state |= {key: theirs[key] for key in driver.shared_state if key in theirs}
        run.write(**template.snapshot(), ssh_key=ssh.new_key(), driver_state=json.dumps(state))


@contextmanager
def _slot(node: Node) -> Iterator[None]:
    owners = Counter[object]([node.cluster_id, node.tenant_id, EVERYONE])
    with _counting:
        is_free = _at_work[node.cluster_id] < MAX_FOR_ONE_CLUSTER and _at_work[EVERYONE] < MAX_AT_ONCE
        if is_free:
            _at_work.update(owners)
    if not is_free:
        # A slot that comes free wakes the next node. However many wait, they poll at the same total rate.
        seconds = max(1, node.cluster.nodes.count() / POLLS_PER_SECOND)
        raise Wait(QUEUED, "Waiting for its turn: other machines are being made or removed.", jittered(seconds))
    try:
        yield
    finally:
        with _counting:
            _at_work.subtract(owners)
        _wake_next()


def _wake_next() -> None:
    """Of the tenant, and then the cluster, with the fewest machines in hand."""
    queued = Node.objects.filter(due_at__gt=Now(), conditions__contains=[{"type": RECONCILED, "reason": QUEUED}])
    firsts = queued.order_by("cluster_id", "due_at").distinct("cluster_id").values_list("pk", "tenant", "cluster")
    ranked = [(_at_work[tenant], _at_work[cluster], uid) for uid, tenant, cluster in firsts]
    if fitting := [each for each in ranked if each[1] < MAX_FOR_ONE_CLUSTER]:
        wake_all(Node.objects.filter(pk=min(fitting)[2]))


def _provision(node: Node, run: Run) -> None:
    doing = "Checking the host." if node.is_own_host or node.driver.lends else "Creating the machine."
    with _slot(node), run.step("Provisioned", doing, "The host answers SSH, and is fit to join."):
        try:
            if not (node.is_own_host or node.power):
                _create(node, run)
            setup.prepare(node, run)
        except Retry as retry:
            # A machine that has failed is its pool's to replace. A host of the user's own may yet come back.
            if node.is_own_host or node.attempts + 1 < MAX_CREATION_ATTEMPTS:
                raise
            raise Failed(retry.reason, f"Gave up after {MAX_CREATION_ATTEMPTS} tries. {retry.message}") from retry
    run.write(Condition("Saved", True, "Saved", f"Reached as {node.ssh_user}@{node.address}."), power="on")


def _create(node: Node, run: Run) -> None:
    driver, machine = node.driver, node.machine
    if not driver.lends:
        run.log("Creating the machine")
    progress = Progress(sync_to_async(run.log), sync_to_async(lambda state: run.write(driver_state=json.dumps(state))))
    login = run.call(lambda: driver.create(machine, progress))
    run.write(
        address=login.address,
        internal_address=login.internal_address,
        ssh_user=login.user,
        ssh_port=login.port,
        ssh_key=login.key or node.ssh_key,
        host_key=login.host_key,
        trusted=node.trusted and login.trusted,
    )
    hop = node.hop
    run.write(host_key=run.call(lambda: _await_ssh(hop, driver.boot_seconds)), power="on")
    run.log(f"The machine is up at {login.address}")


async def _await_ssh(hop: ssh.Hop, seconds: float) -> str:
    """Its host key. A machine that is still booting may refuse the key, or show the host key of its image."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            session = await ssh.connect(hop)
        except ssh.SshError as error:
            if error.reason == "AddressRefused":
                raise Failed(error.reason, str(error)) from None
            if time.monotonic() > deadline:
                raise Failed(
                    "BootFailed", f"The machine did not let Moorage in within {seconds:.0f} s. {error}"
                ) from None
            await asyncio.sleep(1)
        else:
            host_key = session.host_key
            session.close()
            return host_key
