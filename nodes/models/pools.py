from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from console.core import names
from console.core.models import Change, User
from console.core.problems import Conflict

from ..pool_policy import LONGEST_PREFIX
from .roles import MEMBERSHIP_IS_FIXED, WithRoles
from .scheduling import PoolScheduling
from .templates import NodeTemplate


class NodePool(PoolScheduling, WithRoles):
    plural = "nodepools"
    fixed_fields = ("etcd", "control_plane", "worker")
    spec_fields = (
        "display_name",
        "template",
        "hostname_prefix",
        "quantity",
        *fixed_fields,
        *PoolScheduling.SCHEDULING_FIELDS,
    )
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
        self.admit_scheduling(change)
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
