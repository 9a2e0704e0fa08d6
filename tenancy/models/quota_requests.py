"""A team's request for higher limits, which whoever can change those limits approves or declines."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from console.core.models import Change, User
from console.core.values.problems import REQUIRED, Conflict, no_such
from tenancy.values import amounts

from .projects import Project, ProjectPart

PENDING, APPROVED, DECLINED = "Pending", "Approved", "Declined"
MAX_PENDING = 10
MAX_TEXT_LENGTH = 1000


class QuotaRequest(ProjectPart):
    plural = "quotarequests"
    spec_fields = fixed_fields = ("cluster_name", "hard", "reason")

    cluster_name = models.CharField("cluster", max_length=253, blank=True)
    #: The limits that the project should have afterwards, and not what is to be added.
    hard = models.JSONField("new limits", default=dict, blank=True)
    reason = models.TextField(max_length=MAX_TEXT_LENGTH, help_text="What the team needs it for.")

    requested_by = models.CharField(max_length=253, default="", editable=False)
    #: The project's limits for these resources when it asked.
    earlier_hard = models.JSONField(default=dict, editable=False)
    decision = models.CharField(max_length=16, default="", editable=False)
    decided_by = models.CharField(max_length=253, default="", editable=False)
    decided_at = models.DateTimeField("decided", null=True, editable=False)
    comment = models.TextField(default="", editable=False)

    class Meta(ProjectPart.Meta):
        ordering = ["-created_at"]
        indexes = [models.Index(fields=["tenant"], condition=Q(decision=""), name="quotarequests_pending")]

    def fill_defaults(self, change: Change) -> None:
        with change.collecting():
            self.hard = amounts.clean(self.hard or {}, "hard")
        self.reason = self.reason.strip()
        if not self.cluster_name and len(self.project.clusters) == 1:
            [self.cluster_name] = self.project.clusters
        number = 0
        while not self.name:
            number += 1
            name = f"request-{timezone.now():%Y%m%d}-{number}"
            self.name = "" if QuotaRequest.objects.filter(project=self.project_id, name=name).exists() else name

    def admit(self, change: Change) -> None:
        if change.old:
            return
        self.requested_by = change.actor.name if change.actor else ""
        if len(self.reason) > MAX_TEXT_LENGTH:
            change.refuse("reason", f"Use at most {MAX_TEXT_LENGTH:,} characters.")
        if self.cluster_name not in self.project.clusters:
            missing = no_such("cluster of this project", self.cluster_name) if self.cluster_name else REQUIRED
            change.refuse("cluster_name", missing)
        elif change.is_valid("hard"):
            self._admit_amounts(change)
        pending = list(self.project.quotarequests.filter(decision=""))
        if twin := next(
            (one for one in pending if (one.cluster_name, one.hard) == (self.cluster_name, self.hard)), None
        ):
            raise Conflict(f"The request {twin} asks for the same, and has no answer yet.")
        if len(pending) >= MAX_PENDING:
            raise Conflict(f"The project has {MAX_PENDING} requests with no answer. Withdraw one first.")

    def _admit_amounts(self, change: Change) -> None:
        if not self.hard:
            change.refuse("hard", "Give the new limit of at least one resource.")
        current = amounts.by_key(self.project.limits[self.cluster_name])
        self.earlier_hard = {}
        for name, text in self.hard.items():
            limit = current.get(amounts.key(name))
            if limit is None:
                change.refuse(f"hard.{name}", f"The project has no limit for {name} on {self.cluster_name}.")
                continue
            self.earlier_hard[name] = amounts.format_exact(name, limit)
            if amounts.parse(text) <= limit:
                more = (
                    f"The limit for {name} is {self.earlier_hard[name]} already. Give the new total, which is higher."
                )
                change.refuse(f"hard.{name}", more)

    def raised_limits(self, project: Project) -> amounts.Hard:
        """Return the project's limits on the cluster with this request granted. One that has risen further stays."""
        wanted = {amounts.key(name): text for name, text in self.hard.items()}
        return {
            name: max(text, wanted.get(amounts.key(name), text), key=amounts.parse)
            for name, text in project.limits[self.cluster_name].items()
        }

    def can_be_decided_by(self, user: User) -> bool:
        return self.project.is_changed_from_above_by(user)

    def compute_phase(self) -> str:
        return self.decision or PENDING

    @property
    def summary(self) -> str:
        raised = (f"{name} from {self.earlier_hard.get(name)} to {text}" for name, text in self.hard.items())
        return f"{', '.join(raised)} on {self.cluster_name}"

    @property
    def delete_verb(self) -> str:
        return "Delete" if self.decision else "Withdraw"

    @property
    def deletion_warning(self) -> str:
        return "The project's limits stay as they are."
