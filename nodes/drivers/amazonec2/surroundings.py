"""What an instance needs around it: its cluster's security groups, and perhaps an Elastic IP.

A group's name is unique in its VPC. So of several nodes that make it at once, one wins and the others find its work.
"""

from typing import Any

from console.core.outcomes import Failed
from nodes.drivers.base import Machine
from nodes.drivers.cloud.api import polling
from nodes.drivers.cloud.driver import cluster_name, cluster_tags, firewall_name, node_tags

from .api import Ec2, having, tagging, tags_of
from .settings import Ec2Config

#: How long EC2 may take to know everywhere of what has been made or removed.
SETTLE_SECONDS = 120
LIVE = ("pending", "running", "stopping", "stopped", "shutting-down")
NO_GROUP, NO_ADDRESS = "InvalidGroup.NotFound", "InvalidAllocationID.NotFound"

#: Protocol, first port, last port, and a range or a group's ID.
Permission = tuple[str, int | None, int | None, str]


async def groups(api: Ec2, machine: Machine[Ec2Config], vpc: str) -> list[str]:
    peers = await _group(api, machine, vpc, cluster_name(machine), "All traffic within a Moorage cluster")
    await _allow(api, peers, [("-1", None, None, peers["GroupId"])])
    access = await _group(api, machine, vpc, firewall_name(machine), "Access to a Moorage cluster")
    wanted: list[Permission] = [
        (rule.protocol, int(rule.ports.split("-")[0]), int(rule.ports.split("-")[-1]), source)
        for rule in machine.config.rules
        for source in rule.sources
    ]
    await _allow(api, access, wanted)
    return [peers["GroupId"], access["GroupId"]]


async def elastic_address(api: Ec2, machine: Machine[Ec2Config], instance: str) -> str:
    if not (address := next(iter(await _addresses(api, machine)), None)):
        tags = tagging(machine.config.tags | node_tags(machine), "elastic-ip")
        address = await api.call(api.client.allocate_address, Domain="vpc", TagSpecifications=tags)
    async for _ in polling(SETTLE_SECONDS, "EC2 to attach the Elastic IP"):
        if address.get("InstanceId") == instance or await api.attempt(
            (NO_ADDRESS,), api.client.associate_address, AllocationId=address["AllocationId"], InstanceId=instance
        ):
            break
    return address["PublicIp"]


async def remove(api: Ec2, machine: Machine[Ec2Config]) -> None:
    """Once the machine's instance is gone. Each node looks after its own has gone, so the last finds no other."""
    client, names = api.client, (cluster_name(machine), firewall_name(machine))
    if machine.config.elastic_ip:
        async for _ in polling(SETTLE_SECONDS, "EC2 to release the Elastic IP"):
            codes = (NO_ADDRESS, "InvalidIPAddress.InUse")
            held = [each["AllocationId"] for each in await _addresses(api, machine)]
            if all([await api.attempt(codes, client.release_address, AllocationId=each) for each in held]):
                break
    what = f"the security groups {' and '.join(names)} to be free of interfaces and of other groups' rules"
    async for _ in polling(SETTLE_SECONDS, what):
        ours = having(cluster_tags(machine))
        is_last = not await api.instances({**ours, "instance-state-name": LIVE})
        unused = [
            each["GroupId"]
            for each in await api.listed("describe_security_groups", "SecurityGroups", ours)
            if (is_last or each["GroupName"] in names)
            and not await api.instances({"instance.group-id": each["GroupId"], "instance-state-name": LIVE})
        ]
        codes = (NO_GROUP, "DependencyViolation")
        if all([await api.attempt(codes, client.delete_security_group, GroupId=each) for each in unused]):
            return


async def _addresses(api: Ec2, machine: Machine[Ec2Config]) -> list[Any]:
    return await api.listed("describe_addresses", "Addresses", having(node_tags(machine)))


async def _group(api: Ec2, machine: Machine[Ec2Config], vpc: str, name: str, description: str) -> Any:
    tags = cluster_tags(machine)
    async for _ in polling(SETTLE_SECONDS, f"EC2 to list the security group {name}"):
        for found in await api.listed(
            "describe_security_groups", "SecurityGroups", {"group-name": name, "vpc-id": vpc}
        ):
            if not tags.items() <= tags_of(found).items():
                raise Failed("NameTaken", f"{vpc} has a group '{name}' without Moorage's tags. Delete it.")
            return found
        if made := await api.attempt(
            ("InvalidGroup.Duplicate",),
            api.client.create_security_group,
            GroupName=name,
            Description=description,
            VpcId=vpc,
            TagSpecifications=tagging(tags, "security-group"),
        ):
            return made


async def _allow(api: Ec2, group: Any, wanted: list[Permission]) -> None:
    present = {
        (each["IpProtocol"], each.get("FromPort"), each.get("ToPort"), source.get("CidrIp") or source["GroupId"])
        for each in group.get("IpPermissions", [])
        for source in (*each.get("IpRanges", []), *each.get("UserIdGroupPairs", []))
    }
    if missing := [_request(*each) for each in wanted if each not in present]:
        # Another node may have added the same rules since the group was read.
        authorize = api.client.authorize_security_group_ingress
        await api.attempt(("InvalidPermission.Duplicate",), authorize, GroupId=group["GroupId"], IpPermissions=missing)


def _request(protocol: str, first: int | None, last: int | None, source: str) -> dict[str, Any]:
    if first is None:
        return {"IpProtocol": protocol, "UserIdGroupPairs": [{"GroupId": source}]}
    return {"IpProtocol": protocol, "FromPort": first, "ToPort": last, "IpRanges": [{"CidrIp": source}]}
