from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from console.core.api.serializers import Flag, Number, Object, Part, Text, TextMap

from ..drain.options import LONGEST_SECONDS
from ..scheduling.taints import EFFECTS


class NodeDrainInput(Part):
    """Describes the options. `drain.options` checks them."""

    force = Flag()
    ignoreDaemonSets = Flag()
    deleteLocalData = Flag()
    gracePeriod = Number(help_text="Seconds. If negative, each pod's own.")
    timeout = Number(min_value=1, max_value=LONGEST_SECONDS, help_text="Seconds.")


class Taint(Part):
    key = Text(required=True)
    value = Text()
    effect = Text(required=True, help_text=f"One of {', '.join(EFFECTS)}.")


@extend_schema_field(Taint)
class TaintObject(Object):
    pass


class DrainOptions(Object):
    def __init__(self, **options: Any) -> None:
        keys = ", ".join(NodeDrainInput().fields)
        super().__init__(allow_null=True, help_text=f"A NodeDrainInput: any of {keys}.", **options)


class TaintList(serializers.ListField):
    def __init__(self, **options: Any) -> None:
        super().__init__(child=TaintObject(), required=False, **options)


class PoolSchedulingSpec(Part):
    nodeLabels = TextMap(source="node_labels")
    nodeAnnotations = TextMap(source="node_annotations")
    nodeTaints = TaintList(source="node_taints")
    nodeDrainInput = DrainOptions(source="node_drain_input")
