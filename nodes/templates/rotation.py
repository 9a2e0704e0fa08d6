"""Verifies that a rotated credential belongs to the same account, before its machines use it.

From another account a machine looks deleted, so removing its node would leave the machine running.
"""

import asyncio
from dataclasses import dataclass, replace
from typing import Any

from asgiref.sync import async_to_sync

from console.core.outcomes import Outcome
from nodes.drivers.base import Account, Driver, Machine
from nodes.models import CloudCredential, Node
from nodes.models.credentials import account_of

OTHER_ACCOUNT = "OtherAccount"
MAX_PROBES = 3
#: In seconds. A user may be waiting for the result.
TIMEOUT = 15


@dataclass(frozen=True)
class Probe:
    """A machine that can be looked up with both the earlier and the new settings."""

    node: Node
    driver: Driver[Any]
    #: Its account has the earlier settings.
    machine: Machine[Any]
    new_account: Account

    async def power_state(self, *, with_new: bool) -> str:
        machine = replace(self.machine, account=self.new_account) if with_new else self.machine
        try:
            return await asyncio.wait_for(self.driver.power(machine), TIMEOUT)
        except (Outcome, TimeoutError):
            return "unknown"


def probes(credential: CloudCredential) -> list[Probe]:
    if not credential.earlier_settings or credential.obstacle():
        return []
    rows = credential.machines.for_display().select_related(*Node.LOGIN_NEEDS)
    rows = rows.order_by("-power", "-has_been_ready", "name")
    return [
        Probe(node, node.driver, node.machine, account_of(credential, node.tenant_id, node.trusted))
        for node in rows[:MAX_PROBES]
    ]


async def is_same_account(probes: list[Probe]) -> bool | None:
    """Return whether the new settings see the machines, or None if the provider does not answer."""
    states = set(await asyncio.gather(*(probe.power_state(with_new=True) for probe in probes)))
    if not probes or states & {"on", "off"}:
        return True
    if "unknown" in states and any(probe.node.power for probe in probes):
        return None
    if any(probe.node.kubelet_is_ready for probe in probes):
        return False
    # The machines may really be gone, or may never have been created.
    earlier = await asyncio.gather(*(probe.power_state(with_new=False) for probe in probes))
    return all(
        power == "missing" or (power == "unknown" and not probe.node.power)
        for probe, power in zip(probes, earlier, strict=True)
    )


def other_account_message(probes: list[Probe]) -> str:
    names = ", ".join(f"{probe.node.cluster}/{probe.node}" for probe in probes)
    return (
        f"The new settings cannot see the machines of {names}, so they are of another account or project. "
        "Store them as a new credential, or delete this one's nodes first."
    )


def why_refused(edited: CloudCredential) -> str:
    """Say why a valid, unsaved edit must be refused, or return "". This calls the provider, so hold no tenant lock."""
    stored = CloudCredential.objects.get(pk=edited.pk)
    if (edited.config, edited.secret_config) == (stored.config, stored.secret_config):
        return ""
    machines = probes(edited)
    return other_account_message(machines) if async_to_sync(is_same_account)(machines) is False else ""
