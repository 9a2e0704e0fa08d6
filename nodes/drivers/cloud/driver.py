"""The base class, tags and resource names that the built-in cloud drivers share."""

from importlib.util import find_spec
from typing import Any, TypeVar

from console.core.net import ssh
from nodes.drivers.base import Driver, HasKnownNetwork, Machine, Network

from .settings import CloudConfig

Config = TypeVar("Config", bound=CloudConfig)

PREFIX = "moorage.io/"
TENANT = f"{PREFIX}tenant"
CLUSTER = f"{PREFIX}cluster"
NODE = f"{PREFIX}node"
#: How long a provider may take to create, start, stop or remove a machine before the step is retried.
CHANGE_SECONDS = 600


class CloudDriver(Driver[Config], HasKnownNetwork):
    #: The SDK's import name. Import it lazily, since it is an optional dependency.
    sdk: str
    needs_credential = True
    # The firewall lets a cluster's machines reach each other on their private addresses only.
    can_use_public_address = False

    def missing(self) -> str:
        if find_spec(self.sdk):
            return ""
        return f"This driver needs the Python package {self.sdk}. Install it: pip install {self.sdk}"

    def network(self, config: Config, neighbour: str) -> Network:
        """There are no floating addresses: a cloud routes by its own records, and ignores a machine's claim."""
        return Network()

    def initial_state(self) -> dict[str, Any]:
        # Generated here, so that the host key is pinned before the first connection.
        return {"hostKey": ssh.new_key()}


def cluster_tags(machine: Machine[Any]) -> dict[str, str]:
    return {TENANT: machine.account.tenant.hex, CLUSTER: machine.cluster.hex}


def node_tags(machine: Machine[Any]) -> dict[str, str]:
    return {**cluster_tags(machine), NODE: machine.uid.hex}


def cluster_name(machine: Machine[Any]) -> str:
    """Returns the name of the network or security group that the cluster's machines share."""
    return f"moorage-{machine.cluster.hex[:12]}"


def firewall_name(machine: Machine[Any]) -> str:
    return f"{cluster_name(machine)}-{machine.config.rules_digest}"
