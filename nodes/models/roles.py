"""The roles, and the rules for adding machines, that a pool and a node share."""

from typing import Any

from django.db import models
from django.db.models import Sum

from clusters.models import Cluster, ClusterPart
from clusters.values.addressing import Addressing
from console.core.models import Change, User
from console.core.values.problems import no_such
from nodes.values.balancers.addresses import AddressRequirements

from . import balancer_rules

ROLE_FIELDS = ("etcd", "control_plane", "worker", "load_balancer")
NO_ROLE = "Choose at least one role."


class WithRoles(ClusterPart):
    display_name = models.CharField(max_length=200, blank=True)
    etcd = models.BooleanField("etcd", default=False, help_text="Stores the cluster's state. Use 1, 3 or 5.")
    control_plane = models.BooleanField(default=False, help_text="Runs the API server, controllers and scheduler.")
    worker = models.BooleanField(default=False, help_text="Runs your pods.")
    load_balancer = models.BooleanField(
        default=False, help_text="Serves the API on the cluster's virtual address. Use 2, so that one can fail."
    )

    template: Any
    template_id: Any

    class Meta(ClusterPart.Meta):
        abstract = True

    def fill_defaults(self, change: Change) -> None:
        self.worker = self.worker or not self.is_core

    def admit_machines(self, change: Change) -> None:
        """Validate a write of anything that adds machines to a cluster."""
        cluster = self.cluster
        template = self.template if self.template_id else None
        if cluster.provider_name != Cluster.ENGINE:
            change.refuse("cluster", "Moorage adds machines only to clusters that it builds.")
            return
        if not change.old:
            cluster.require_free_of_template(change.actor)
        if not change.is_valid("template"):
            return
        if template is None:
            if change.is_valid("custom_config"):
                balancer_rules.admit_pool_or_node(self, change)
            return
        is_kept = change.old and change.old.template_id == template.pk
        if template.tenant_id != cluster.tenant_id or not (is_kept or self._may_use_template(change.actor)):
            change.refuse("template", no_such(template.noun(), template))
            return
        template.driver.require_use(change)
        if conflict := template.conflict(Addressing.of(cluster.rke)):
            change.refuse("template", conflict)
        balancer_rules.admit_pool_or_node(self, change)

    def _may_use_template(self, actor: User | None) -> bool:
        """An owner of two clusters cannot carry a template, and the limits around it, from one to the other."""
        if actor and not actor.is_staff and not self.cluster.nodepools.filter(template=self.template_id).exists():
            return False
        return bool(self.template.is_usable_by(actor))

    def admit_count(self, change: Change, field: str, added: int) -> None:
        if added > 0 and self.cluster.provider_name == Cluster.ENGINE:
            addressing = Addressing.of(self.cluster.rke)
            wanted = planned_node_count(self.cluster) + added
            if wanted > addressing.max_nodes:
                room = f"The pod range {addressing.pods} has room for {addressing.max_nodes}"
                change.refuse(field, f"The cluster would have {wanted} nodes. {room}, at a /24 each.")

    @property
    def is_member(self) -> bool:
        """Whether it is part of etcd or of the control plane."""
        return self.etcd or self.control_plane

    @property
    def is_core(self) -> bool:
        """Whether it is a member or a load balancer, and so needs an address in the control plane's range."""
        return self.is_member or self.load_balancer

    @property
    def demands(self) -> AddressRequirements:
        return AddressRequirements.of(self.cluster.rke, is_core=self.is_core, balances=self.load_balancer)

    @property
    def roles(self) -> list[str]:
        chosen = {"etcd": self.etcd, "controlplane": self.control_plane, "worker": self.worker}
        chosen["loadbalancer"] = self.load_balancer
        return [role for role, has_it in chosen.items() if has_it]


def planned_node_count(cluster: Cluster) -> int:
    pooled = cluster.nodepools.filter(deleted_at=None).aggregate(all=Sum("quantity"))["all"] or 0
    return pooled + cluster.nodes.filter(pool=None, imported=False, deleted_at=None).count()
