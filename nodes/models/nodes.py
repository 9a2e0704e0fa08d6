from collections.abc import Iterable
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.functions import Upper

from clusters.kube import quantities
from clusters.models import Cluster
from console.core.models import Change, Tenant, User
from console.core.values import names
from console.core.values.conditions import Condition, merge
from console.core.values.problems import Conflict
from nodes.drivers.base import TOO_FEW_HOSTS
from nodes.values.balancers.record import VIRTUAL_ADDRESS, Observation
from nodes.values.etcd.members import MemberState
from nodes.values.observations import NodeAddresses

from . import membership
from .machines import WithMachine
from .pools import NodePool
from .roles import ROLE_FIELDS
from .runtime import NodeRuntime
from .scheduling import NodeScheduling

LIFECYCLE_CONDITIONS = ("Initialized", "Provisioned", "Saved", "Registered", "Ready")
#: The condition that sums up the last examination of its host.
HOST_HEALTHY = "HostHealthy"
HAS_DESCRIPTION = ~models.Q(description="", display_name="")


class Node(NodeScheduling, NodeRuntime, WithMachine):
    plural = "nodes"
    # Nothing can drift on an imported node that Moorage never changed.
    resynced = ~models.Q(imported=True, pool=None, owned_keys={}, removed_keys={})
    fixed_fields = (*ROLE_FIELDS, "template", "requested_hostname")
    spec_fields = (
        "display_name",
        "description",
        *fixed_fields,
        *WithMachine.LOGIN_FIELDS,
        *NodeScheduling.SCHEDULING_FIELDS,
    )
    editable_while_deleting = (*WithMachine.editable_while_deleting, "node_drain_input")
    display_related = ("tenant", "cluster__tenant", "pool", "template")
    list_deferred = (
        *Cluster.slow_columns("cluster"),
        *Tenant.slow_columns("tenant"),
        *Tenant.slow_columns("cluster__tenant"),
    )
    inverted_conditions = frozenset({"MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"})

    description = models.CharField(max_length=500, blank=True)
    requested_hostname = models.CharField(max_length=253, blank=True)
    pool = models.ForeignKey(NodePool, null=True, on_delete=models.CASCADE, related_name="nodes", editable=False)
    #: Found in the cluster, and not provisioned by Moorage.
    imported = models.BooleanField(default=False, editable=False)

    # Written by the engine.
    facts = models.JSONField(null=True, editable=False)
    pod_cidr = models.CharField(max_length=64, default="", editable=False)
    #: The digest of each component, as last installed.
    applied = models.JSONField(default=dict, editable=False)
    #: Its state of membership in etcd or the control plane.
    standing = models.CharField(max_length=16, default="", editable=False)
    #: The flags with which its etcd first started.
    etcd_seed = models.JSONField(null=True, editable=False)
    #: The certificates as last read from the host, when that was, and a digest of what had been applied by then.
    certificates = models.JSONField(default=list, editable=False)
    certificates_read_at = models.DateTimeField(null=True, editable=False)
    certificates_of = models.CharField(max_length=64, default="", editable=False)
    #: When someone asked for new certificates, until the host has them.
    rotation_asked_at = models.DateTimeField(null=True, editable=False)
    rotated_at = models.DateTimeField(null=True, editable=False)
    #: A load balancer's last `Observation`.
    balancing = models.JSONField(default=dict, editable=False)

    # Mirrors of the Kubernetes node.
    has_been_ready = models.BooleanField(default=False, editable=False)
    internal_spec = models.JSONField(default=dict, editable=False)
    internal_status = models.JSONField(default=dict, editable=False)
    node_labels = models.JSONField(default=dict, editable=False)
    node_annotations = models.JSONField(default=dict, editable=False)
    requested = models.JSONField(default=dict, editable=False)
    limits = models.JSONField(default=dict, editable=False)

    class Meta(WithMachine.Meta):
        # Rows are wide, so lists and counts over a large fleet must not have to read them all.
        indexes = [
            models.Index(
                fields=["name", "uid"], include=["tenant", "address", "internal_address"], name="nodes_by_name"
            ),
            models.Index(fields=["tenant"], condition=HAS_DESCRIPTION, name="nodes_described"),
            models.Index(fields=["cluster", "phase", "tenant"], name="nodes_counted"),
            models.Index(fields=["phase", "tenant"], name="nodes_by_phase"),
            models.Index(Upper("phase"), name="nodes_in_phase"),
            models.Index(fields=["phase"], condition=~models.Q(phase="Ready"), name="nodes_not_ready"),
        ]

    @staticmethod
    def validate_name(name: str) -> None:
        # It is also the value of the label kubernetes.io/hostname.
        if len(name) > 63 or not names.is_dns_name(name):
            raise ValidationError(
                "Use up to 63 lower-case letters, digits, hyphens and dots, starting and ending with a letter or digit."
            )

    def fill_defaults(self, change: Change) -> None:
        if not self.imported:  # an imported node has the roles that its cluster shows, which may be none
            super().fill_defaults(change)
        if not change.old:
            self.name = self.name or self.requested_hostname
            self.conditions = merge([], [Condition(type, None, "Pending") for type in LIFECYCLE_CONDITIONS])
        self.requested_hostname = self.requested_hostname or self.name

    def admit(self, change: Change) -> None:
        self.admit_source(change)
        self.admit_scheduling(change)
        if change.old:
            return
        if self.requested_hostname != self.name:
            change.refuse("requested_hostname", "A node is named after its host, so this must equal the name.")
        self.admit_machines(change)
        if not self.pool_id:
            self.admit_count(change, "name", 1)

    def admit_deletion(self, actor: User | None) -> None:
        if self.imported:
            raise Conflict(
                "Moorage did not provision this node. Remove it from the cluster, and it goes from here too."
            )
        if obstacle := membership.why_cannot_remove(self, [self], 0 if self.pool_id else 1):  # a pool replaces it
            raise Conflict(obstacle)

    def compute_phase(self) -> str:
        ready = self.condition("Ready")
        if not self.imported and not self.condition("Saved").status:
            return "Provisioning"
        if self.power_request:
            return "Starting" if self.power_request == "on" else "Stopping"
        if self.power == "off":
            return "PoweredOff"
        if ready.status and self.is_draining:
            return "Draining"
        if ready.status and self.internal_spec.get("unschedulable"):
            return "Drained" if self.condition("Drained").status else "Cordoned"
        if ready.status:
            return "Ready" if self.has_active_roles else "Joining"
        if not (self.has_been_ready or self.imported):
            return "Waiting" if self.condition("Registered").reason == "Pending" else "Joining"
        return "Unknown" if ready.reason == "ClusterUnreachable" else "NotReady"

    @property
    def reachable_address(self) -> str:
        """The address at which the node's node ports and host ports are reached from outside the cluster."""
        reported = ((entry["type"], entry["address"]) for entry in self.internal_status.get("addresses", []))
        return NodeAddresses.of(reported, self.node_annotations).address("" if self.imported else self.address)

    @property
    def is_ready(self) -> bool:
        return self.kubelet_is_ready and self.has_active_roles

    @property
    def kubelet_is_ready(self) -> bool:
        return bool(self.condition("Ready").status) and self.power != "off"

    @property
    def serves(self) -> bool:
        return self.standing == MemberState.SERVING

    @property
    def power_off_warning(self) -> str:
        return membership.outage_warning(self, "it is powered on again")

    @property
    def reboot_warning(self) -> str:
        return membership.outage_warning(self, "it is back")

    @property
    def hidden_tabs(self) -> tuple[str, ...]:
        return ("logs", "terminal") if self.imported else ()

    @property
    def has_active_roles(self) -> bool:
        """Whether all its roles are active. In a built cluster, a node joins first and becomes a member later."""
        if self.load_balancer and not (self.virtual_address or self.deleted_at):
            return False
        if self.imported or not self.is_member or self.deleted_at:
            return True
        return self.serves and not (self.control_plane and "kube-apiserver" not in self.applied)

    @property
    def virtual_address(self) -> str:
        """The virtual address that this load balancer is set up to serve."""
        return self.applied.get(VIRTUAL_ADDRESS, "")

    @property
    def balancer(self) -> Observation:
        if self.virtual_address and self.power != "on":
            return Observation(state="Down", cause="The machine has no power.")
        return Observation.model_validate(self.balancing)

    @property
    def status_message(self) -> str:
        """One line that says why the node is not simply ready."""
        if self.outcome.status is False or (self.deleted_at and self.outcome.message):
            return self.outcome.message.partition("\n")[0]
        if self.power in ("off", "missing"):
            return "The machine has no power." if self.power == "off" else "The machine no longer exists."
        if self.host_fault:
            return self.host_fault
        relevant = (*LIFECYCLE_CONDITIONS, "Updated", "Drained", *self.inverted_conditions)
        for entry in self.conditions:
            is_healthy = entry["status"] == ("False" if entry["type"] in self.inverted_conditions else "True")
            if entry["type"] in relevant and entry["message"] and not is_healthy:
                return entry["message"].partition("\n")[0]
        if self.load_balancer and not self.virtual_address and self.cluster.rollout:
            return "It starts to balance once the cluster's plan has set up the virtual address."
        return self.balancer.cause if self.load_balancer else ""

    @property
    def host_fault(self) -> str:
        """The first finding of its diagnosis, or ""."""
        healthy = self.condition(HOST_HEALTHY)
        return healthy.message if healthy.status is False else ""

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


def host_shortage(nodes: Iterable[Node]) -> str:
    """Say why some of these nodes are waiting for an inventory host, or return "" if none is."""
    conditions = (node.condition("Initialized") for node in nodes if not node.deleted_at)
    return next((condition.message for condition in conditions if condition.reason == TOO_FEW_HOSTS), "")


class ConditionSpan(models.Model):
    """A past period during which a node's condition stayed the same. The current one is on the node."""

    RETENTION = timedelta(days=7)
    MAX_PER_NODE = 200

    node = models.ForeignKey(Node, on_delete=models.CASCADE, related_name="condition_spans")
    type = models.TextField()
    status = models.BooleanField(null=True)
    reason = models.TextField()
    message = models.TextField()
    since = models.DateTimeField()
    until = models.DateTimeField(db_index=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.type}: {self.status}"
