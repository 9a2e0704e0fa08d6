"""A project's namespace in one cluster."""

import re
import uuid

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import models
from django.db.models import Q

from clusters.models import Cluster
from console.core.models import Change, User
from console.core.models.roles import people_field
from console.core.values import names
from console.core.values.problems import REQUIRED, Conflict
from tenancy.values import amounts
from tenancy.values import container_defaults as defaults

from .base import Lockable
from .projects import ProjectPart

#: Holds the service accounts that back kubeconfigs, where members cannot reach them.
SYSTEM_NAMESPACE = "moorage-system"


def is_system_namespace(name: str) -> bool:
    return name in ("default", SYSTEM_NAMESPACE) or name.startswith("kube-")


class Namespace(ProjectPart, Lockable):
    class PodSecurity(models.TextChoices):
        RESTRICTED = "restricted", "Restricted: no root, no capabilities"
        BASELINE = "baseline", "Baseline: no access to the host"
        PRIVILEGED = "privileged", "Privileged: anything, root on the nodes included"

    plural = "namespaces"
    path_to_cluster = "cluster__"
    finalizer = "namespace"
    spec_fields = ("cluster_name", "namespace", "hard", "container_defaults", "pod_security", "adopt", "locked")
    fixed_fields = ("cluster_name", "namespace")
    derived_fields = ("cluster",)
    display_related = (*ProjectPart.display_related, "cluster")
    display_deferred = Cluster.slow_columns("cluster")

    cluster = models.ForeignKey(Cluster, on_delete=models.PROTECT, related_name="namespaces", editable=False)
    # Members cannot see the cluster object, so they refer to it by name, as their project's limits do.
    cluster_name = models.CharField("cluster", max_length=253)
    namespace = models.CharField(max_length=253, help_text="Its name in the cluster.")
    hard = models.JSONField("quota", default=dict, blank=True)
    container_defaults = models.JSONField(default=dict, blank=True)
    pod_security = models.CharField(max_length=16, choices=PodSecurity, default=PodSecurity.BASELINE)
    adopt = models.BooleanField(
        "adopt it if it exists",
        default=False,
        help_text="Members get access to everything in it, and its service accounts' rights. "
        "Deleting only releases it.",
    )

    #: The value of the label that marks the real namespace as this record's. An emigration copies it.
    claim = models.UUIDField(default=uuid.uuid4, editable=False)
    #: Set before the first write to the cluster.
    is_claimed = models.BooleanField(default=False, editable=False)
    #: The real namespace's UID. Empty until the namespace has been fully set up.
    real_uid = models.CharField(max_length=64, default="", editable=False)
    adopted = models.BooleanField(default=False, editable=False)
    #: The labels that adoption overwrote, which a release restores.
    labels_before = models.JSONField(default=dict, editable=False)
    #: Set by an emigration: this record no longer manages the real namespace, and must not delete it.
    detached = models.BooleanField(default=False, editable=False)
    #: A digest of each object as last written, by which the watcher detects drift.
    fingerprints = models.JSONField(default=dict, editable=False)
    #: The ResourceQuota's usage. For CPU, memory and pods that have no limit, the sum of the pods' requests.
    used = models.JSONField(default=dict, editable=False)

    bound_members = people_field(editable=False)
    #: The `NamespaceGrant.binding_id` of each holder that is in the role bindings.
    bound_grants = models.JSONField(default=list, editable=False)
    #: Former members, who may have copied service account tokens. A renewal clears the list.
    former_members = people_field(editable=False)
    #: The pending renewal of service accounts: {} once requested, then {"objects": [...]} while it runs.
    renewal = models.JSONField(null=True, editable=False)
    #: An input to the pull secret's password, so incrementing it rotates the secret.
    pull_epoch = models.PositiveIntegerField(default=0, editable=False)

    class Meta(ProjectPart.Meta):
        constraints = [
            *ProjectPart.Meta.constraints,
            models.UniqueConstraint(fields=["cluster", "namespace"], condition=Q(detached=False), name="one_owner"),
        ]

    @staticmethod
    def validate_name(name: str) -> None:
        # Twice the usual length, because the default name is CLUSTER-NAMESPACE.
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
            project.require_editable()
        if old and change.actor:
            old.require_not_moving()
        self.admit_lock(change)
        if not change.is_valid("cluster_name"):
            return
        if change.is_valid("hard") and (not old or old.hard != self.hard):
            for violation in project.violations({self.cluster_name: self.hard}, without=self.pk if old else None):
                change.refuse(f"hard.{violation.resource}" if violation.resource else "cluster_name", violation.message)
            if old:
                self._admit_shrinking(old, change)
        if change.is_valid("hard", "container_defaults"):
            change.problems += defaults.violations(self.container_defaults, self.hard)
        if not old and self.cluster_name in project.clusters:
            self.cluster = Cluster.objects.get(tenant=self.tenant, name=self.cluster_name)
            self._admit_real_name(change)
        if self.cluster_id:
            self._admit_privileges(change)

    def admit_deletion(self, actor: User | None) -> None:
        self.require_not_moving()
        self.project.require_unlocked()
        self.require_unlocked()
        self.require_release_by(actor)

    def require_release_by(self, actor: User | None) -> None:
        """Restricts releasing an adopted namespace, which lifts Pod Security from whatever members left in it."""
        if self.adopted and actor and not self.cluster.is_accessible_to(actor, "change"):
            who = self.cluster.required_role("change", actor)
            raise Conflict(f"The namespace '{self}' was adopted, so only {who} can release it.")

    def require_not_moving(self) -> None:
        from .emigrations import NsEmigration

        NsEmigration.require_none_running(Q(source=self) | Q(arrival=self))

    def effective_defaults(self) -> defaults.Defaults:
        """Merges the container defaults of its projects, from the top down, and then its own."""
        inherited = self.project.ancestry.order_by("lineage__len").values_list("container_defaults", flat=True)
        return defaults.effective(self.hard, [*inherited, self.container_defaults])

    @property
    def quota_name(self) -> str:
        # An adopted namespace may already have a ResourceQuota that is named after it.
        return "moorage" if self.adopted else self.namespace

    @property
    def installer(self) -> str:
        """The Kubernetes user that helm impersonates to install apps here. Only the console can act as it."""
        return f"moorage:apps:{self.claim.hex}"

    @property
    def is_renewing(self) -> bool:
        return self.renewal is not None

    @property
    def is_unmanaged(self) -> bool:
        return bool(self.cluster.custody)

    @property
    def delete_verb(self) -> str:
        if self.is_unmanaged:
            return "Forget"
        return "Release" if self.adopted else "Delete"

    @property
    def deletion_warning(self) -> str:
        if self.is_unmanaged:
            return "This console no longer manages its cluster. The namespace stays there, with its people's access."
        if self.adopted:
            return "It was adopted, so it stays in the cluster with its contents, and loses its quota and policies."
        return "Everything that runs or is stored in the namespace will be lost."

    def _admit_real_name(self, change: Change) -> None:
        try:
            names.validate_dns_label(self.namespace)
        except ValidationError as error:
            if change.is_valid("namespace"):
                change.refuse("namespace", error.messages[0] if self.namespace else REQUIRED)
            return
        others = Namespace.objects.filter(cluster=self.cluster, namespace=self.namespace).exclude(claim=self.claim)
        if is_system_namespace(self.namespace):
            change.refuse("namespace", f"'{self.namespace}' is a system namespace, and cannot belong to a project.")
        elif other := others.first():
            is_visible = change.actor is None or other.is_accessible_to(change.actor, "view")
            owner = f"the project '{other.project}'" if is_visible else "another project"
            state = "is still being deleted" if other.deleted_at else f"belongs to {owner}"
            change.refuse("namespace", f"The namespace '{self.namespace}' on {self.cluster_name} {state}.")

    def _admit_shrinking(self, old: "Namespace", change: Change) -> None:
        used, before = amounts.by_key(old.used), amounts.by_key(old.hard)
        for name, text in self.hard.items():
            key = amounts.key(name)
            if amounts.parse(text) < min(used.get(key, 0), before.get(key, amounts.LARGEST)):
                in_use = amounts.format_exact(name, used[key])
                change.refuse(f"hard.{name}", f"{text} was asked for {name}, but {in_use} is in use in the namespace.")

    def _admit_privileges(self, change: Change) -> None:
        """Adoption and privileged pods can each open up the whole cluster, so they need the right to change it."""
        changed = self.changed_from(change.old) if change.old else {"adopt", "pod_security"}
        if "adopt" in changed and self.adopt:
            action = "adopt a namespace"
        elif "pod_security" in changed and self.pod_security == self.PodSecurity.PRIVILEGED:
            action = "allow privileged pods"
        else:
            return
        if change.actor and not self.cluster.is_accessible_to(change.actor, "change"):
            raise PermissionDenied(f"Only {self.cluster.required_role('change', change.actor)} can {action}.")
