"""The driver `amazonec2`: instances in Amazon EC2."""

from collections.abc import Mapping
from ipaddress import IPv4Network
from typing import Any

from clusters.values.addressing import Addressing
from console.core.outcomes import Failed, Retry
from nodes.drivers.base import Account, Choice, Login, Machine, Power, Progress, Tagged
from nodes.drivers.cloud import cloud_init
from nodes.drivers.cloud.api import BUSY, NO_CAPACITY, REFUSED, ProviderError, polling
from nodes.drivers.cloud.driver import CHANGE_SECONDS, CLUSTER, NODE, TENANT, CloudDriver, node_tags

from . import catalogue, launch, surroundings
from .api import Ec2, having, tags_of
from .settings import Ec2Config, Ec2Credential

DEFAULT_VPC = IPv4Network("172.31.0.0/16")
ENDED = ("shutting-down", "terminated")
MISSING = "The instance no longer exists. Delete the node to replace it."


class Ec2Driver(CloudDriver[Ec2Config]):
    name = "amazonec2"
    sdk = "boto3"
    credential_schema = Ec2Credential
    config_schema = Ec2Config

    def conflict(self, config: Ec2Config, addressing: Addressing) -> str:
        if not (config.vpc_id or config.subnet_id) and (overlapping := addressing.range_over(DEFAULT_VPC)):
            return f"The default VPC has addresses in {DEFAULT_VPC}, which overlaps the cluster's {overlapping}."
        return ""

    async def test(self, account: Account) -> str:
        count = len(await self.choices("region", {}, account))
        return f"EC2 accepts the key. Its account can use {count} region{'s' * (count != 1)}."

    async def check(self, config: Ec2Config, account: Account) -> None:
        async with Ec2(account, config.region) as api:
            tags = {**config.tags, TENANT: account.tenant.hex}
            request = launch.request(config, await catalogue.order(api, config), [], tags)
            await api.attempt(("DryRunOperation",), api.client.run_instances, **request, DryRun=True)

    async def choices(self, setting: str, chosen: Mapping[str, str], account: Account) -> list[Choice]:
        return await catalogue.choices(account, setting, chosen)

    async def tagged(self, config: Ec2Config, account: Account) -> list[Tagged]:
        async with Ec2(account, config.region) as api:
            instances = _live(await api.instances(having({TENANT: account.tenant.hex})))
        return [
            Tagged(tags[NODE], f"EC2 instance {tags.get('Name', '')} ({each['InstanceId']}) in {config.region}")
            for each in instances
            if NODE in (tags := tags_of(each))
        ]

    def describe(self, machine: Machine[Ec2Config]) -> str:
        number = f" ({machine.state['instance']})" if "instance" in machine.state else ""
        instance = f"EC2 instance {machine.hostname}{number} in {machine.config.region}"
        extras = f"its {'Elastic IP and ' * machine.config.elastic_ip}security groups"
        return f"{instance}, with {extras}, all tagged {CLUSTER}={machine.cluster.hex}"

    async def create(self, machine: Machine[Ec2Config], progress: Progress) -> Login:
        config = machine.config
        async with Ec2(machine.account, config.region) as api:
            found = await _find(api, machine)
            if instance := next(iter(_live(found)), None):
                await progress.log(f"Found the instance {instance['InstanceId']} from an earlier try")
                await progress.save({**machine.state, "instance": instance["InstanceId"]})
            else:
                instance = await launch.launch(api, machine, progress, found)
                await progress.log(f"EC2 is starting the instance {instance['InstanceId']}")
            instance = await _bring(api, instance["InstanceId"], "running")
            if config.elastic_ip:
                instance["PublicIpAddress"] = await surroundings.elastic_address(api, machine, instance["InstanceId"])
        if not (address := _address(instance, config)):
            raise Retry(BUSY, f"The instance {instance['InstanceId']} has no public address yet.")
        return Login(address, instance["PrivateIpAddress"], config.ssh_user, cloud_init.host_key(machine))

    async def remove(self, machine: Machine[Ec2Config]) -> None:
        async with Ec2(machine.account, machine.config.region) as api:
            async for _ in polling(CHANGE_SECONDS, "EC2 to terminate the instance"):
                found = await _find(api, machine)
                if live := [each["InstanceId"] for each in _live(found)]:
                    await api.call(api.client.terminate_instances, InstanceIds=live)
                    continue
                is_listed = any(each.get("ClientToken") == machine.state.get("token") for each in found)
                if launch.is_unsettled(machine.state) and not is_listed:
                    raise Retry(BUSY, "An instance was asked for just now, and EC2 may not list it yet.")
                if all(_state(each) == "terminated" for each in found):
                    break
            await surroundings.remove(api, machine)

    async def power(self, machine: Machine[Ec2Config]) -> Power:
        if not (instance := await _current(machine)):
            return "missing"
        return "off" if _state(instance) in ("stopping", "stopped") else "on"

    async def address(self, machine: Machine[Ec2Config]) -> str | None:
        """With no Elastic IP, an instance has a new public address each time it starts."""
        instance = await _current(machine)
        return instance and _address(instance, machine.config)

    async def set_power(self, machine: Machine[Ec2Config], on: bool) -> None:
        if not (instance := await _current(machine)):
            raise Failed("MachineMissing", MISSING)
        async with Ec2(machine.account, machine.config.region) as api:
            await _bring(api, instance["InstanceId"], "running" if on else "stopped")


def _state(instance: Any) -> str:
    return instance["State"]["Name"]


def _live(instances: list[Any]) -> list[Any]:
    return [each for each in instances if _state(each) not in ENDED]


def _address(instance: Any, config: Ec2Config) -> str | None:
    return instance.get("PrivateIpAddress" if config.is_dialled_privately else "PublicIpAddress")


async def _find(api: Ec2, machine: Machine[Ec2Config]) -> list[Any]:
    """By their tags and, should someone have taken those off, by the ID that was stored."""
    found = await api.instances(having(node_tags(machine)))
    if (known := machine.state.get("instance")) and all(each["InstanceId"] != known for each in found):
        found += await api.instances({"instance-id": known})
    return found


async def _current(machine: Machine[Ec2Config]) -> Any:
    async with Ec2(machine.account, machine.config.region) as api:
        return next(iter(_live(await _find(api, machine))), None)


async def _bring(api: Ec2, number: str, wanted: str) -> Any:
    opposite, switch = (
        ("stopped", api.client.start_instances) if wanted == "running" else ("running", api.client.stop_instances)
    )
    asked = has_moved = False
    async for _ in polling(CHANGE_SECONDS, f"the instance {number} to be {wanted}"):
        for instance in await api.instances({"instance-id": number}):
            state = _state(instance)
            if state == wanted:
                return instance
            # Just after the request, the old state may still be listed. Only coming back to it is a failure.
            if state in ENDED or (state == opposite and has_moved):
                cause = instance.get("StateReason", {})
                reason = NO_CAPACITY if "Capacity" in cause.get("Code", "") else REFUSED
                raise ProviderError(
                    reason, "", f"the instance {number} is {state}: {cause.get('Message', 'no cause given')}"
                )
            has_moved = asked and state != opposite
            if state == opposite and not asked:
                asked = bool(await api.call(switch, InstanceIds=[number]))
