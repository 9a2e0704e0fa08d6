"""A cluster's load balancers, as its API and the local hosts' network show them."""

import json
import re
import subprocess
from ipaddress import IPv4Address

from .waiting import eventually

CLUSTER = "clusters/c/"


def offered_address(refusal):
    return IPv4Address(re.search(r"and (\S+) is free", refusal)[1])


def neighbour(address):
    """Returns the address's MAC from this machine's ARP table."""
    [entry] = json.loads(subprocess.check_output(["ip", "-json", "neighbour", "show", "to", str(address)]))
    return entry["lladdr"]


def states(console):
    found = {name: node["status"].get("loadBalancerState") for name, node in console.nodes("c").items()}
    return {name: state for name, state in found.items() if state}


def until_states(console, *wanted):
    """Waits until the load balancers are in these states, in any order, and returns the cluster's status."""

    def are_reached():
        return sorted(states(console).values()) == sorted(wanted)

    eventually(are_reached, 200, lambda: (states(console), console.log_text("c")))
    return console.get(CLUSTER)["status"]


def holds(host, address):
    return bool(host.run(f"ip -o -4 address show to {address}/32").strip())
