"""Nodes, and the pools that keep a number of them."""

import json
from typing import Any

import asyncssh
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Sum

from clusters import quantities
from clusters.addressing import Addressing
from clusters.models import Cluster, ClusterPart
from console.core import names
from console.core.conditions import Condition, merge
from console.core.models import Change, User
from console.core.problems import REQUIRED, Conflict, no_such
from console.core.secrets import SecretField

from ..drivers import registry
from ..drivers.base import Driver, Machine
from ..pool_policy import LONGEST_PREFIX
from .templates import NodeTemplate

LIFE_CYCLE = ("Initialized", "Provisioned", "Saved", "Registered", "Ready")
MEMBERSHIP_IS_FIXED = "The etcd and control-plane nodes of a cluster cannot change once its build has started."


class WithRoles(ClusterPart):
    """What a pool and a node have in common."""

    display_name = models.CharField(max_length=200, blank=True)
    etcd = models.BooleanField("etcd", default=False, help_text="Stores the cluster's state. Use 1, 3 or 5.")
    control_plane = models.BooleanField(default=False, help_text="Runs the API server, controllers and scheduler.")
    worker = models.BooleanField(default=False, help_text="Runs your pods. This is the role when none is chosen.")

    template: Any
    template_id: Any

    class Meta(ClusterPart.Meta):
        abstract = True

    def fill_defaults(self, change: Change) -> None:
        self.worker = self.worker or not self.is_member

    def admit_machines(self, change: Change, added: int) -> None:
        """The rules for anything that makes machines from a template."""
        cluster, template = self.cluster, self.template if self.template_id else None
        if cluster.provider_name != Cluster.ENGINE:
            change.refuse("cluster", "Moorage adds machines only to clusters that it builds.")
            return
        if self.is_member and cluster.build_started and (added or not change.old):
            change.refuse("quantity" if change.old else "etcd" if self.etcd else "control_plane", MEMBERSHIP_IS_FIXED)
        if template is None or not change.is_sound("template"):
            return
        if template.tenant_id != cluster.tenant_id:
            change.refuse("template", no_such(template.noun(), template))
            return
        template.driver.require_use(change)
        if conflict := template.driver.implementation.conflict(template.settings, Addressing.of(cluster.rke)):
            change.refuse("template", conflict)

    def admit_count(self, change: Change, field: str, added: int) -> None:
        if added > 0 and self.cluster.provider_name == Cluster.ENGINE:
            addressing, wanted = Addressing.of(self.cluster.rke), planned_nodes(self.cluster) + added
            if wanted > addressing.most_nodes:
                room = f"The pod range {addressing.pods} has room for {addressing.most_nodes}"
                change.refuse(field, f"The cluster would have {wanted} nodes. {room}, at a /24 each.")

    @property
    def is_member(self) -> bool:
        """Part of etcd or of the control plane."""
        return self.etcd or self.control_plane

    @property
    def roles(self) -> list[str]:
        chosen = {"etcd": self.etcd, "controlplane": self.control_plane, "worker": self.worker}
        return [role for role, has_it in chosen.items() if has_it]


class NodePool(WithRoles):
    plural = "nodepools"
    fixed_fields = ("etcd", "control_plane", "worker")
    spec_fields = ("display_name", "template", "hostname_prefix", "quantity", *fixed_fields)
    shown_with = ("tenant", "cluster__tenant", "template__tenant")

    template = models.ForeignKey(NodeTemplate, on_delete=models.PROTECT, related_name="pools")
    hostname_prefix = models.CharField(
        max_length=253, blank=True, help_text="web gives web1, web2; web007 gives web007, web008. By default, NAME-."
    )
    quantity = models.IntegerField(default=1, validators=[MinValueValidator(0), MaxValueValidator(1000)])
    ready_count = models.PositiveIntegerField(default=0, editable=False)

    class Meta(WithRoles.Meta):
        constraints = [
            *WithRoles.Meta.constraints,
            models.CheckConstraint(condition=models.Q(quantity__gte=0), name="nodepool_quantity"),
        ]

    def fill_defaults(self, change: Change) -> None:
        super().fill_defaults(change)
        if not self.hostname_prefix and names.is_dns_label(self.name):
            self.hostname_prefix = f"{self.name[: LONGEST_PREFIX - 1]}-"

    def admit(self, change: Change) -> None:
        if len(self.hostname_prefix) > LONGEST_PREFIX or not names.is_dns_label(f"{self.hostname_prefix}1"):
            rule = (
                f"Use up to {LONGEST_PREFIX} lower-case letters, digits and hyphens, starting with a letter or digit."
            )
            change.refuse("hostname_prefix", rule)
        added = self.quantity - (change.old.quantity if change.old else 0) if change.is_sound("quantity") else 0
        self.admit_machines(change, added)
        self.admit_count(change, "quantity", added)

    def admit_deletion(self, actor: User | None) -> None:
        if self.is_member and self.quantity and self.cluster.build_started and not self.cluster.deleted_at:
            raise Conflict(MEMBERSHIP_IS_FIXED)

    def compute_phase(self) -> str:
        updated = self.condition("Updated")
        return "Ready" if updated.status else "Updating" if updated.status is None else "Degraded"

    @property
    def can_resize(self) -> bool:
        return not self.deleted_at and not (self.is_member and self.cluster.build_started)


class Node(WithRoles):
    plural = "nodes"
    fixed_fields = ("etcd", "control_plane", "worker", "template", "requested_hostname")
    spec_fields = ("display_name", "description", *fixed_fields)
    shown_with = ("tenant", "cluster__tenant", "pool", "template")
    inverted_conditions = frozenset({"MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"})

    description = models.CharField(max_length=500, blank=True)
    requested_hostname = models.CharField(max_length=253, blank=True)
    pool = models.ForeignKey(NodePool, null=True, on_delete=models.CASCADE, related_name="nodes", editable=False)
    template = models.ForeignKey(NodeTemplate, null=True, blank=True, on_delete=models.PROTECT, related_name="nodes")
    #: Found in the cluster, and not provisioned by Moorage.
    imported = models.BooleanField(default=False, editable=False)

    # The machine.
    template_snapshot = models.JSONField(null=True, editable=False)
    driver_state = SecretField(editable=False)
    ssh_key = SecretField(editable=False)
    ssh_user = models.CharField(max_length=64, default="", editable=False)
    ssh_port = models.PositiveIntegerField(default=22, editable=False)
    host_key = models.TextField(default="", editable=False)
    address = models.CharField(max_length=253, default="", editable=False)
    internal_address = models.CharField(max_length=253, default="", editable=False)
    power = models.CharField(max_length=16, default="", editable=False)
    #: "on" or "off", until the reconciler has done it.
    power_request = models.CharField(max_length=16, default="", editable=False)

    # The engine's notes.
    facts = models.JSONField(null=True, editable=False)
    pod_cidr = models.CharField(max_length=64, default="", editable=False)
    #: The digest of each component, as last installed.
    applied = models.JSONField(default=dict, editable=False)

    # Mirrors of the Kubernetes node.
    has_been_ready = models.BooleanField(default=False, editable=False)
    internal_spec = models.JSONField(default=dict, editable=False)
    internal_status = models.JSONField(default=dict, editable=False)
    node_labels = models.JSONField(default=dict, editable=False)
    node_annotations = models.JSONField(default=dict, editable=False)
    requested = models.JSONField(default=dict, editable=False)
    limits = models.JSONField(default=dict, editable=False)

    def fill_defaults(self, change: Change) -> None:
        super().fill_defaults(change)
        if not change.old:
            self.name = self.name or self.requested_hostname
            self.conditions = merge([], [Condition(type, None, "Pending") for type in LIFE_CYCLE])
        self.requested_hostname = self.requested_hostname or self.name

    def admit(self, change: Change) -> None:
        if change.old:
            return
        if self.requested_hostname != self.name:
            change.refuse("requested_hostname", "A node is named after its host, so this must equal the name.")
        if not self.template_id:
            change.refuse("template", REQUIRED)
        self.admit_machines(change, 1)
        if not self.pool_id:
            self.admit_count(change, "name", 1)

    def admit_deletion(self, actor: User | None) -> None:
        if self.imported:
            raise Conflict(
                "Moorage did not provision this node. Remove it from the cluster, and it goes from here too."
            )
        if self.is_member and self.cluster.build_started and not self.cluster.deleted_at:
            raise Conflict(MEMBERSHIP_IS_FIXED)

    def compute_phase(self) -> str:
        ready = self.condition("Ready")
        if not self.imported and not self.condition("Saved").status:
            return "Provisioning"
        if self.power_request:
            return "Starting" if self.power_request == "on" else "Stopping"
        if self.power == "off":
            return "PoweredOff"
        if ready.status:
            return "Cordoned" if self.internal_spec.get("unschedulable") else "Ready"
        if not (self.has_been_ready or self.imported):
            return "Waiting" if self.condition("Registered").reason == "Pending" else "Joining"
        return "Unknown" if ready.reason == "ClusterUnreachable" else "NotReady"

    @property
    def is_ready(self) -> bool:
        return bool(self.condition("Ready").status) and self.power != "off"

    @property
    def note(self) -> str:
        """The one line that best says why the node is not simply ready."""
        if self.outcome.status is False or (self.deleted_at and self.outcome.message):
            return self.outcome.message.partition("\n")[0]
        if self.power in ("off", "missing"):
            return "The machine has no power." if self.power == "off" else "The machine no longer exists."
        for entry in self.conditions:
            is_healthy = entry["status"] == ("False" if entry["type"] in self.inverted_conditions else "True")
            if (
                not is_healthy
                and entry["message"]
                and entry["type"] in (*LIFE_CYCLE, "Updated", *self.inverted_conditions)
            ):
                return entry["message"].partition("\n")[0]
        return ""

    @property
    def driver(self) -> Driver[Any]:
        assert self.template_snapshot
        return registry.named(self.template_snapshot["driver"])

    @property
    def machine(self) -> Machine[Any]:
        assert self.template_snapshot
        public_key = asyncssh.import_private_key(self.ssh_key).export_public_key().decode().strip()
        config = self.driver.config_schema.model_validate(self.template_snapshot["config"])
        return Machine(self.uid, self.name, config, public_key, json.loads(self.driver_state))

    @property
    def has_power_switch(self) -> bool:
        return bool(self.template_snapshot and self.condition("Saved").status) and not self.deleted_at

    @property
    def node_name(self) -> str:
        return self.name if self.condition("Registered").status else ""

    @property
    def taints(self) -> list[dict[str, str]]:
        return self.internal_spec.get("taints", [])

    @property
    def info(self) -> dict[str, str]:
        return self.internal_status.get("nodeInfo", {})

    @property
    def bars(self) -> list[quantities.Bar]:
        return quantities.bars(self.requested, self.internal_status.get("allocatable", {}), self.limits)


def planned_nodes(cluster: Cluster) -> int:
    pooled = NodePool.objects.filter(cluster=cluster, deleted_at=None).aggregate(all=Sum("quantity"))["all"] or 0
    return pooled + Node.objects.filter(cluster=cluster, pool=None, imported=False, deleted_at=None).count()
