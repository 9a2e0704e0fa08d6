"""What EC2 offers: for the pickers, and to settle what a template leaves open."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from console.core.outcomes import Failed
from console.core.values import nested
from console.core.values.problems import Invalid
from nodes.drivers.base import Account, Choice
from nodes.drivers.cloud.api import INVALID

from .api import Ec2, tags_of
from .settings import Ec2Config

#: EC2's names for the architectures that have a release, and those in images' names.
ARCHITECTURES = {"x86_64": "amd64", "arm64": "arm64"}
#: The publishers' accounts, by partition. Anyone can publish an image under any name.
CANONICAL = {"aws": "099720109477", "aws-us-gov": "513442679011", "aws-cn": "837727238323"}
DEBIAN = {"aws": "136693071363"}
DEFAULT_SYSTEM = "Ubuntu 24.04"
SYSTEMS = {
    DEFAULT_SYSTEM: (CANONICAL, "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-{}-server-*"),
    "Ubuntu 22.04": (CANONICAL, "ubuntu/images/hvm-ssd/ubuntu-jammy-22.04-{}-server-*"),
    "Debian 13": (DEBIAN, "debian-13-{}-*"),
    "Debian 12": (DEBIAN, "debian-12-{}-*"),
}
MIN_MEMORY_MIB = 2048


@dataclass(frozen=True)
class Order:
    image: dict[str, Any]
    subnet: dict[str, Any]


async def order(api: Ec2, config: Ec2Config) -> Order:
    """Raises Failed, naming the setting that EC2 would refuse."""
    image, subnet = await _image(api, config), await _subnet(api, config)
    for group in config.security_group:
        if not await api.listed(
            "describe_security_groups", "SecurityGroups", {"group-id": group, "vpc-id": subnet["VpcId"]}
        ):
            raise Failed(INVALID, f"{subnet['VpcId']} has no security group {group}. Correct securityGroup.")
    return Order(image, subnet)


async def choices(account: Account, setting: str, chosen: Mapping[str, str]) -> list[Choice]:
    if setting == "region":
        async with Ec2(account) as api:
            names = sorted(each["RegionName"] for each in await api.listed("describe_regions", "Regions", {}))
        return [Choice(name, name) for name in names]
    if setting not in _PICKERS:
        return []
    picker, needs = _PICKERS[setting]
    try:
        config = nested.parse(Ec2Config, {key: chosen.get(key) for key in ("region", *needs)}, "config")
    except Invalid as invalid:
        raise Failed(INVALID, invalid.problems[0].message) from None
    async with Ec2(account, config.region) as api:
        return await picker(api, config)


async def _architecture(api: Ec2, config: Ec2Config) -> str:
    found = await api.attempt(
        ("InvalidInstanceType",), api.client.describe_instance_types, InstanceTypes=[config.instance_type]
    )
    if not (found and found["InstanceTypes"] and (architecture := _architecture_of(found["InstanceTypes"][0]))):
        raise Failed(INVALID, f"{config.region} has no instance type {config.instance_type} for Linux. Pick another.")
    return architecture


def _architecture_of(size: dict[str, Any]) -> str:
    return next((each for each in size["ProcessorInfo"]["SupportedArchitectures"] if each in ARCHITECTURES), "")


async def _newest(api: Ec2, system: str, architecture: str) -> dict[str, Any] | None:
    owners, pattern = SYSTEMS[system]
    if not (owner := owners.get(api.client.meta.partition)):
        return None
    filters = {"name": pattern.format(ARCHITECTURES[architecture]), "state": "available"}
    images = await api.listed("describe_images", "Images", filters, Owners=[owner])
    return max(images, key=lambda each: each["CreationDate"], default=None)


async def _image(api: Ec2, config: Ec2Config) -> dict[str, Any]:
    architecture = await _architecture(api, config)
    if config.ami:
        # A deprecated image still boots, and a pool that names one must be able to grow.
        found = await api.listed("describe_images", "Images", {"image-id": config.ami}, IncludeDeprecated=True)
        image = next(iter(found), None)
    else:
        image = await _newest(api, DEFAULT_SYSTEM, architecture)
    if not image:
        raise Failed(INVALID, f"{config.region} has no image {config.ami or f'of {DEFAULT_SYSTEM}'}. Pick another.")
    if image["Architecture"] != architecture:
        problem = (
            f"The image {config.ami} is for {image['Architecture']}, and {config.instance_type} is {architecture}."
        )
        raise Failed(INVALID, f"{problem} Pick another.")
    for disk in image["BlockDeviceMappings"]:
        size = disk.get("Ebs", {}).get("VolumeSize", 0)
        if disk["DeviceName"] == image["RootDeviceName"] and size > config.root_size:
            raise Failed(INVALID, f"The image {image['ImageId']} needs a disk of {size} GiB. Raise rootSize.")
    return image


async def _subnet(api: Ec2, config: Ec2Config) -> dict[str, Any]:
    vpc = config.vpc_id
    if not (vpc or config.subnet_id):
        if not (defaults := await api.listed("describe_vpcs", "Vpcs", {"is-default": "true"})):
            raise Failed(INVALID, f"{config.region} has no default VPC. Pick a VPC or a subnet.")
        vpc = defaults[0]["VpcId"]
    filters = {"subnet-id": config.subnet_id, "vpc-id": vpc, "availability-zone": config.zone_name}
    subnets = [each for each in await api.listed("describe_subnets", "Subnets", filters) if each.get("CidrBlock")]
    if not subnets:
        wanted = " in ".join(
            filter(None, (f"subnet {config.subnet_id}".strip(), vpc, config.zone_name or config.region))
        )
        raise Failed(INVALID, f"There is no {wanted}. Correct the subnet, the VPC or the zone.")
    zones = await _zones_offering(api, config)
    if not (usable := [each for each in subnets if each["AvailabilityZone"] in zones]):
        places = ", ".join(sorted({each["AvailabilityZone"] for each in subnets}))
        raise Failed(INVALID, f"{config.instance_type} is not offered in {places}. Pick another type or zone.")

    def rank(subnet: dict[str, Any]) -> tuple[bool, str, str]:
        # A subnet that hands out public addresses is one with a route from the internet.
        is_other_kind = subnet["MapPublicIpOnLaunch"] == config.private_address_only
        return is_other_kind, subnet["AvailabilityZone"], subnet["SubnetId"]

    return min(usable, key=rank)


async def _zones_offering(api: Ec2, config: Ec2Config) -> set[str]:
    offers = await api.listed(
        "describe_instance_type_offerings",
        "InstanceTypeOfferings",
        {"instance-type": config.instance_type},
        LocationType="availability-zone",
    )
    return {each["Location"] for each in offers}


async def _zones(api: Ec2, config: Ec2Config) -> list[Choice]:
    zones = await api.listed("describe_availability_zones", "AvailabilityZones", {"state": "available"})
    return [Choice(each["ZoneName"], each["ZoneName"]) for each in zones]


async def _sizes(api: Ec2, config: Ec2Config) -> list[Choice]:
    sizes = await api.listed("describe_instance_types", "InstanceTypes", {"current-generation": "true"})
    facts = sorted(
        (
            each["VCpuInfo"]["DefaultVCpus"],
            each["MemoryInfo"]["SizeInMiB"],
            each["InstanceType"],
            _architecture_of(each),
        )
        for each in sizes
    )
    return [
        Choice(name, f"{name}: {cores} vCPU ({architecture}), {memory / 1024:g} GiB memory")
        for cores, memory, name, architecture in facts
        if architecture and memory >= MIN_MEMORY_MIB
    ]


async def _images(api: Ec2, config: Ec2Config) -> list[Choice]:
    architecture = await _architecture(api, config)
    named = [(system, await _newest(api, system, architecture)) for system in SYSTEMS]
    filters = {"architecture": architecture, "state": "available"}
    named += [
        (each.get("Name", ""), each) for each in await api.listed("describe_images", "Images", filters, Owners=["self"])
    ]
    return [Choice(image["ImageId"], f"{name} ({image['CreationDate'][:10]})") for name, image in named if image]


async def _vpcs(api: Ec2, config: Ec2Config) -> list[Choice]:
    return [
        _network(each, "VpcId", "default" * each["IsDefault"]) for each in await api.listed("describe_vpcs", "Vpcs", {})
    ]


async def _subnets(api: Ec2, config: Ec2Config) -> list[Choice]:
    found = await api.listed(
        "describe_subnets", "Subnets", {"vpc-id": config.vpc_id, "availability-zone": config.zone_name}
    )
    return [_network(each, "SubnetId", each["AvailabilityZone"]) for each in found if each.get("CidrBlock")]


def _network(network: dict[str, Any], key: str, note: str) -> Choice:
    facts = ", ".join(filter(None, (tags_of(network).get("Name"), network["CidrBlock"], note)))
    return Choice(network[key], f"{network[key]}: {facts}")


#: Each with the settings, beside the region, that narrow it.
_PICKERS = {
    "zone": (_zones, ()),
    "instanceType": (_sizes, ()),
    "ami": (_images, ("instanceType",)),
    "vpcId": (_vpcs, ()),
    "subnetId": (_subnets, ("vpcId", "zone")),
}
