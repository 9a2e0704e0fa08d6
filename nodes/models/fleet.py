"""A fleet update: one change that goes to many clusters, in waves."""

import re

from django.contrib.postgres.fields import ArrayField
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q

from clusters.models import Cluster, ClusterTemplate
from console.core.models import Change, Reconciled, ResourceQuerySet, TenantResource, User
from console.core.resource import selectors
from console.core.values import names
from console.core.values.problems import Conflict, no_such
from nodes.values.fleet import Plan

MAX_CLUSTERS = 500
MAX_WAVE_SIZE = 50
WEEK = 7 * 24 * 3600
DEFAULT_WAVE_SIZES = (1, 5)


class FleetUpdate(TenantResource, Reconciled):
    plural = "fleetupdates"
    spec_fields = (
        *("cluster_selector", "template_name", "template_revision", "kubernetes_version", "patch"),
        *("wave_sizes", "stage_label", "soak_seconds", "timeout_seconds"),
    )
    derived_fields = ("acting_user",)

    cluster_selector = models.CharField(
        max_length=1000, blank=True, help_text="Labels of clusters, such as env=prod. A template needs none."
    )
    template_name = models.CharField("cluster template", max_length=253, blank=True)
    template_revision = models.IntegerField("revision", null=True, blank=True, help_text="By default, the latest.")
    kubernetes_version = models.CharField("Kubernetes version", max_length=32, blank=True)
    patch = models.BooleanField("patch the hosts", default=False)
    wave_sizes = ArrayField(models.IntegerField(), default=list, blank=True)
    stage_label = models.CharField(
        max_length=317, blank=True, help_text="Clusters go in the order of this label's values, and no wave mixes two."
    )
    soak_seconds = models.IntegerField(
        "soak time (seconds)",
        default=600,
        validators=[MinValueValidator(0), MaxValueValidator(WEEK)],
        help_text="How long each wave must stay Ready before the next starts.",
    )
    timeout_seconds = models.IntegerField(
        "timeout (seconds)",
        default=2 * 3600,
        validators=[MinValueValidator(60), MaxValueValidator(WEEK)],
        help_text="For each cluster. Waiting for its maintenance window does not count.",
    )

    #: Whoever last edited, approved or resumed it. It plans and changes clusters with their rights.
    acting_user = models.ForeignKey(User, null=True, on_delete=models.SET_NULL, related_name="+", editable=False)
    #: Only its reconciler writes this.
    stored_plan = models.JSONField(default=dict, editable=False)
    approved_digest = models.CharField(max_length=64, default="", editable=False)
    #: "Paused" by a person, or "Stopped" by a failure.
    hold = models.CharField(max_length=16, default="", editable=False)
    #: Whether the last resume gave up on the clusters that had failed.
    skips_failed = models.BooleanField(default=False, editable=False)
    finished_at = models.DateTimeField("finished", null=True, editable=False)

    class Meta(TenantResource.Meta):
        ordering = ["-created_at"]
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="fleetupdate_name")]

    def fill_defaults(self, change: Change) -> None:
        self.wave_sizes = self.wave_sizes or list(DEFAULT_WAVE_SIZES)
        self.template_name = self.template_name.lower()
        self.kubernetes_version = self.kubernetes_version.lower().removeprefix("v")
        if change.old and self.template_revision is None and change.old.template_name == self.template_name:
            self.template_revision = change.old.template_revision

    def admit(self, change: Change) -> None:
        if change.old and not self.changed_from(change.old) & set(self.spec_fields):
            return
        if change.old and change.old.approved_digest:
            raise Conflict("It has been approved, so it can no longer change. Delete it, and make another.")
        self.acting_user = change.actor
        if sum(map(bool, (self.template_name, self.kubernetes_version, self.patch))) != 1:
            change.refuse("template_name", "Give exactly one of a template, a Kubernetes version and patch.")
        self._admit_template(change)
        if self.kubernetes_version and not re.match(r"[0-9]+\.[0-9]", self.kubernetes_version):
            change.refuse("kubernetes_version", "Enter a version, such as 1.36 or 1.36.2.")
        if len(self.wave_sizes) > MAX_CLUSTERS or not all(1 <= size <= MAX_WAVE_SIZE for size in self.wave_sizes):
            change.refuse("wave_sizes", f"A wave has from 1 to {MAX_WAVE_SIZE} clusters.")
        if self.stage_label and not names.is_key(self.stage_label):
            change.refuse("stage_label", "Enter the key of a label, such as stage.")
        if not (self.cluster_selector or self.template_name):
            change.refuse("cluster_selector", "Choose the clusters by their labels, such as env=prod.")
        elif change.is_valid("cluster_selector", "template_name"):
            self._admit_selector(change)

    def _admit_template(self, change: Change) -> None:
        if not self.template_name:
            if self.template_revision is not None:
                change.refuse("template_revision", "This goes with a template.")
        elif template := ClusterTemplate.objects.filter(tenant=self.tenant_id, name=self.template_name).first():
            if self.template_revision is None:
                self.template_revision = template.latest_revision
            elif not 1 <= self.template_revision <= template.latest_revision:
                change.refuse("template_revision", f"The template's revisions go from 1 to {template.latest_revision}.")
        else:
            change.refuse("template_name", no_such(ClusterTemplate.noun(), self.template_name))

    def _admit_selector(self, change: Change) -> None:
        try:
            count = self.selected.count()
        except ValueError as error:
            return change.refuse("cluster_selector", str(error))
        if count > MAX_CLUSTERS:
            change.refuse("cluster_selector", f"This selects {count} clusters, and an update takes {MAX_CLUSTERS}.")

    def compute_phase(self) -> str:
        if self.finished_at:
            return "Done"
        if self.hold:
            return self.hold
        if not self.has_plan:
            return "Planning"
        if self.approved_digest != self.plan.digest:
            return "AwaitingApproval"
        return "Soaking" if self.plan.soaks_until else "Running"

    @property
    def selected(self) -> ResourceQuerySet[Cluster]:
        matching = (
            selectors.parse(self.cluster_selector) if self.cluster_selector else Q(template__name=self.template_name)
        )
        return Cluster.objects.filter(matching, tenant=self.tenant_id, deleted_at=None)

    @property
    def plan(self) -> Plan:
        return Plan.model_validate(self.stored_plan)

    @property
    def has_plan(self) -> bool:
        return self.stored_plan.get("generation") == self.generation

    @property
    def description(self) -> str:
        if self.template_name:
            return f"Revision {self.template_revision} of the template {self.template_name}"
        return "Patch the hosts" if self.patch else f"Upgrade to Kubernetes {self.kubernetes_version}"

    @property
    def status_message(self) -> str:
        plan = self.plan
        if at_fault := plan.in_state("Failed") or plan.in_state("Refused"):
            return f"{at_fault[0].name}: {at_fault[0].note}"
        return super().status_message

    @property
    def delete_verb(self) -> str:
        return "Cancel" if self.approved_digest and not self.finished_at else "Delete"

    @property
    def deletion_warning(self) -> str:
        if self.delete_verb == "Delete":
            return "Its record is removed."
        return (
            "No other cluster is started. One that is being changed keeps the change, and its plan is on its own page."
        )
