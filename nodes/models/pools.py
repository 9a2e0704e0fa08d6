from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from clusters.values.kubelet import KubeletSettings
from console.core.models import Change, User
from console.core.values import names, nested
from console.core.values.problems import Conflict
from nodes.values.pool_policy import MAX_PREFIX_LENGTH

from . import membership
from .roles import ROLE_FIELDS, WithRoles
from .scheduling import PoolScheduling
from .templates import NodeTemplate

MAX_NODES = 1000
WEEK = 7 * 24 * 3600
POLICY_FIELDS = (
    "max_surge",
    "delete_not_ready_after",
    "max_unhealthy_percent",
    "min_quantity",
    "max_quantity",
    "scale_down_after",
)


def _between(minimum: int, maximum: int) -> list[Any]:
    return [MinValueValidator(minimum), MaxValueValidator(maximum)]


class NodePool(PoolScheduling, WithRoles):
    plural = "nodepools"
    fixed_fields = ROLE_FIELDS
    spec_fields = (
        "display_name",
        "template",
        "hostname_prefix",
        "quantity",
        "kubelet_config",
        *fixed_fields,
        *POLICY_FIELDS,
        *PoolScheduling.SCHEDULING_FIELDS,
    )
    editable_while_deleting = ("node_drain_input",)
    display_related = ("tenant", "cluster__tenant", "template__tenant", "template__driver", "template__credential")

    template = models.ForeignKey(NodeTemplate, on_delete=models.PROTECT, related_name="pools")
    hostname_prefix = models.CharField(
        max_length=253, blank=True, help_text="web gives web1, web2; web007 gives web007, web008. By default, NAME-."
    )
    quantity = models.IntegerField(default=1, validators=_between(0, MAX_NODES))
    kubelet_config = models.JSONField("kubelet settings", null=True, blank=True)
    max_surge = models.IntegerField(
        "surge",
        default=1,
        validators=_between(1, 100),
        help_text="How many extra machines it may have while it replaces nodes.",
    )
    delete_not_ready_after = models.IntegerField(
        "repair after (seconds)",
        default=0,
        validators=_between(0, WEEK),
        help_text="Replace a node that is not ready for this long. 0 never does.",
    )
    max_unhealthy_percent = models.IntegerField(
        "stop repairing above (%)",
        default=40,
        validators=_between(0, 100),
        help_text="Of the pool's nodes, or of the cluster's. One node is always allowed.",
    )
    min_quantity = models.IntegerField(
        "minimum", null=True, blank=True, validators=_between(0, MAX_NODES), help_text="By default, 0."
    )
    max_quantity = models.IntegerField(
        "maximum",
        null=True,
        blank=True,
        validators=_between(1, MAX_NODES),
        help_text="Giving one turns autoscaling on.",
    )
    scale_down_after = models.IntegerField(
        "remove empty nodes after (seconds)", default=600, validators=_between(1, WEEK)
    )

    ready_count = models.PositiveIntegerField(default=0, editable=False)
    #: For each node made from an earlier template, what differs.
    outdated_nodes = models.JSONField(default=dict, editable=False)
    #: The template's digest when someone approved replacing those nodes.
    approved_digest = models.CharField(max_length=64, default="", editable=False)
    #: Whether the approval also holds outside the cluster's maintenance window.
    rolls_now = models.BooleanField(default=False, editable=False)
    #: What would block the drains of those nodes.
    blockers = models.JSONField(default=list, editable=False)
    #: The keys of the blockers that the approval covers. None if it covers any.
    approved_blockers = models.JSONField(null=True, editable=False)
    #: Since when the roll has had a blocker that the approval does not cover.
    doubted_since = models.DateTimeField(null=True, editable=False)
    #: How many times in a row its machines failed to start and were replaced, and when they last were.
    failed_rounds = models.PositiveIntegerField(default=0, editable=False)
    retried_at = models.DateTimeField(null=True, editable=False)
    #: Both map a node's uid to a time.
    unready_since = models.JSONField(default=dict, editable=False)
    empty_since = models.JSONField(default=dict, editable=False)
    #: The labels and the free resources ("room") of a new node, as the autoscaler last observed them.
    node_shape = models.JSONField(default=dict, editable=False)

    class Meta(WithRoles.Meta):
        constraints = [
            *WithRoles.Meta.constraints,
            models.CheckConstraint(condition=models.Q(quantity__gte=0), name="nodepool_quantity"),
        ]

    def fill_defaults(self, change: Change) -> None:
        super().fill_defaults(change)
        if not self.hostname_prefix and names.is_dns_label(self.name):
            self.hostname_prefix = f"{self.name[: MAX_PREFIX_LENGTH - 1]}-"

    def admit(self, change: Change) -> None:
        if len(self.hostname_prefix) > MAX_PREFIX_LENGTH or not names.is_dns_label(f"{self.hostname_prefix}1"):
            allowed = f"up to {MAX_PREFIX_LENGTH} lower-case letters, digits and hyphens"
            change.refuse("hostname_prefix", f"Use {allowed}, starting with a letter or digit.")
        if change.is_valid("quantity", *POLICY_FIELDS):
            self._admit_policy(change)
        added = 0
        if change.is_valid("quantity"):
            added = self.quantity - (change.old.quantity if change.old else 0)
        with change.collecting():
            self.kubelet_config = (
                nested.parse(KubeletSettings, self.kubelet_config or {}, "kubelet_config").given() or None
            )
        self.admit_scheduling(change)
        self.admit_machines(change)
        if added < 0 and (obstacle := self._obstacle_to_shrinking(self.quantity, -added)):
            change.refuse("quantity", obstacle)
        self.admit_count(change, "quantity", added)
        if change.old and self.changed_from(change.old) & set(self.spec_fields):
            self.cluster.require_free_of_template(change.actor)

    def admit_deletion(self, actor: User | None) -> None:
        self.cluster.require_free_of_template(actor)
        if obstacle := self._obstacle_to_shrinking(0, self.quantity):
            raise Conflict(obstacle)

    def fields_reset_by_retry(self) -> dict[str, Any]:
        return {"failed_rounds": 0, "retried_at": None}

    def read_nodes(self) -> list[Any]:
        """Read the nodes without their keys and with one shared cluster, since each copy would have to be decrypted."""
        unused = ("ssh_key", "host_secrets", "driver_state", "facts", "certificates", "node_annotations")
        nodes = list(self.nodes.defer(*unused).prefetch_related("template").order_by("pk"))
        for node in nodes:
            node.cluster = self.cluster
        return nodes

    def compute_phase(self) -> str:
        updated = self.condition("Updated")
        return {True: "Ready", None: "Updating", False: "Degraded"}[updated.status]

    @property
    def can_resize(self) -> bool:
        is_being_built = self.cluster.build_started and not self.cluster.condition("Provisioned").status
        return not (self.deleted_at or self.cluster.custody or (self.is_member and is_being_built))

    @property
    def is_autoscaled(self) -> bool:
        return self.max_quantity is not None

    @property
    def is_rolling(self) -> bool:
        return bool(self.approved_digest) and self.can_resize and self.approved_digest == self.template.digest

    @property
    def why_roll_waits(self) -> str:
        is_bound = self.is_rolling and not self.rolls_now and self.cluster.build_started
        window = self.cluster.rke.maintenance_window if is_bound else None
        return window.why_closed(timezone.now()) if window else ""

    def _obstacle_to_shrinking(self, quantity: int, removed: int) -> str:
        if not self.is_member:
            return ""
        nodes = sorted(self.nodes.filter(deleted_at=None), key=lambda node: (not node.is_ready, node.created_at))
        return membership.why_cannot_remove(self, nodes[quantity:], removed)

    def _admit_policy(self, change: Change) -> None:
        for field in ("delete_not_ready_after", "max_quantity"):
            if self.is_core and getattr(self, field):
                change.refuse(field, "Only a pool of workers alone can do this: a person decides about the others.")
        if self.max_quantity is None:
            if self.min_quantity:
                change.refuse("max_quantity", "Autoscaling needs a maximum too.")
            return
        minimum = self.min_quantity or 0
        if minimum > self.max_quantity:
            change.refuse("min_quantity", f"This is above the maximum of {self.max_quantity}.")
        elif not change.old or change.old.quantity == self.quantity <= self.max_quantity:
            self.quantity = min(max(self.quantity, minimum), self.max_quantity)  # a new minimum raises the quantity
        elif change.old.quantity == self.quantity:
            change.refuse(
                "max_quantity", f"The pool has {self.quantity} nodes. To remove some, lower the quantity too."
            )
        elif not minimum <= self.quantity <= self.max_quantity:
            change.refuse("quantity", f"The pool scales between {minimum} and {self.max_quantity} nodes.")
