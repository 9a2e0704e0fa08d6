"""What is asked of a Kubernetes node: its labels, annotations and taints, and whether it takes pods."""

from datetime import datetime
from typing import Any, ClassVar

from django.db import models

from console.core.models import Change
from console.core.values import names
from console.core.values.conditions import timestamp
from nodes.values.drain import options
from nodes.values.drain.progress import DRAINED, Progress
from nodes.values.scheduling import metadata, taints
from nodes.values.scheduling.metadata import Marks

CORDON, UNCORDON, DRAIN, STOP_DRAIN = COMMANDS = ("true", "false", "drain", "stopDrain")
#: Each command by its word in a route.
ACTIONS = {"cordon": CORDON, "uncordon": UNCORDON, "drain": DRAIN, "stopdrain": STOP_DRAIN}


class PoolScheduling(models.Model):
    MARK_FIELDS: ClassVar[tuple[str, ...]] = ("node_labels", "node_annotations", "node_taints")
    SCHEDULING_FIELDS: ClassVar[tuple[str, ...]] = (*MARK_FIELDS, "node_drain_input")

    node_labels = models.JSONField(default=dict, blank=True, validators=[names.validate_labels])
    node_annotations = models.JSONField(default=dict, blank=True, validators=[names.validate_annotations])
    node_taints = models.JSONField(default=list, blank=True)
    node_drain_input = models.JSONField("drain options", null=True, blank=True)

    class Meta:
        abstract = True

    def admit_scheduling(self, change: Change) -> None:
        _admit(self, change, metadata.of())

    @property
    def node_marks(self) -> Marks:
        return metadata.of(self.node_labels, self.node_annotations, self.node_taints)

    @property
    def leaving_options(self) -> options.DrainInput:
        return options.ON_LEAVING.overlaid(self.node_drain_input)


class NodeScheduling(models.Model):
    MARK_FIELDS: ClassVar[tuple[str, ...]] = ("desired_labels", "desired_annotations", "desired_taints")
    SCHEDULING_FIELDS: ClassVar[tuple[str, ...]] = (*MARK_FIELDS, "node_drain_input", "command")

    desired_labels = models.JSONField("node labels", default=dict, blank=True, validators=[names.validate_labels])
    desired_annotations = models.JSONField(
        "node annotations", default=dict, blank=True, validators=[names.validate_annotations]
    )
    desired_taints = models.JSONField("node taints", default=list, blank=True)
    node_drain_input = models.JSONField("drain options", null=True, blank=True)
    #: One of COMMANDS, until the reconciler has taken it.
    command = models.TextField("scheduling", blank=True, default="")

    #: The options that came with the pending command. They are for that drain alone.
    command_options = models.JSONField(null=True, editable=False)
    #: The Progress of the last drain, until the node is uncordoned.
    drain = models.JSONField(null=True, editable=False)
    owned_keys = models.JSONField(default=dict, editable=False)
    #: For each part, the keys that Moorage has removed, and when. A restore may bring them back.
    removed_keys = models.JSONField(default=dict, editable=False)
    #: What its kubelet registers with. Fixed as the node is made, since a change would restart the kubelet.
    first_taints = models.JSONField(default=list, editable=False)

    class Meta:
        abstract = True

    def admit_scheduling(self: Any, change: Change) -> None:
        _admit(self, change, self.live_marks)
        host_labels = self._host_labels if change.is_sound("custom_config") else {}
        if reserved := [key for key in host_labels if metadata.is_reserved(metadata.LABELS, key)]:
            change.refuse("custom_config.label", _reserved(reserved[0]))
        self._admit_command(change)
        if not change.old and not change.problems:
            self.first_taints = taints.as_list(self.wanted_marks[metadata.TAINTS])
            self.own_first_taints()

    def own_first_taints(self) -> None:
        """The kubelet sets them each time it registers, whether or not they are still wanted."""
        self.owned_keys = metadata.owning(metadata.of(taint_list=self.first_taints), self.owned_keys)

    def disown_unwanted(self, wanted: Marks) -> dict[str, Any]:
        """The columns to write once the node has exactly the wanted marks."""
        removed = metadata.note_removals(self.removed_keys, self.owned_keys, wanted, timestamp())
        return {"owned_keys": metadata.owning(wanted), "removed_keys": removed}

    def own_keys_removed_since(self, moment: datetime) -> None:
        revived = {
            part: {key: "" for key, at in self.removed_keys.get(part, {}).items() if at >= timestamp(moment)}
            for part in metadata.PARTS
        }
        self.owned_keys = metadata.owning(revived, self.owned_keys)

    def refusal(self: Any, command: str) -> str:
        """Why the node cannot take the command now, if it cannot."""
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
        """The actions worth a button. Stopping a drain that has ended would only remove its report."""
        possible = [word for word, command in ACTIONS.items() if not self.refusal(command)]
        return [word for word in possible if word != "stopdrain" or self.is_draining]

    @property
    def is_cordoned(self: Any) -> bool:
        """Or about to be."""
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
    def has_outdated_drain(self: Any) -> bool:
        """It ended, and then the node was uncordoned from outside."""
        return bool(self.drain and self.drain["isPlanned"]) and not self.is_cordoned

    @property
    def drain_progress(self) -> Progress | None:
        return Progress.model_validate(self.drain) if self.drain else None

    @property
    def inherited_leaving_options(self: Any) -> options.DrainInput:
        return self.pool.leaving_options if self.pool else options.ON_LEAVING

    @property
    def leaving_options(self) -> options.DrainInput:
        return self.inherited_leaving_options.overlaid(self.node_drain_input)

    @property
    def drain_options(self) -> options.DrainInput:
        return options.BY_HAND.overlaid(self.node_drain_input)

    @property
    def live_marks(self: Any) -> Marks:
        return metadata.of(self.node_labels, self.node_annotations, self.taints)

    @property
    def wanted_marks(self: Any) -> Marks:
        return metadata.layered(
            [
                metadata.of(self.template.labels if self.template else None),
                self.pool.node_marks if self.pool else metadata.of(),
                metadata.of(self._host_labels),
                metadata.of(self.desired_labels, self.desired_annotations, self.desired_taints),
            ]
        )

    @property
    def has_wrong_marks(self: Any) -> bool:
        """As far as the mirror shows. So a node with nothing to change costs its cluster no call."""
        if self.deleted_at or not self.node_name:
            return False
        wanted = self.wanted_marks
        return self.owned_keys != metadata.owning(wanted) or bool(metadata.changes(self.live_marks, wanted, {}))

    @property
    def _host_labels(self: Any) -> dict[str, str]:
        return (self.custom_config or {}).get("label", {})

    def _admit_command(self, change: Change) -> None:
        spelling = {"": "", **{command.lower(): command for command in COMMANDS}}
        if (command := spelling.get(self.command.strip().lower())) is None:
            change.refuse("command", f"Choose one of {', '.join(COMMANDS)}.")
            return
        self.command, before = command, change.old or self
        if command and not (change.old and change.old.command == command) and (why := before.refusal(command)):
            change.refuse("command", why)


def _admit(obj: Any, change: Change, live: Marks) -> None:
    """A reserved key is dropped where it only repeats what the node has, as in a copy of all its labels."""
    with change.collecting():
        obj.node_drain_input = options.stated(obj.node_drain_input, "node_drain_input")
    for part, field in zip(metadata.PARTS, obj.MARK_FIELDS, strict=True):
        with change.collecting():
            is_list, given = part == metadata.TAINTS, getattr(obj, field)
            values = taints.by_identity(taints.parse(given, field)) if is_list else given
            reserved = [key for key in values if metadata.is_reserved(part, key)]
            if broken := [key for key in reserved if live[part].get(key) != values[key]]:
                change.refuse(field, _reserved(broken[0]))
            values = {key: value for key, value in values.items() if key not in reserved}
            setattr(obj, field, taints.as_list(values) if is_list else values)


def _reserved(key: str) -> str:
    return f"'{key[:80]}' is set by Kubernetes or by the node's roles. Use another key."
