"""A project's namespace in one cluster."""

import re
import uuid

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import models
from django.db.models import Q

from clusters.models import Cluster
from console.core.models import Change, User
from console.core.values import names
from console.core.values.problems import REQUIRED, Conflict
from tenancy.values import amounts
from tenancy.values import container_defaults as defaults

from .base import Lockable, edited, people_field
from .projects import ProjectPart

#: Holds the service accounts behind kubeconfigs, out of the members' reach.
OWN_NAMESPACE = "moorage-system"


class Namespace(ProjectPart, Lockable):
    class PodSecurity(models.TextChoices):
        RESTRICTED = "restricted", "Restricted: no root, no capabilities"
        BASELINE = "baseline", "Baseline: no way into the host"
        PRIVILEGED = "privileged", "Privileged: anything, root on the nodes included"

    plural = "namespaces"
    path_to_cluster = "cluster__"
    finalizer = "namespace"
    spec_fields = ("cluster_name", "namespace", "hard", "container_defaults", "pod_security", "adopt", "locked")
    fixed_fields = ("cluster_name", "namespace")
    derived_fields = ("cluster",)
    shown_with = (*ProjectPart.shown_with, "cluster")
    shown_without = Cluster.slow_columns("cluster")

    cluster = models.ForeignKey(Cluster, on_delete=models.PROTECT, related_name="namespaces", editable=False)
    # Members cannot see the cluster itself, so they name it as their project's limits do.
    cluster_name = models.CharField("cluster", max_length=253)
    namespace = models.CharField(max_length=253, help_text="Its name in the cluster.")
    hard = models.JSONField("quota", default=dict, blank=True)
    container_defaults = models.JSONField(default=dict, blank=True)
    pod_security = models.CharField(max_length=16, choices=PodSecurity, default=PodSecurity.BASELINE)
    adopt = models.BooleanField(
        "adopt it if it exists",
        default=False,
        help_text="Members get all that is in it, and its service accounts' rights. Deleting only releases it.",
    )

    #: Marks the real namespace as this record's. An emigration hands it on to the new record.
    claim = models.UUIDField(default=uuid.uuid4, editable=False)
    #: Set before the first write to the cluster; and the real namespace's key, once that is known.
    is_claimed = models.BooleanField(default=False, editable=False)
    real_uid = models.CharField(max_length=64, default="", editable=False)
    adopted = models.BooleanField(default=False, editable=False)
    #: The labels that adoption wrote over, to put back on release.
    labels_before = models.JSONField(default=dict, editable=False)
    #: The real namespace is no longer this record's to manage or delete.
    detached = models.BooleanField(default=False, editable=False)
    #: A digest of each object as last written, for the watcher to tell drift by.
    fingerprints = models.JSONField(default=dict, editable=False)
    #: What its quota counts and, for CPU, memory and pods that it does not limit, what its pods request.
    used = models.JSONField(default=dict, editable=False)

    bound_members = people_field(editable=False)
    #: The keys of the grants that the bindings hold, with a mark on those that have a service account.
    bound_grants = models.JSONField(default=list, editable=False)
    #: Those who could read its tokens and no longer may, until its service accounts are renewed.
    former_members = people_field(editable=False)
    #: None, or the renewal that is asked for or under way.
    renewal = models.JSONField(null=True, editable=False)
    #: Part of the pull secret, which a rise therefore replaces.
    pull_epoch = models.PositiveIntegerField(default=0, editable=False)

    class Meta(ProjectPart.Meta):
        constraints = [
            *ProjectPart.Meta.constraints,
            models.UniqueConstraint(fields=["cluster", "namespace"], condition=Q(detached=False), name="one_owner"),
        ]

    @staticmethod
    def validate_name(name: str) -> None:
        # Room for a cluster's name and a namespace's.
        if not re.fullmatch(r"[a-z0-9](?:[-a-z0-9]{0,125}[a-z0-9])?", name):
            names.validate_dns_label(name)

    def fill_defaults(self, change: Change) -> None:
        if not change.old:
            if not self.cluster_name and len(self.project.clusters) == 1:
                [self.cluster_name] = self.project.clusters
            self.namespace = self.namespace or self.name
            if not self.name and names.is_dns_label(self.namespace):
                self.name = "-".join(filter(names.is_dns_label, (self.cluster_name, self.namespace)))
        self.pod_security = self.pod_security.lower() or self.PodSecurity.BASELINE
        with change.collecting():
            self.hard = amounts.clean(self.hard, "hard")
        with change.collecting():
            self.container_defaults = defaults.clean(self.container_defaults)

    def admit(self, change: Change) -> None:
        old: Namespace | None = change.old
        project = self.current_project(change)
        if change.actor or not old:
            project.require_open()
        if old and change.actor:
            old.require_settled()
        self.admit_lock(change)
        if not change.is_sound("cluster_name"):
            return
        if change.is_sound("hard") and (not old or old.hard != self.hard):
            for misfit in project.misfits({self.cluster_name: self.hard}, without=self.pk):
                change.refuse(f"hard.{misfit.resource}" if misfit.resource else "cluster_name", misfit.message)
            if old:
                self._admit_shrinking(old, change)
        if change.is_sound("hard", "container_defaults"):
            change.problems += defaults.misfits(self.container_defaults, self.hard)
        if not old and self.cluster_name in project.clusters:
            self.cluster = Cluster.objects.get(tenant=self.tenant, name=self.cluster_name)
            self._admit_real_name(change)
        if self.cluster_id:
            self._admit_privileges(change)

    def admit_deletion(self, actor: User | None) -> None:
        self.require_settled()
        self.project.require_unlocked()
        self.require_unlocked()
        self.require_release_by(actor)

    def require_release_by(self, actor: User | None) -> None:
        """A release lifts the guards from whatever the members have left in it."""
        if self.adopted and actor and not self.cluster.is_open_to(actor, "change"):
            who = self.cluster.who_may("change", actor)
            raise Conflict(f"The namespace '{self}' was adopted, so only {who} can release it.")

    def require_settled(self) -> None:
        from .emigrations import NsEmigration

        NsEmigration.require_none(Q(source=self) | Q(arrival=self))

    def effective_defaults(self) -> defaults.Defaults:
        """Its own container defaults, over those of its projects from the nearest up."""
        inherited = self.project.ancestry.order_by("lineage__len").values_list("container_defaults", flat=True)
        return defaults.effective(self.hard, [*inherited, self.container_defaults])

    @property
    def quota_name(self) -> str:
        # An adopted namespace may well have a quota that bears its own name.
        return "moorage" if self.adopted else self.namespace

    @property
    def installer(self) -> str:
        """The user that helm runs as for its apps. Only the console can act as it."""
        return f"moorage:apps:{self.claim.hex}"

    @property
    def is_renewing(self) -> bool:
        return self.renewal is not None

    @property
    def is_only_a_record(self) -> bool:
        return bool(self.cluster.custody)

    @property
    def delete_verb(self) -> str:
        if self.is_only_a_record:
            return "Forget"
        return "Release" if self.adopted else "Delete"

    @property
    def deletion_warning(self) -> str:
        if self.is_only_a_record:
            return "This console no longer manages its cluster. The namespace stays there, with its people's access."
        if self.adopted:
            return "It was adopted, so it stays in the cluster with all that is in it, and loses its guards."
        return "All that runs or is stored in the namespace will be lost."

    def _admit_real_name(self, change: Change) -> None:
        try:
            names.validate_dns_label(self.namespace)
        except ValidationError as error:
            if change.is_sound("namespace"):
                change.refuse("namespace", error.messages[0] if self.namespace else REQUIRED)
            return
        holders = Namespace.objects.filter(cluster=self.cluster, namespace=self.namespace).exclude(claim=self.claim)
        if self.namespace in ("default", OWN_NAMESPACE) or self.namespace.startswith("kube-"):
            change.refuse("namespace", f"'{self.namespace}' is a system namespace, and cannot belong to a project.")
        elif holder := holders.first():
            is_seen = change.actor is None or holder.is_open_to(change.actor, "view")
            owner = f"the project '{holder.project}'" if is_seen else "another project"
            state = "is still being deleted" if holder.deleted_at else f"belongs to {owner}"
            change.refuse("namespace", f"The namespace '{self.namespace}' on {self.cluster_name} {state}.")

    def _admit_shrinking(self, old: "Namespace", change: Change) -> None:
        used, before = amounts.by_key(old.used), amounts.by_key(old.hard)
        for name, text in self.hard.items():
            key = amounts.key(name)
            if amounts.parse(text) < min(used.get(key, 0), before.get(key, amounts.LARGEST)):
                in_use = amounts.write(name, used[key])
                change.refuse(f"hard.{name}", f"{text} was asked for {name}, but {in_use} is in use in the namespace.")

    def _admit_privileges(self, change: Change) -> None:
        """Either of these can lead to the whole cluster."""
        changed = edited(change.old, self) if change.old else {"adopt", "pod_security"}
        asked = {
            "adopt a namespace": "adopt" in changed and self.adopt,
            "allow privileged pods": "pod_security" in changed and self.pod_security == self.PodSecurity.PRIVILEGED,
        }
        for act, is_asked in asked.items():
            if is_asked and change.actor and not self.cluster.is_open_to(change.actor, "change"):
                raise PermissionDenied(f"Only {self.cluster.who_may('change', change.actor)} can {act}.")
