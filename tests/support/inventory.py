"""An inventory of records only. It writes what a probe would find, and connects to no host."""

from itertools import count

from console.core.outcomes import Wait
from console.core.reconcile import loop
from console.core.resource import status
from console.core.values.conditions import Condition
from nodes.inventory.models import Host
from nodes.machines import lifecycle
from nodes.models import Node, NodePool

from .world import reconcile_due

FOUND_FIT = (Condition("SSH", True, "SignedIn"), Condition("Fit", True, "Fit"))
FOUND_DOWN = Condition("SSH", False, "HostUnreachable", "It did not answer in time.")


class Inventory:
    def __init__(self, world):
        self.admin, self._numbers = world.admin, count(1)
        for name in ("north", "south"):
            self.admin.create("locations/", name)

    def add(self, *names, address=None, architecture="amd64", **spec):
        for name in names:
            self.admin.create("hosts/", name, **{"fqdn": f"{name}.invalid", "location": "north", **spec})
            facts = {"internalAddress": address or f"192.0.2.{next(self._numbers)}", "architecture": architecture}
            status.write(Host.objects.get(name=name), *FOUND_FIT, facts=facts)

    def add_cluster(self, name, pools, config=None, **spec):
        self.admin.create("nodetemplates/", name, driver="inventory", config=config or {})
        self.admin.create("clusters/", name, **{"rkeConfig": {}, **spec})
        for pool, settings in pools.items():
            self.admin.create(f"clusters/{name}/nodepools/", pool, nodeTemplateName=name, **settings)
        reconcile_due(NodePool)

    def lent(self):
        return {host.name: host.holder for host in Host.objects.exclude(claim=None)}


def stop_before_ssh(monkeypatch):
    def wait(node, run):
        raise Wait("InProgress", "Here the host would be contacted.", 3600)

    monkeypatch.setattr(lifecycle, "_provision", wait)


def run_node(cluster, name):
    loop.reconcile(Node, Node.objects.get(cluster__name=cluster, name=name).pk)
    return Node.objects.get(cluster__name=cluster, name=name)
