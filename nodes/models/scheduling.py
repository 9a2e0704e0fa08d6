"""What is asked of a Kubernetes node: its labels, annotations and taints, and whether it takes pods."""

from typing import Any, ClassVar

from django.db import models

from console.core import names
from console.core.models import Change

from ..drain import options
from ..scheduling import marks, taints
from ..scheduling.marks import Marks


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
        _admit(self, change, marks.of())

    @property
    def node_marks(self) -> Marks:
        return marks.of(self.node_labels, self.node_annotations, self.node_taints)

    @property
    def leaving_options(self) -> options.DrainInput:
        return options.ON_LEAVING.overlaid(self.node_drain_input)


class NodeScheduling(models.Model):
    SCHEDULING_FIELDS: ClassVar[tuple[str, ...]] = ()

    #: What its kubelet registers with. Fixed as the node is made, since a change would restart the kubelet.
    first_taints = models.JSONField(default=list, editable=False)

    class Meta:
        abstract = True

    def admit_scheduling(self, change: Change) -> None:
        pass


def _admit(obj: Any, change: Change, live: Marks) -> None:
    """A reserved key is dropped where it only repeats what the node has, as in a copy of all its labels."""
    with change.collecting():
        obj.node_drain_input = options.stated(obj.node_drain_input, "node_drain_input")
    for part, field in zip(marks.PARTS, obj.MARK_FIELDS, strict=True):
        with change.collecting():
            is_list, given = part == marks.TAINTS, getattr(obj, field)
            values = taints.by_identity(taints.parse(given, field)) if is_list else given
            reserved = [key for key in values if marks.is_reserved(part, key)]
            if broken := [key for key in reserved if live[part].get(key) != values[key]]:
                change.refuse(field, _reserved(broken[0]))
            values = {key: value for key, value in values.items() if key not in reserved}
            setattr(obj, field, taints.as_list(values) if is_list else values)


def _reserved(key: str) -> str:
    return f"'{key[:80]}' is set by Kubernetes or by the node's roles. Use another key."
