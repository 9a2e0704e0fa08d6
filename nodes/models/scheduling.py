"""The fields that set a Kubernetes node's labels, annotations and taints, and that cordon and drain it."""

from datetime import datetime
from typing import Any, ClassVar

from django.db import models

from console.core.models import Change
from console.core.values import names
from console.core.values.conditions import timestamp
from nodes.values.drain import options
from nodes.values.drain.progress import DRAINED, Progress
from nodes.values.scheduling import metadata, taints
from nodes.values.scheduling.metadata import NodeMetadata

CORDON, UNCORDON, DRAIN, STOP_DRAIN = COMMANDS = ("true", "false", "drain", "stopDrain")
#: Maps each action's name in a route to its command.
ACTIONS = {"cordon": CORDON, "uncordon": UNCORDON, "drain": DRAIN, "stopdrain": STOP_DRAIN}


class PoolScheduling(models.Model):
    NODE_METADATA_FIELDS: ClassVar[tuple[str, ...]] = ("node_labels", "node_annotations", "node_taints")
    SCHEDULING_FIELDS: ClassVar[tuple[str, ...]] = (*NODE_METADATA_FIELDS, "node_drain_input")

    node_labels = models.JSONField(default=dict, blank=True, validators=[names.validate_labels])
    node_annotations = models.JSONField(default=dict, blank=True, validators=[names.validate_annotations])
    node_taints = models.JSONField(default=list, blank=True)
    node_drain_input = models.JSONField("drain options", null=True, blank=True)

    class Meta:
        abstract = True

    def admit_scheduling(self, change: Change) -> None:
        _admit_metadata(self, change, metadata.of())

    @property
    def node_metadata(self) -> NodeMetadata:
        return metadata.of(self.node_labels, self.node_annotations, self.node_taints)

    @property
    def deletion_drain_options(self) -> options.DrainInput:
        return options.DELETION_DEFAULTS.with_overrides(self.node_drain_input)


class NodeScheduling(models.Model):
    NODE_METADATA_FIELDS: ClassVar[tuple[str, ...]] = ("desired_labels", "desired_annotations", "desired_taints")
    SCHEDULING_FIELDS: ClassVar[tuple[str, ...]] = (*NODE_METADATA_FIELDS, "node_drain_input", "command")

    desired_labels = models.JSONField("node labels", default=dict, blank=True, validators=[names.validate_labels])
    desired_annotations = models.JSONField(
        "node annotations", default=dict, blank=True, validators=[names.validate_annotations]
    )
    desired_taints = models.JSONField("node taints", default=list, blank=True)
    node_drain_input = models.JSONField("drain options", null=True, blank=True)
    #: One of COMMANDS, until the reconciler has applied it.
    command = models.TextField("scheduling", blank=True, default="")

    #: The options that came with the pending command. They apply to that drain only.
    command_options = models.JSONField(null=True, editable=False)
    #: The Progress of the last drain, until the node is uncordoned.
    drain = models.JSONField(null=True, editable=False)
    #: For each part, the keys that Moorage has set, and so may remove.
    owned_keys = models.JSONField(default=dict, editable=False)
    #: For each part, the keys that Moorage has removed, and when. A restore may bring them back.
    removed_keys = models.JSONField(default=dict, editable=False)
    #: The taints that the kubelet registers with. They are fixed at creation, since a change would restart it.
    first_taints = models.JSONField(default=list, editable=False)

    class Meta:
        abstract = True

    def admit_scheduling(self: Any, change: Change) -> None:
        _admit_metadata(self, change, self.observed_metadata)
        host_labels = self._host_labels if change.is_valid("custom_config") else {}
        if reserved := [key for key in host_labels if metadata.is_reserved(metadata.LABELS, key)]:
            change.refuse("custom_config.label", _reserved_message(reserved[0]))
        self._admit_command(change)
        if not change.old and not change.problems:
            self.first_taints = taints.as_list(self.desired_metadata[metadata.TAINTS])
            self.own_registration_taints()

    def own_registration_taints(self) -> None:
        """Own the taints that the kubelet sets each time it registers, so that unwanted ones are removed."""
        self.owned_keys = metadata.owned_keys(metadata.of(taint_list=self.first_taints), self.owned_keys)

    def ownership_columns(self, desired: NodeMetadata) -> dict[str, Any]:
        """Return the columns to write once the node has exactly the desired metadata."""
        removed = metadata.record_removals(self.removed_keys, self.owned_keys, desired, timestamp())
        return {"owned_keys": metadata.owned_keys(desired), "removed_keys": removed}

    def reclaim_keys_removed_since(self, moment: datetime) -> None:
        keys = {
            part: {key: "" for key, at in self.removed_keys.get(part, {}).items() if at >= timestamp(moment)}
            for part in metadata.PARTS
        }
        self.owned_keys = metadata.owned_keys(keys, self.owned_keys)

    def refusal(self: Any, command: str) -> str:
        """Say why the node cannot take the command now, or return "" if it can."""
        if self.deleted_at:
            return f"{self} is being deleted."
        if not self.node_name:
            return f"{self} has not joined its cluster."
        if command in (CORDON, DRAIN) and not self.worker:
            return f"{self} is not a worker, and only workers are cordoned and drained."
        if command == STOP_DRAIN:
            return "" if self.is_draining or (self.drain and not self.command) else f"{self} is not being drained."
        if command == DRAIN:
            return f"{self} is being drained already." if self.is_draining else ""
        if self.is_cordoned:
            return f"{self} is cordoned already." if command == CORDON else ""
        return f"{self} is not cordoned." if command == UNCORDON else ""

    @property
    def offers(self) -> list[str]:
        """The actions that get a button. Stopping a drain that has ended would only remove its report."""
        possible = [word for word, command in ACTIONS.items() if not self.refusal(command)]
        return [word for word in possible if word != "stopdrain" or self.is_draining]

    @property
    def is_cordoned(self: Any) -> bool:
        """Whether the node is cordoned, or a pending command is about to cordon it."""
        if self.command:
            return self.command != UNCORDON
        return self.has_running_drain or bool(self.internal_spec.get("unschedulable"))

    @property
    def is_draining(self) -> bool:
        return self.command == DRAIN if self.command else self.has_running_drain

    @property
    def has_running_drain(self: Any) -> bool:
        return bool(self.drain) and self.condition(DRAINED).status is None

    @property
    def has_stale_drain(self: Any) -> bool:
        """Whether a drain has ended, and the node was then uncordoned outside Moorage."""
        return bool(self.drain and self.drain["isPlanned"]) and not self.is_cordoned

    @property
    def drain_progress(self) -> Progress | None:
        return Progress.model_validate(self.drain) if self.drain else None

    @property
    def inherited_deletion_options(self: Any) -> options.DrainInput:
        return self.pool.deletion_drain_options if self.pool else options.DELETION_DEFAULTS

    @property
    def deletion_drain_options(self) -> options.DrainInput:
        return self.inherited_deletion_options.with_overrides(self.node_drain_input)

    @property
    def drain_options(self) -> options.DrainInput:
        return options.MANUAL_DEFAULTS.with_overrides(self.node_drain_input)

    @property
    def observed_metadata(self: Any) -> NodeMetadata:
        return metadata.of(self.node_labels, self.node_annotations, self.taints)

    @property
    def desired_metadata(self: Any) -> NodeMetadata:
        return metadata.layered(
            [
                metadata.of(self.template.labels if self.template else None),
                self.pool.node_metadata if self.pool else metadata.of(),
                metadata.of(self._host_labels),
                metadata.of(self.desired_labels, self.desired_annotations, self.desired_taints),
            ]
        )

    @property
    def has_metadata_drift(self: Any) -> bool:
        """Whether the mirror shows anything to change. A node without drift costs no call to its cluster."""
        if self.deleted_at or not self.node_name:
            return False
        desired = self.desired_metadata
        changes = metadata.changes(self.observed_metadata, desired, {})
        return bool(changes) or self.owned_keys != metadata.owned_keys(desired)

    @property
    def _host_labels(self: Any) -> dict[str, str]:
        return (self.custom_config or {}).get("label", {})

    def _admit_command(self, change: Change) -> None:
        spellings = {command.lower(): command for command in ("", *COMMANDS)}
        command = spellings.get(self.command.strip().lower())
        if command is None:
            change.refuse("command", f"Choose one of {', '.join(COMMANDS)}.")
            return
        self.command = command
        is_new = command and not (change.old and change.old.command == command)
        if is_new and (refusal := (change.old or self).refusal(command)):
            change.refuse("command", refusal)


def _admit_metadata(obj: Any, change: Change, observed: NodeMetadata) -> None:
    """Refuse a reserved key, unless it repeats what the node has, as in a copy of all its labels. Then drop it."""
    with change.collecting():
        obj.node_drain_input = options.parse_overrides(obj.node_drain_input, "node_drain_input")
    for part, field in zip(metadata.PARTS, obj.NODE_METADATA_FIELDS, strict=True):
        with change.collecting():
            is_list = part == metadata.TAINTS
            given = getattr(obj, field)
            values = taints.by_identity(taints.parse(given, field)) if is_list else given
            reserved = [key for key in values if metadata.is_reserved(part, key)]
            if changed := [key for key in reserved if observed[part].get(key) != values[key]]:
                change.refuse(field, _reserved_message(changed[0]))
            values = {key: value for key, value in values.items() if key not in reserved}
            setattr(obj, field, taints.as_list(values) if is_list else values)


def _reserved_message(key: str) -> str:
    return f"'{key[:80]}' is set by Kubernetes or by the node's roles. Use another key."
