"""A credential's new settings reach its machines only once they have been seen to be of the same account.

From another account a machine looks deleted, so removing its node would leave it running.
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
MAX_MACHINES_TRIED = 3
#: Short enough for a person who waits for the answer.
ANSWER_SECONDS = 15


@dataclass(frozen=True)
class Probe:
    node: Node
    driver: Driver[Any]
    #: With the earlier settings.
    machine: Machine[Any]
    new_account: Account

    async def power(self, *, with_new: bool) -> str:
        machine = replace(self.machine, account=self.new_account) if with_new else self.machine
        try:
            return await asyncio.wait_for(self.driver.power(machine), ANSWER_SECONDS)
        except (Outcome, TimeoutError):
            return "unknown"


def probes(credential: CloudCredential) -> list[Probe]:
    if not credential.earlier_settings or credential.obstacle():
        return []
    rows = (
        credential.machines.for_display()
        .select_related(*Node.LOGIN_NEEDS)
        .order_by("-power", "-has_been_ready", "name")
    )
    return [
        Probe(node, node.driver, node.machine, account_of(credential, node.tenant_id, node.trusted))
        for node in rows[:MAX_MACHINES_TRIED]
    ]


async def is_same_account(tried: list[Probe]) -> bool | None:
    """None if the provider does not say."""
    seen = set(await asyncio.gather(*(each.power(with_new=True) for each in tried)))
    if not tried or seen & {"on", "off"}:
        return True
    if "unknown" in seen and any(each.node.power for each in tried):
        return None
    if any(each.node.kubelet_is_ready for each in tried):
        return False
    # They may really be gone, or never have been made.
    earlier = await asyncio.gather(*(each.power(with_new=False) for each in tried))
    return all(
        power == "missing" or (power == "unknown" and not each.node.power)
        for each, power in zip(tried, earlier, strict=True)
    )


def objection(tried: list[Probe]) -> str:
    names = ", ".join(f"{each.node.cluster}/{each.node}" for each in tried)
    return (
        f"The new settings cannot see the machines of {names}, so they are of another account or project. "
        "Store them as a new credential, or delete this one's nodes first."
    )


def refusal(edited: CloudCredential) -> str:
    """For an edit that has passed its other checks and is not yet saved. Call it without the tenant's lock."""
    stored = CloudCredential.objects.get(pk=edited.pk)
    if (edited.config, edited.secret_config) == (stored.config, stored.secret_config):
        return ""
    tried = probes(edited)
    return objection(tried) if async_to_sync(is_same_account)(tried) is False else ""
