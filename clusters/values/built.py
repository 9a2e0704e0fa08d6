"""The Cluster columns that only the engine uses."""

from typing import Any, ClassVar

from django.db import models

from console.core.values.secrets import SecretField

from .inherited import Inherited

#: The values of `management_strategy`.
DISTINCT, PIVOTED = STRATEGIES = ("Distinct", "Pivoted")
#: The values of `custody`.
RELEASED, SUPERSEDED = "Released", "Superseded"
#: As `approved_plan`, it approves each plan that the user's own edit makes.
ANY_PLAN = "any"
UP_TO_DATE = "UpToDate"  # a condition type
AWAITING_APPROVAL = "AwaitingApproval"  # its reason while a plan waits
AWAITING_WINDOW = "AwaitingWindow"  # its reason while an approved plan waits for the maintenance window
POLICIES_ENFORCED = "NetworkPolicy"  # a condition type, for clusters on the built-in network
#: While one of these conditions is false, a cluster whose API answers is Degraded. Causes come first.
SERVING = ("EtcdWritable", "ControllersReady", "WorkersReady", "DNSReady")
ETCD_WRITABLE, CONTROLLERS_READY, WORKERS_READY, DNS_READY = SERVING


class Built(models.Model):
    BUILT_FIELDS: ClassVar[tuple[str, ...]] = (
        "registry_passwords",
        "service_files",
        "approved_plan",
        "management_strategy",
        "recovery_passphrase",
    )

    registry_passwords = SecretField()
    #: The text of the control-plane services' files, by service and name.
    service_files = SecretField()
    approved_plan = models.CharField(max_length=64, blank=True, default="")
    management_strategy = models.CharField(max_length=16, blank=True, default=DISTINCT)
    recovery_passphrase = SecretField()

    #: The applied configurations: the versions and settings that hosts run. Only an approved plan changes them.
    setups = SecretField(editable=False)
    #: The plan that awaits approval or is under way, and how far it has come.
    rollout = models.JSONField(null=True, editable=False)
    #: The digest of the last plan that a user approved, which `approved_plan` does not hold while it is ANY_PLAN.
    approved_digest = models.CharField(max_length=64, default="", editable=False)
    #: The digest of the last plan that someone told to start now, whatever the maintenance window.
    now_digest = models.CharField(max_length=64, default="", editable=False)
    #: When the maintenance window last started a patch run.
    patch_scheduled_at = models.DateTimeField(null=True, editable=False)
    #: Part of each plan's digest, so that an approval is valid only once.
    rollouts_ended = models.PositiveIntegerField(default=0, editable=False)
    #: "Paused" by a person, or "Stopped" by a failure.
    hold = models.CharField(max_length=16, default="", editable=False)

    #: The state of the policy controller and of each default add-on, by name.
    default_parts = models.JSONField(default=dict, editable=False)

    #: The restore that is under way.
    restore = models.JSONField(null=True, editable=False)
    #: Part of the connection, so that the watcher relists after each restore.
    restores_ended = models.PositiveIntegerField(default=0, editable=False)

    #: The ownership epoch: this console's claim to the cluster. Empty while no other console can have its keys.
    tenure = models.CharField(max_length=64, default="", editable=False)
    #: The transfer state: RELEASED or SUPERSEDED once this console must leave the cluster alone, else empty.
    custody = models.CharField(max_length=16, default="", editable=False)
    #: The digest of the state that was last copied into the cluster.
    copied_digest = models.CharField(max_length=64, default="", editable=False)

    #: Set from the approval of a takeover until it is finished or rolled back.
    is_being_taken_over = models.BooleanField(default=False, editable=False)
    stored_inheritance = models.JSONField(default=dict, editable=False)

    class Meta:
        abstract = True

    @property
    def inherited(self) -> Inherited:
        return Inherited.model_validate(self.stored_inheritance)

    def fields_reset_by_retry(self) -> dict[str, Any]:
        return self.fields_to_reapply_defaults()

    def fields_to_reapply_defaults(self) -> dict[str, Any]:
        """Return the column values that have the default add-ons applied again."""
        return {"default_parts": {name: {**part, "digest": ""} for name, part in self.default_parts.items()}}

    @property
    def awaits_approval(self: Any) -> bool:
        return self.condition(UP_TO_DATE).reason == AWAITING_APPROVAL and not (self.custody or self.deleted_at)

    @property
    def serving_fault(self: Any) -> str:
        """Why the cluster cannot accept writes, run pods or resolve names, or "" if it can."""
        return next((condition.message for condition in map(self.condition, SERVING) if condition.status is False), "")
