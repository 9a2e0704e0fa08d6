"""What a cloud driver has, whatever its provider."""

from importlib.util import find_spec
from typing import Any, TypeVar

from console.core.net import ssh
from nodes.drivers.base import Driver, Machine
from nodes.drivers.networks import Network, OnKnownNetwork

from .settings import CloudConfig

Config = TypeVar("Config", bound=CloudConfig)

PREFIX = "moorage.io/"
TENANT, CLUSTER, NODE = f"{PREFIX}tenant", f"{PREFIX}cluster", f"{PREFIX}node"
#: How long a provider may take to make, start, stop or remove a machine, before the step is tried anew.
CHANGE_SECONDS = 600


class CloudDriver(Driver[Config], OnKnownNetwork):
    #: The Python package that the extra of the driver's name installs.
    sdk: str
    needs_credential = True
    # The firewall lets a cluster's machines reach each other on their private addresses only.
    can_use_public_address = False

    def missing(self) -> str:
        if find_spec(self.sdk):
            return ""
        return f"This driver needs the Python package {self.sdk}. Install it: pip install {self.sdk}"

    def network(self, config: Config, neighbour: str) -> Network:
        """A cloud delivers a packet by its own records, whichever machine claims the address."""
        return Network()

    def initial_state(self) -> dict[str, Any]:
        # Made here, so that the key is pinned before the first connection.
        return {"hostKey": ssh.new_key()}


def cluster_tags(machine: Machine[Any]) -> dict[str, str]:
    return {TENANT: machine.account.tenant.hex, CLUSTER: machine.cluster.hex}


def node_tags(machine: Machine[Any]) -> dict[str, str]:
    return {**cluster_tags(machine), NODE: machine.uid.hex}


def cluster_name(machine: Machine[Any]) -> str:
    """Of what all the cluster's machines share."""
    return f"moorage-{machine.cluster.hex[:12]}"


def firewall_name(machine: Machine[Any]) -> str:
    return f"{cluster_name(machine)}-{machine.config.rules_digest}"
