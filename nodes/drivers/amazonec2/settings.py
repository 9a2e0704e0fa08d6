from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from console.core.values.nested import SettingError, Settings, Trait
from nodes.drivers.cloud.driver import PREFIX
from nodes.drivers.cloud.settings import MAX_ENTRIES, TOKEN, CloudConfig, Endpoint, pattern_validator, words

#: The region becomes part of the API's host name, so it must not be able to point elsewhere.
REGION = pattern_validator(r"[a-z]{2,4}(-[a-z]{1,12}){1,2}-[0-9]{1,2}", "Enter a region such as eu-west-1.")
#: A network interface takes five security groups, and Moorage uses two.
MAX_EXTRA_GROUPS = 3


def _identifier(prefix: str) -> AfterValidator:
    return pattern_validator(rf"{prefix}-[0-9a-f]{{8,17}}", f"Enter an ID such as {prefix}-0123456789abcdef0.")


def _pairs(value: Any) -> Any:
    """docker-machine writes tags as `key,value,key,value`."""
    if not isinstance(value, str):
        return value
    parts = value.split(",")
    if len(parts) % 2:
        raise ValueError("Give keys with their values, or text such as team,web,stage,test.")
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _tags(tags: dict[str, str]) -> dict[str, str]:
    for key, value in tags.items():
        if key.lower().startswith((PREFIX, "aws:")):
            raise ValueError(f"The prefix of '{key[:80]}' is reserved. Choose another key.")
        if not (0 < len(key) <= 128 and len(value) <= 256 and f"{key}{value}".isprintable()):
            raise ValueError(f"In the tag '{key[:80]}', the key can have 1 to 128 characters and the value up to 256.")
    return tags


class Ec2Credential(Settings):
    access_key: Annotated[str, TOKEN] = Field(
        min_length=1, max_length=128, title="Access key ID", description="The ID of an IAM user's access key."
    )
    secret_key: Annotated[str, TOKEN, Trait.SECRET] = Field(
        min_length=1, title="Secret access key", description="The secret of that access key."
    )
    session_token: Annotated[str, TOKEN, Trait.SECRET, Trait.ADVANCED] = Field(
        "", title="Session token", description="Only for temporary keys, which must be rotated before they expire."
    )
    default_region: Annotated[str, REGION, Trait.ADVANCED] = Field(
        "us-east-1",
        min_length=1,
        title="Home region",
        description="Where the key is tested and regions are listed. Change it for GovCloud or China.",
    )
    endpoint: Endpoint = Field(
        "", title="API endpoint", description="The URL of the EC2 API. By default, the region's."
    )


class Ec2Config(CloudConfig):
    region: Annotated[str, REGION, Trait.PICKED] = Field(
        "us-east-1", min_length=1, title="Region", description="The AWS region in which instances are created."
    )
    zone: Annotated[
        str, pattern_validator(r"[a-z][-a-z0-9]{0,40}", "Enter a zone such as a or eu-west-1a."), Trait.PICKED
    ] = Field("", title="Zone", description="The availability zone. By default, the first that has the instance type.")
    instance_type: Annotated[
        str,
        pattern_validator(r"[-a-z0-9]{1,30}\.[-a-z0-9]{1,30}", "Enter an instance type such as t3.medium."),
        Trait.PICKED,
    ] = Field("t3.medium", min_length=1, title="Instance type", description="An x86_64 or arm64 EC2 instance type.")
    ami: Annotated[str, _identifier("ami"), Trait.PICKED] = Field(
        "", title="Image", description="An AMI that runs cloud-init. By default, Canonical's newest Ubuntu 24.04."
    )
    root_size: int = Field(30, ge=8, le=16384, title="Disk size in GiB", description="Size of the root volume.")
    vpc_id: Annotated[str, _identifier("vpc"), Trait.PICKED, Trait.ADVANCED] = Field(
        "", title="VPC", description="A VPC ID. By default, the subnet's VPC, or else the region's default VPC."
    )
    subnet_id: Annotated[str, _identifier("subnet"), Trait.PICKED, Trait.ADVANCED] = Field(
        "", title="Subnet", description="A subnet ID. By default, a subnet of the VPC in the zone."
    )
    private_address_only: Annotated[bool, Trait.ADVANCED] = Field(
        False,
        title="No public address",
        description="Instances get only a private address, so they need a NAT gateway.",
    )
    use_private_address: Annotated[bool, Trait.ADVANCED] = Field(
        False, title="Connect to the private address", description="For a console that has a route into the VPC."
    )
    elastic_ip: Annotated[bool, Trait.ADVANCED] = Field(
        False,
        title="Elastic IP",
        description="Keeps the public address while the machine is powered off. Advisable for a control plane.",
    )
    security_group: Annotated[list[Annotated[str, _identifier("sg")]], BeforeValidator(words), Trait.ADVANCED] = Field(
        [], max_length=MAX_EXTRA_GROUPS, title="More security groups", description="The IDs of up to 3 existing groups."
    )
    volume_type: Annotated[
        Literal["gp3", "gp2", "standard"], BeforeValidator(lambda text: str(text).strip().lower()), Trait.ADVANCED
    ] = Field("gp3", title="Disk type", description="The EBS volume type of the root volume.")
    encrypt_ebs_volume: Annotated[bool, Trait.ADVANCED] = Field(
        True, title="Encrypt the disk", description="Encrypts the root volume with the account's default EBS key."
    )
    iam_instance_profile: Annotated[
        str,
        pattern_validator(r"[\w+=,.@-]{1,128}", "Enter the profile's name, not its ARN.", lower=False),
        Trait.ADVANCED,
    ] = Field("", title="IAM instance profile", description="The name, not the ARN, of a profile to attach.")
    tags: Annotated[dict[str, str], BeforeValidator(_pairs), AfterValidator(_tags), Trait.ADVANCED] = Field(
        {}, max_length=MAX_ENTRIES, title="Tags", description="Extra tags for instances, volumes and Elastic IPs."
    )

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self.zone and not self.zone_name.startswith(self.region):
            raise SettingError("zone", f"This zone is not in {self.region}.")
        if self.elastic_ip and self.private_address_only:
            raise SettingError("elasticIp", "A machine with no public address cannot have an Elastic IP.")
        return self

    @property
    def zone_name(self) -> str:
        return self.region + self.zone if len(self.zone) == 1 else self.zone

    @property
    def uses_private_address(self) -> bool:
        return self.private_address_only or self.use_private_address
