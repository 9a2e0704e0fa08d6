"""An emigration: the move of a namespace to another project."""

from django.core.exceptions import PermissionDenied
from django.db import models
from django.db.models import Q

from console.core.models import Change, User
from console.core.values.conditions import Condition
from console.core.values.problems import Conflict, no_such

from .base import Phased
from .namespaces import Namespace
from .projects import Project, ProjectPart

STAGES = ("Pending", "OldOneLocked", "OldOneDetached", "NewOneCreated", "OldOneTerminating", "Finished")
ENDED = ("Finished", "Failed")


class NsEmigration(ProjectPart, Phased):
    plural = "nsemigrations"
    spec_fields = fixed_fields = ("source_name", "destination_name")

    source_name = models.CharField("namespace", max_length=253)
    destination_name = models.CharField("destination", max_length=253)

    # The emigration outlives all three. `source` is the old namespace record, and `arrival` is the new one.
    source = models.ForeignKey(Namespace, null=True, on_delete=models.SET_NULL, related_name="+", editable=False)
    arrival = models.ForeignKey(Namespace, null=True, on_delete=models.SET_NULL, related_name="+", editable=False)
    destination = models.ForeignKey(
        Project, null=True, on_delete=models.SET_NULL, related_name="arrivals", editable=False
    )
    cluster_name = models.CharField("cluster", max_length=253, editable=False)
    real_name = models.CharField(max_length=253, editable=False)
    hard = models.JSONField("quota", default=dict, editable=False)

    stage = models.CharField(max_length=32, default=STAGES[0], editable=False)
    #: Why the emigration was rolled back, and at which stage.
    failure = models.TextField(default="", editable=False)
    failed_stage = models.CharField(max_length=32, default="", editable=False)

    class Meta(ProjectPart.Meta):
        verbose_name = "emigration"
        constraints = [
            *ProjectPart.Meta.constraints,
            models.UniqueConstraint(fields=["source"], condition=~Q(stage__in=ENDED), name="one_move_at_a_time"),
        ]

    @classmethod
    def require_none_running(cls, matching: Q) -> None:
        if running := cls.objects.filter(matching, stage__in=STAGES[:-1]).first():
            raise Conflict(f"The namespace '{running.source_name}' is moving between projects. Wait for that to end.")

    def fill_defaults(self, change: Change) -> None:
        if change.old:
            return
        self.source_name = self.source_name or self.name
        rows = self.project.namespaces.for_display()
        # The name in the cluster is also accepted, if it is unambiguous.
        matches = rows.filter(name=self.source_name) or rows.filter(namespace=self.source_name)
        if len(matches) == 1:
            self.source, self.source_name = matches[0], matches[0].name
        if not self.name:
            stem = self.source.name if self.source else "emigration"
            taken = set(self.project.nsemigrations.filter(name__startswith=stem[:120]).values_list("name", flat=True))
            numbered = (f"{stem[:120]}-{number}" for number in range(2, len(taken) + 2))
            self.name = next(name for name in (stem, *numbered) if name not in taken)

    @staticmethod
    def validate_name(name: str) -> None:
        Namespace.validate_name(name)

    def admit(self, change: Change) -> None:
        if change.old:
            return
        self.project.require_editable()
        rows = Project.objects.for_user(change.actor) if change.actor else Project.objects.all()
        self.destination = rows.filter(tenant=self.tenant, name=self.destination_name).first()
        if not self.source and change.is_valid("source_name"):
            change.refuse("source_name", no_such("namespace", self.source_name))
        if not self.destination and change.is_valid("destination_name"):
            change.refuse("destination_name", no_such("project", self.destination_name))
        if self.source and self.destination:
            self._admit_move(self.source, self.destination, change)

    def admit_deletion(self, actor: User | None) -> None:
        self.require_none_running(Q(pk=self.pk))

    def compute_phase(self) -> str:
        return self.stage

    @property
    def cause(self) -> Condition:
        if self.failure:
            return Condition(
                "Ready", False, "RolledBack" if self.stage == "Failed" else "RollingBack", self.status_message
            )
        return super().cause

    @property
    def status_message(self) -> str:
        return f"{self.failed_stage}: {self.failure}" if self.failure else super().status_message

    @property
    def deletion_warning(self) -> str:
        return "Only this record is deleted. The namespace stays where it is."

    def _admit_move(self, source: Namespace, destination: Project, change: Change) -> None:
        if destination == self.project:
            return change.refuse("destination_name", "The namespace is in this project already.")
        if change.actor and not destination.is_accessible_to(change.actor, "fill"):
            raise PermissionDenied(f"Only its members can move a namespace into '{destination}'.")
        source.require_not_moving()
        if source.state != "Available":
            raise Conflict(f"Only an Available namespace can move, and '{source}' is {source.state}.")
        destination.require_editable()
        if destination.namespaces.filter(name=source.name).exists():
            change.refuse("destination_name", f"The project '{destination}' has a namespace named '{source}' already.")
        for violation in destination.violations({source.cluster_name: source.hard}):
            change.refuse("destination_name", violation.message)
        self.cluster_name, self.real_name, self.hard = source.cluster_name, source.namespace, source.hard
