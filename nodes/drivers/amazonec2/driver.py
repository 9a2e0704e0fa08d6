"""The driver `amazonec2`: instances in Amazon EC2."""

from collections.abc import Mapping
from ipaddress import IPv4Network
from typing import Any

from django.template.defaultfilters import pluralize

from clusters.values.addressing import Addressing
from console.core.outcomes import Failed, Retry
from nodes.drivers.base import Account, Choice, Login, Machine, Power, Progress, Tagged
from nodes.drivers.cloud import cloud_init
from nodes.drivers.cloud.api import BUSY, NO_CAPACITY, REFUSED, ProviderError, polling
from nodes.drivers.cloud.driver import CHANGE_SECONDS, CLUSTER, NODE, TENANT, CloudDriver, node_tags

from . import catalogue, launch, networking
from .api import Ec2, tag_filters, tags_of
from .settings import Ec2Config, Ec2Credential

DEFAULT_VPC = IPv4Network("172.31.0.0/16")
ENDED = ("shutting-down", "terminated")


class Ec2Driver(CloudDriver[Ec2Config]):
    name = "amazonec2"
    sdk = "boto3"
    credential_schema = Ec2Credential
    config_schema = Ec2Config

    def conflict(self, config: Ec2Config, addressing: Addressing) -> str:
        if not (config.vpc_id or config.subnet_id) and (overlapping := addressing.overlapping_range(DEFAULT_VPC)):
            return f"The default VPC has addresses in {DEFAULT_VPC}, which overlaps the cluster's {overlapping}."
        return ""

    async def test(self, account: Account) -> str:
        count = len(await self.choices("region", {}, account))
        return f"EC2 accepts the key. Its account can use {count} region{pluralize(count)}."

    async def check(self, config: Ec2Config, account: Account) -> None:
        async with Ec2(account, config.region) as api:
            tags = {**config.tags, TENANT: account.tenant.hex}
            request = launch.request(config, await catalogue.resolve(api, config), [], tags)
            await api.attempt(("DryRunOperation",), api.client.run_instances, **request, DryRun=True)

    async def choices(self, setting: str, chosen: Mapping[str, str], account: Account) -> list[Choice]:
        return await catalogue.choices(account, setting, chosen)

    async def tagged(self, config: Ec2Config, account: Account) -> list[Tagged]:
        async with Ec2(account, config.region) as api:
            instances = _live(await api.instances(tag_filters({TENANT: account.tenant.hex})))
        return [
            Tagged(tags[NODE], f"EC2 instance {tags.get('Name', '')} ({item['InstanceId']}) in {config.region}")
            for item in instances
            if NODE in (tags := tags_of(item))
        ]

    def describe(self, machine: Machine[Ec2Config]) -> str:
        number = f" ({machine.state['instance']})" if "instance" in machine.state else ""
        instance = f"EC2 instance {machine.hostname}{number} in {machine.config.region}"
        extras = "its Elastic IP and security groups" if machine.config.elastic_ip else "its security groups"
        return f"{instance}, with {extras}, all tagged {CLUSTER}={machine.cluster.hex}"

    async def create(self, machine: Machine[Ec2Config], progress: Progress) -> Login:
        config = machine.config
        async with Ec2(machine.account, config.region) as api:
            instances = await _find(api, machine)
            if instance := next(iter(_live(instances)), None):
                await progress.log(f"Found the instance {instance['InstanceId']} from an earlier try")
                await progress.save({**machine.state, "instance": instance["InstanceId"]})
            else:
                instance = await launch.launch(api, machine, progress, instances)
                await progress.log(f"EC2 is starting the instance {instance['InstanceId']}")
            instance = await _reach_state(api, instance["InstanceId"], "running")
            if config.elastic_ip:
                instance["PublicIpAddress"] = await networking.elastic_address(api, machine, instance["InstanceId"])
        address = _address(instance, config)
        if not address:
            raise Retry(BUSY, f"The instance {instance['InstanceId']} has no public address yet.")
        return Login(address, instance["PrivateIpAddress"], config.ssh_user, cloud_init.host_key(machine))

    async def remove(self, machine: Machine[Ec2Config]) -> None:
        async with Ec2(machine.account, machine.config.region) as api:
            async for _ in polling(CHANGE_SECONDS, "EC2 to terminate the instance"):
                instances = await _find(api, machine)
                if live := [item["InstanceId"] for item in _live(instances)]:
                    await api.call(api.client.terminate_instances, InstanceIds=live)
                    continue
                is_listed = any(item.get("ClientToken") == machine.state.get("token") for item in instances)
                if launch.was_just_requested(machine.state) and not is_listed:
                    raise Retry(BUSY, "An instance was requested just now, and EC2 may not list it yet.")
                if all(_state(item) == "terminated" for item in instances):
                    break
            await networking.remove(api, machine)

    async def power(self, machine: Machine[Ec2Config]) -> Power:
        instance = await _current(machine)
        if not instance:
            return "missing"
        return "off" if _state(instance) in ("stopping", "stopped") else "on"

    async def address(self, machine: Machine[Ec2Config]) -> str | None:
        """Without an Elastic IP, an instance gets a new public address each time it starts."""
        instance = await _current(machine)
        return instance and _address(instance, machine.config)

    async def set_power(self, machine: Machine[Ec2Config], on: bool) -> None:
        instance = await _current(machine)
        if not instance:
            raise Failed("MachineMissing", "The instance no longer exists. Delete the node to replace it.")
        async with Ec2(machine.account, machine.config.region) as api:
            await _reach_state(api, instance["InstanceId"], "running" if on else "stopped")


def _state(instance: Any) -> str:
    return instance["State"]["Name"]


def _live(instances: list[Any]) -> list[Any]:
    return [item for item in instances if _state(item) not in ENDED]


def _address(instance: Any, config: Ec2Config) -> str | None:
    return instance.get("PrivateIpAddress" if config.uses_private_address else "PublicIpAddress")


async def _find(api: Ec2, machine: Machine[Ec2Config]) -> list[Any]:
    """Finds the machine's instances by their tags, and by the stored ID in case someone removed the tags."""
    instances = await api.instances(tag_filters(node_tags(machine)))
    known = machine.state.get("instance")
    if known and all(item["InstanceId"] != known for item in instances):
        instances += await api.instances({"instance-id": known})
    return instances


async def _current(machine: Machine[Ec2Config]) -> Any:
    async with Ec2(machine.account, machine.config.region) as api:
        return next(iter(_live(await _find(api, machine))), None)


async def _reach_state(api: Ec2, instance_id: str, wanted: str) -> Any:
    opposite = "stopped" if wanted == "running" else "running"
    request = api.client.start_instances if wanted == "running" else api.client.stop_instances
    is_requested = has_left_old_state = False
    async for _ in polling(CHANGE_SECONDS, f"the instance {instance_id} to be {wanted}"):
        for instance in await api.instances({"instance-id": instance_id}):
            state = _state(instance)
            if state == wanted:
                return instance
            # EC2 may list the old state just after the request. Only a return to that state is a failure.
            if state in ENDED or (state == opposite and has_left_old_state):
                cause = instance.get("StateReason", {})
                reason = NO_CAPACITY if "Capacity" in cause.get("Code", "") else REFUSED
                message = f"the instance {instance_id} is {state}: {cause.get('Message', 'no cause given')}"
                raise ProviderError(reason, "", message)
            has_left_old_state = is_requested and state != opposite
            if state == opposite and not is_requested:
                is_requested = bool(await api.call(request, InstanceIds=[instance_id]))
