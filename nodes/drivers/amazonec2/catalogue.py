"""Looks up what EC2 offers, to fill the pickers and to resolve a template's defaults."""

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

#: The supported architectures: EC2's name for each, and the one that image names use.
ARCHITECTURES = {"x86_64": "amd64", "arm64": "arm64"}
#: The publishers' account IDs by partition. The owner matters, since anyone can publish an image under any name.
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
class Resolved:
    image: dict[str, Any]
    subnet: dict[str, Any]


async def resolve(api: Ec2, config: Ec2Config) -> Resolved:
    """Looks up the template's image and subnet. Raises Failed, naming the setting that EC2 would reject."""
    image, subnet = await _image(api, config), await _subnet(api, config)
    for group in config.security_group:
        filters = {"group-id": group, "vpc-id": subnet["VpcId"]}
        if not await api.describe("describe_security_groups", "SecurityGroups", filters):
            raise Failed(INVALID, f"{subnet['VpcId']} has no security group {group}. Correct securityGroup.")
    return Resolved(image, subnet)


async def choices(account: Account, setting: str, chosen: Mapping[str, str]) -> list[Choice]:
    if setting == "region":
        async with Ec2(account) as api:
            names = sorted(region["RegionName"] for region in await api.describe("describe_regions", "Regions", {}))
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
    describe = api.client.describe_instance_types
    response = await api.attempt(("InvalidInstanceType",), describe, InstanceTypes=[config.instance_type])
    for instance_type in response["InstanceTypes"] if response else []:
        if architecture := _architecture_of(instance_type):
            return architecture
    raise Failed(INVALID, f"{config.region} has no instance type {config.instance_type} for Linux. Pick another.")


def _architecture_of(instance_type: dict[str, Any]) -> str:
    supported = instance_type["ProcessorInfo"]["SupportedArchitectures"]
    return next((name for name in supported if name in ARCHITECTURES), "")


async def _newest_image(api: Ec2, system: str, architecture: str) -> dict[str, Any] | None:
    owners, pattern = SYSTEMS[system]
    owner = owners.get(api.client.meta.partition)
    if not owner:
        return None
    filters = {"name": pattern.format(ARCHITECTURES[architecture]), "state": "available"}
    images = await api.describe("describe_images", "Images", filters, Owners=[owner])
    return max(images, key=lambda image: image["CreationDate"], default=None)


async def _image(api: Ec2, config: Ec2Config) -> dict[str, Any]:
    architecture = await _architecture(api, config)
    if config.ami:
        # A deprecated image still boots, and a pool that names one must be able to grow.
        items = await api.describe("describe_images", "Images", {"image-id": config.ami}, IncludeDeprecated=True)
        image = next(iter(items), None)
    else:
        image = await _newest_image(api, DEFAULT_SYSTEM, architecture)
    if not image:
        raise Failed(INVALID, f"{config.region} has no image {config.ami or f'of {DEFAULT_SYSTEM}'}. Pick another.")
    if image["Architecture"] != architecture:
        problem = f"is for {image['Architecture']}, and {config.instance_type} is {architecture}"
        raise Failed(INVALID, f"The image {config.ami} {problem}. Pick another.")
    for disk in image["BlockDeviceMappings"]:
        size = disk.get("Ebs", {}).get("VolumeSize", 0)
        if disk["DeviceName"] == image["RootDeviceName"] and size > config.root_size:
            raise Failed(INVALID, f"The image {image['ImageId']} needs a disk of {size} GiB. Raise rootSize.")
    return image


async def _subnet(api: Ec2, config: Ec2Config) -> dict[str, Any]:
    vpc = config.vpc_id
    if not (vpc or config.subnet_id):
        defaults = await api.describe("describe_vpcs", "Vpcs", {"is-default": "true"})
        if not defaults:
            raise Failed(INVALID, f"{config.region} has no default VPC. Pick a VPC or a subnet.")
        vpc = defaults[0]["VpcId"]
    filters = {"subnet-id": config.subnet_id, "vpc-id": vpc, "availability-zone": config.zone_name}
    subnets = [net for net in await api.describe("describe_subnets", "Subnets", filters) if net.get("CidrBlock")]
    if not subnets:
        parts = (f"subnet {config.subnet_id}".strip(), vpc, config.zone_name or config.region)
        wanted = " in ".join(filter(None, parts))
        raise Failed(INVALID, f"There is no {wanted}. Correct the subnet, the VPC or the zone.")
    zones = await _zones_offering(api, config)
    usable = [net for net in subnets if net["AvailabilityZone"] in zones]
    if not usable:
        places = ", ".join(sorted({net["AvailabilityZone"] for net in subnets}))
        raise Failed(INVALID, f"{config.instance_type} is not offered in {places}. Pick another type or zone.")

    def rank(subnet: dict[str, Any]) -> tuple[bool, str, str]:
        # A subnet that assigns public addresses is assumed to have a route from the internet.
        is_other_kind = subnet["MapPublicIpOnLaunch"] == config.private_address_only
        return is_other_kind, subnet["AvailabilityZone"], subnet["SubnetId"]

    return min(usable, key=rank)


async def _zones_offering(api: Ec2, config: Ec2Config) -> set[str]:
    operation, filters = "describe_instance_type_offerings", {"instance-type": config.instance_type}
    offers = await api.describe(operation, "InstanceTypeOfferings", filters, LocationType="availability-zone")
    return {offer["Location"] for offer in offers}


async def _zones(api: Ec2, config: Ec2Config) -> list[Choice]:
    zones = await api.describe("describe_availability_zones", "AvailabilityZones", {"state": "available"})
    return [Choice(zone["ZoneName"], zone["ZoneName"]) for zone in zones]


async def _instance_types(api: Ec2, config: Ec2Config) -> list[Choice]:
    ranked = {}
    for item in await api.describe("describe_instance_types", "InstanceTypes", {"current-generation": "true"}):
        name, cores, memory = item["InstanceType"], item["VCpuInfo"]["DefaultVCpus"], item["MemoryInfo"]["SizeInMiB"]
        architecture = _architecture_of(item)
        if architecture and memory >= MIN_MEMORY_MIB:
            label = f"{name}: {cores} vCPU ({architecture}), {memory / 1024:g} GiB memory"
            ranked[cores, memory, name] = Choice(name, label)
    return [ranked[key] for key in sorted(ranked)]


async def _images(api: Ec2, config: Ec2Config) -> list[Choice]:
    architecture = await _architecture(api, config)
    named = [(system, await _newest_image(api, system, architecture)) for system in SYSTEMS]
    filters = {"architecture": architecture, "state": "available"}
    own_images = await api.describe("describe_images", "Images", filters, Owners=["self"])
    named += [(image.get("Name", ""), image) for image in own_images]
    return [Choice(image["ImageId"], f"{name} ({image['CreationDate'][:10]})") for name, image in named if image]


async def _vpcs(api: Ec2, config: Ec2Config) -> list[Choice]:
    vpcs = await api.describe("describe_vpcs", "Vpcs", {})
    return [_network_choice(vpc, "VpcId", "default" if vpc["IsDefault"] else "") for vpc in vpcs]


async def _subnets(api: Ec2, config: Ec2Config) -> list[Choice]:
    filters = {"vpc-id": config.vpc_id, "availability-zone": config.zone_name}
    subnets = await api.describe("describe_subnets", "Subnets", filters)
    return [_network_choice(net, "SubnetId", net["AvailabilityZone"]) for net in subnets if net.get("CidrBlock")]


def _network_choice(network: dict[str, Any], key: str, note: str) -> Choice:
    details = ", ".join(filter(None, (tags_of(network).get("Name"), network["CidrBlock"], note)))
    return Choice(network[key], f"{network[key]}: {details}")


#: By setting: the function that lists its values, and the settings besides the region that narrow them.
_PICKERS = {
    "zone": (_zones, ()),
    "instanceType": (_instance_types, ()),
    "ami": (_images, ("instanceType",)),
    "vpcId": (_vpcs, ()),
    "subnetId": (_subnets, ("vpcId", "zone")),
}
