"""Launches an EC2 instance at most once, however often it is tried.

EC2 lists a new instance only after a delay, so the request's idempotency token and time are stored first. For a while
after that, a second attempt repeats the token, and a removal does not trust an empty list.
"""

import time
import uuid
from typing import Any

from nodes.drivers.base import Machine, Progress
from nodes.drivers.cloud import cloud_init
from nodes.drivers.cloud.api import BUSY, UNREACHABLE, ProviderError
from nodes.drivers.cloud.driver import node_tags

from . import catalogue, networking
from .api import Ec2, tag_specs
from .settings import Ec2Config


def was_just_requested(state: dict[str, Any]) -> bool:
    return time.time() - state.get("askedAt", 0) < networking.SETTLE_SECONDS


def request(config: Ec2Config, resolved: catalogue.Resolved, groups: list[str], tags: dict[str, str]) -> dict[str, Any]:
    disk = {
        "VolumeSize": config.root_size,
        "VolumeType": config.volume_type,
        "DeleteOnTermination": True,
        # Omitted and not False, which EC2 rejects for an image that is itself encrypted.
        **({"Encrypted": True} if config.encrypt_ebs_volume else {}),
    }
    interface = {
        "DeviceIndex": 0,
        "SubnetId": resolved.subnet["SubnetId"],
        "Groups": [*groups, *config.security_group],
        "AssociatePublicIpAddress": not config.private_address_only,
        "DeleteOnTermination": True,
    }
    # With a hop limit of 1, the IMDSv2 token response cannot cross the bridge to a pod.
    metadata = {"HttpTokens": "required", "HttpPutResponseHopLimit": 2 if config.pods_read_metadata else 1}
    return {
        "ImageId": resolved.image["ImageId"],
        "InstanceType": config.instance_type,
        "MinCount": 1,
        "MaxCount": 1,
        "NetworkInterfaces": [interface],
        "BlockDeviceMappings": [{"DeviceName": resolved.image["RootDeviceName"], "Ebs": disk}],
        "MetadataOptions": {"HttpEndpoint": "enabled", **metadata},
        "TagSpecifications": tag_specs(tags, "instance", "volume", "network-interface"),
        **({"IamInstanceProfile": {"Name": config.iam_instance_profile}} if config.iam_instance_profile else {}),
    }


async def launch(api: Ec2, machine: Machine[Ec2Config], progress: Progress, ended: list[Any]) -> Any:
    """`ended` are the machine's terminated instances. Reusing one of their tokens would only return that instance."""
    config, state = machine.config, machine.state
    resolved = await catalogue.resolve(api, config)
    groups = await networking.groups(api, machine, resolved.subnet["VpcId"])
    is_repeat = was_just_requested(state) and all(old.get("ClientToken") != state["token"] for old in ended)
    new_state = {**state, "token": state["token"] if is_repeat else uuid.uuid4().hex, "askedAt": time.time()}
    await progress.save(new_state)
    try:
        response = await api.call(
            api.client.run_instances,
            **request(config, resolved, groups, {"Name": machine.hostname, **config.tags, **node_tags(machine)}),
            UserData=cloud_init.user_data(machine),
            ClientToken=new_state["token"],
        )
    except ProviderError as error:
        created_nothing = error.reason not in (UNREACHABLE, BUSY) or error.code == networking.NO_GROUP
        if created_nothing or error.code == "IdempotentParameterMismatch":
            await progress.save(state)
        raise
    [instance] = response["Instances"]
    await progress.save({**new_state, "instance": instance["InstanceId"]})
    return instance
