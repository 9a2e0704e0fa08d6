"""An instance's security groups, which its cluster shares, and its optional Elastic IP.

A group's name is unique in its VPC. So if several nodes create it at once, one wins and the others find it.
"""

from typing import Any

from console.core.outcomes import Failed
from nodes.drivers.base import Machine
from nodes.drivers.cloud.api import polling
from nodes.drivers.cloud.driver import cluster_name, cluster_tags, firewall_name, node_tags

from .api import Ec2, tag_filters, tag_specs, tags_of
from .settings import Ec2Config

#: How long EC2, which is eventually consistent, may take to show a change everywhere.
SETTLE_SECONDS = 120
LIVE = ("pending", "running", "stopping", "stopped", "shutting-down")
NO_GROUP = "InvalidGroup.NotFound"
NO_ADDRESS = "InvalidAllocationID.NotFound"

#: Protocol, first port, last port, and a range or a group's ID.
Permission = tuple[str, int | None, int | None, str]


async def groups(api: Ec2, machine: Machine[Ec2Config], vpc: str) -> list[str]:
    peers = await _ensure_group(api, machine, vpc, cluster_name(machine), "All traffic within a Moorage cluster")
    await _allow(api, peers, [("-1", None, None, peers["GroupId"])])
    access = await _ensure_group(api, machine, vpc, firewall_name(machine), "Access to a Moorage cluster")
    wanted: list[Permission] = [
        (rule.protocol, int(rule.ports.split("-")[0]), int(rule.ports.split("-")[-1]), source)
        for rule in machine.config.rules
        for source in rule.sources
    ]
    await _allow(api, access, wanted)
    return [peers["GroupId"], access["GroupId"]]


async def elastic_address(api: Ec2, machine: Machine[Ec2Config], instance: str) -> str:
    address = next(iter(await _addresses(api, machine)), None)
    if not address:
        tags = tag_specs(machine.config.tags | node_tags(machine), "elastic-ip")
        address = await api.call(api.client.allocate_address, Domain="vpc", TagSpecifications=tags)
    is_attached = address.get("InstanceId") == instance
    ids = {"AllocationId": address["AllocationId"], "InstanceId": instance}
    async for _ in polling(SETTLE_SECONDS, "EC2 to attach the Elastic IP"):
        if is_attached or await api.attempt((NO_ADDRESS,), api.client.associate_address, **ids):
            break
    return address["PublicIp"]


async def remove(api: Ec2, machine: Machine[Ec2Config]) -> None:
    """Runs after the instance is gone. Every node checks only then, so the last one finds no other instance."""
    client, names = api.client, (cluster_name(machine), firewall_name(machine))
    if machine.config.elastic_ip:
        async for _ in polling(SETTLE_SECONDS, "EC2 to release the Elastic IP"):
            codes = (NO_ADDRESS, "InvalidIPAddress.InUse")
            allocations = [item["AllocationId"] for item in await _addresses(api, machine)]
            if all([await api.attempt(codes, client.release_address, AllocationId=item) for item in allocations]):
                break
    what = f"the security groups {' and '.join(names)} to be free of interfaces and of other groups' rules"
    async for _ in polling(SETTLE_SECONDS, what):
        own_tags = tag_filters(cluster_tags(machine))
        is_last = not await api.instances({**own_tags, "instance-state-name": LIVE})
        unused = [
            item["GroupId"]
            for item in await api.describe("describe_security_groups", "SecurityGroups", own_tags)
            if (is_last or item["GroupName"] in names)
            and not await api.instances({"instance.group-id": item["GroupId"], "instance-state-name": LIVE})
        ]
        codes = (NO_GROUP, "DependencyViolation")
        if all([await api.attempt(codes, client.delete_security_group, GroupId=item) for item in unused]):
            return


async def _addresses(api: Ec2, machine: Machine[Ec2Config]) -> list[Any]:
    return await api.describe("describe_addresses", "Addresses", tag_filters(node_tags(machine)))


async def _ensure_group(api: Ec2, machine: Machine[Ec2Config], vpc: str, name: str, description: str) -> Any:
    tags = cluster_tags(machine)
    filters = {"group-name": name, "vpc-id": vpc}
    async for _ in polling(SETTLE_SECONDS, f"EC2 to list the security group {name}"):
        for group in await api.describe("describe_security_groups", "SecurityGroups", filters):
            if not tags.items() <= tags_of(group).items():
                raise Failed("NameTaken", f"{vpc} has a group '{name}' without Moorage's tags. Delete it.")
            return group
        if created := await api.attempt(
            ("InvalidGroup.Duplicate",),
            api.client.create_security_group,
            GroupName=name,
            Description=description,
            VpcId=vpc,
            TagSpecifications=tag_specs(tags, "security-group"),
        ):
            return created


async def _allow(api: Ec2, group: Any, wanted: list[Permission]) -> None:
    present = {
        (item["IpProtocol"], item.get("FromPort"), item.get("ToPort"), source.get("CidrIp") or source["GroupId"])
        for item in group.get("IpPermissions", [])
        for source in (*item.get("IpRanges", []), *item.get("UserIdGroupPairs", []))
    }
    if missing := [_permission(*item) for item in wanted if item not in present]:
        # Another node may have added the same rules since the group was read.
        authorize = api.client.authorize_security_group_ingress
        await api.attempt(("InvalidPermission.Duplicate",), authorize, GroupId=group["GroupId"], IpPermissions=missing)


def _permission(protocol: str, first: int | None, last: int | None, source: str) -> dict[str, Any]:
    if first is None:
        return {"IpProtocol": protocol, "UserIdGroupPairs": [{"GroupId": source}]}
    return {"IpProtocol": protocol, "FromPort": first, "ToPort": last, "IpRanges": [{"CidrIp": source}]}
