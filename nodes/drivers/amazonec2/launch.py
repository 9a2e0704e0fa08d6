"""Asks EC2 for an instance, at most once however often it is tried.

A new instance is not listed at once. So the request's token and time are stored first: for a while after that, a second
try repeats the token, and a removal does not believe an empty list.
"""

import time
import uuid
from typing import Any

from nodes.drivers.base import Machine, Progress
from nodes.drivers.cloud import cloud_init
from nodes.drivers.cloud.api import BUSY, UNREACHABLE, ProviderError
from nodes.drivers.cloud.driver import node_tags

from . import catalogue, surroundings
from .api import Ec2, tagging
from .settings import Ec2Config


def is_unsettled(state: dict[str, Any]) -> bool:
    return time.time() - state.get("askedAt", 0) < surroundings.SETTLE_SECONDS


def request(config: Ec2Config, order: catalogue.Order, groups: list[str], tags: dict[str, str]) -> dict[str, Any]:
    disk = {
        "VolumeSize": config.root_size,
        "VolumeType": config.volume_type,
        "DeleteOnTermination": True,
        # False would be refused for an image that is itself encrypted.
        **({"Encrypted": True} if config.encrypt_ebs_volume else {}),
    }
    interface = {
        "DeviceIndex": 0,
        "SubnetId": order.subnet["SubnetId"],
        "Groups": [*groups, *config.security_group],
        "AssociatePublicIpAddress": not config.private_address_only,
        "DeleteOnTermination": True,
    }
    # The answer that carries a token cannot cross the bridge to a pod with a limit of one hop.
    metadata = {"HttpTokens": "required", "HttpPutResponseHopLimit": 2 if config.pods_read_metadata else 1}
    return {
        "ImageId": order.image["ImageId"],
        "InstanceType": config.instance_type,
        "MinCount": 1,
        "MaxCount": 1,
        "NetworkInterfaces": [interface],
        "BlockDeviceMappings": [{"DeviceName": order.image["RootDeviceName"], "Ebs": disk}],
        "MetadataOptions": {"HttpEndpoint": "enabled", **metadata},
        "TagSpecifications": tagging(tags, "instance", "volume", "network-interface"),
        **({"IamInstanceProfile": {"Name": config.iam_instance_profile}} if config.iam_instance_profile else {}),
    }


async def launch(api: Ec2, machine: Machine[Ec2Config], progress: Progress, ended: list[Any]) -> Any:
    """`ended` are the machine's earlier instances, whose tokens would only give them back."""
    config, state = machine.config, machine.state
    order = await catalogue.order(api, config)
    groups = await surroundings.groups(api, machine, order.subnet["VpcId"])
    is_repeat = is_unsettled(state) and all(each.get("ClientToken") != state["token"] for each in ended)
    asked = {**state, "token": state["token"] if is_repeat else uuid.uuid4().hex, "askedAt": time.time()}
    await progress.save(asked)
    try:
        answer = await api.call(
            api.client.run_instances,
            **request(config, order, groups, {"Name": machine.hostname, **config.tags, **node_tags(machine)}),
            UserData=cloud_init.user_data(machine),
            ClientToken=asked["token"],
        )
    except ProviderError as error:
        made_nothing = error.reason not in (UNREACHABLE, BUSY) or error.code == surroundings.NO_GROUP
        if made_nothing or error.code == "IdempotentParameterMismatch":
            await progress.save(state)
        raise
    [instance] = answer["Instances"]
    await progress.save({**asked, "instance": instance["InstanceId"]})
    return instance
