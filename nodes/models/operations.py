"""A piece of maintenance that changes no setting: a patch run, a reboot, or a rotation of a cluster's keys."""

from datetime import timedelta

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone
from django.utils.text import get_text_list

from clusters.models import Cluster, ClusterPart
from console.core.models import Change, ResourceQuerySet, User
from console.core.values.problems import REQUIRED, Conflict, no_such
from nodes.values.operations import ACTIONS, KEY_TITLES, KEYS, PATCH, REBOOT, ROTATE_KEYS, Plan, Progress

NAME_PREFIXES = {PATCH: "patch", REBOOT: "reboot", ROTATE_KEYS: "rotation"}
#: The stage of a step in which it can still be given up.
DRAINING = "Draining"


class Operation(ClusterPart):
    plural = "operations"
    spec_fields = fixed_fields = ("action", "node_names", "keys")

    action = models.CharField(max_length=32, blank=True)
    node_names = ArrayField(models.CharField(max_length=253), verbose_name="nodes", default=list, blank=True)
    keys = ArrayField(models.CharField(max_length=32), default=list, blank=True)

    #: Made by the cluster's maintenance window, which is also its approval.
    scheduled = models.BooleanField(default=False, editable=False)
    stored_plan = models.JSONField(default=dict, editable=False)
    approved_at = models.DateTimeField("approved", null=True, editable=False)
    #: Whether it may run outside the maintenance window.
    starts_now = models.BooleanField(default=False, editable=False)
    #: "Paused" by a person, or "Stopped" by a failure.
    hold = models.CharField(max_length=16, default="", editable=False)
    failure = models.TextField(default="", editable=False)
    #: Set during a step. The cluster then starts nothing else that disrupts it.
    has_turn = models.BooleanField(default=False, editable=False)
    #: The node of that step.
    at_work = models.CharField(max_length=253, default="", editable=False)
    stored_progress = models.JSONField(default=dict, editable=False)
    finished_at = models.DateTimeField("finished", null=True, editable=False)

    class Meta(ClusterPart.Meta):
        ordering = ["-created_at"]

    @classmethod
    def unfinished(cls, cluster: Cluster) -> "ResourceQuerySet[Operation]":
        return Operation.objects.filter(cluster=cluster, finished_at=None, deleted_at=None)

    @classmethod
    def holding_turn(cls, cluster: Cluster) -> "Operation | None":
        return cls.objects.filter(cluster=cluster, has_turn=True).first()

    @classmethod
    def nodes_at_work(cls, cluster: Cluster) -> list[str]:
        return list(cls.objects.filter(cluster=cluster, has_turn=True).values_list("at_work", flat=True))

    def fill_defaults(self, change: Change) -> None:
        self.action = _spelt_as(ACTIONS, self.action)
        self.node_names = sorted({name.strip().lower() for name in self.node_names})
        keys = {_spelt_as(KEYS, key) for key in self.keys} or set(KEYS if self.action == ROTATE_KEYS else ())
        self.keys = [*(key for key in KEYS if key in keys), *sorted(keys - set(KEYS))]
        moment = timezone.now()
        while not self.name:
            name = f"{NAME_PREFIXES.get(self.action, 'operation')}-{moment:%Y%m%d-%H%M%S}"
            self.name = "" if Operation.objects.filter(cluster=self.cluster_id, name=name).exists() else name
            moment += timedelta(seconds=1)

    def admit(self, change: Change) -> None:
        if change.old:
            return
        if not self.cluster.uses_engine:
            change.refuse("cluster", "This is only for clusters that Moorage builds.")
        elif self.action not in ACTIONS:
            change.refuse("action", f"Choose one of {', '.join(ACTIONS)}." if self.action else REQUIRED)
        elif self.action == ROTATE_KEYS:
            self._admit_keys(change)
        else:
            self._admit_nodes(change)
        if not change.problems:
            self._refuse_twin()

    def _admit_keys(self, change: Change) -> None:
        if self.node_names:
            change.refuse("node_names", "Keys are rotated on all nodes. Leave this out.")
        for key in set(self.keys) - set(KEYS):
            change.refuse("keys", f"There is no key '{key}'. Choose from {', '.join(KEYS)}.")

    def _admit_nodes(self, change: Change) -> None:
        if self.keys:
            change.refuse("keys", f"This is only for the action {ROTATE_KEYS}.")
        rows = self.cluster.nodes.filter(name__in=self.node_names, imported=False, deleted_at=None)
        for name in sorted(set(self.node_names) - set(rows.values_list("name", flat=True)))[:10]:
            change.refuse("node_names", no_such("node that Moorage provisioned", name))

    def _refuse_twin(self) -> None:
        for other in self.unfinished(self.cluster).filter(action=self.action).exclude(pk=self.pk):
            if not (self.node_names and other.node_names) or set(self.node_names) & set(other.node_names):
                raise Conflict(f"The operation {other} has not finished. Let it end, or delete it.")

    def admit_deletion(self, actor: User | None) -> None:
        if self.action == ROTATE_KEYS and self.has_started and not self.finished_at:
            raise Conflict("The cluster has both its old keys and its new ones. Let the rotation finish.")
        if self.has_turn and self.progress.stage not in ("", DRAINING):
            raise Conflict(f"It is at work on {self.at_work}. Pause it, and let that step end.")

    def compute_phase(self) -> str:
        if self.finished_at:
            return "Done"
        if self.has_turn:
            return "Running"
        if self.hold:
            return self.hold
        return "AwaitingApproval" if self.stored_plan and not self.approved_at else "Waiting"

    @property
    def plan(self) -> Plan:
        return Plan.model_validate(self.stored_plan)

    @property
    def progress(self) -> Progress:
        return Progress.model_validate(self.stored_progress)

    @property
    def has_started(self) -> bool:
        return self.has_turn or bool(self.progress.stage or self.plan.finished_count)

    @property
    def description(self) -> str:
        if self.action == ROTATE_KEYS:
            return f"Rotate {get_text_list([KEY_TITLES.get(key, key) for key in self.keys], 'and')}"
        more = f", and {len(self.node_names) - 5} more" if len(self.node_names) > 5 else ""
        return f"{self.action} {', '.join(self.node_names[:5]) or 'every host'}{more}"

    @property
    def status_message(self) -> str:
        return self.failure.partition("\n")[0] if self.hold and self.failure else super().status_message

    @property
    def delete_verb(self) -> str:
        return "Delete" if self.finished_at else "Cancel"

    @property
    def deletion_warning(self) -> str:
        return "Its record is removed." if self.finished_at else "What it has done stays. The other steps never run."


def _spelt_as(choices: tuple[str, ...], text: str) -> str:
    return next((choice for choice in choices if choice.lower() == text.strip().lower()), text)
