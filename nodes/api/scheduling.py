"""The API's fields for node labels, annotations, taints, cordons and drains."""

from typing import Any

from rest_framework import serializers

from clusters.values.drain import MAX_SECONDS, DrainInput
from console.core.api.serializers import Flag, Number, Object, StrictSerializer, Text, TextMap
from nodes.models.scheduling import ACTIONS, COMMANDS
from nodes.scheduling.commands import MAX_SELECTED
from nodes.values.drain.plan import State
from nodes.values.scheduling.taints import EFFECTS


class NodeDrainInput(StrictSerializer):
    """The options of a drain."""

    force = Flag()
    ignoreDaemonSets = Flag()
    deleteLocalData = Flag()
    gracePeriod = Number(help_text="Seconds. If negative, each pod's own.")
    timeout = Number(min_value=1, max_value=MAX_SECONDS, help_text="Seconds.")


class Taint(StrictSerializer):
    key = Text(required=True)
    value = Text()
    effect = Text(required=True, help_text=f"One of {', '.join(EFFECTS)}.")


class DrainOptions(Object):
    def __init__(self, **options: Any) -> None:
        keys = ", ".join(NodeDrainInput().fields)
        super().__init__(DrainInput, allow_null=True, help_text=f"A NodeDrainInput: any of {keys}.", **options)


class TaintList(serializers.ListField):
    def __init__(self, **options: Any) -> None:
        super().__init__(child=Object(Taint), required=False, **options)


class PoolSchedulingSpec(StrictSerializer):
    nodeLabels = TextMap(source="node_labels")
    nodeAnnotations = TextMap(source="node_annotations")
    nodeTaints = TaintList(source="node_taints")
    nodeDrainInput = DrainOptions(source="node_drain_input")


class Command(Text):
    def to_internal_value(self, data: Any) -> str:
        return super().to_internal_value(str(data) if isinstance(data, bool) else data)  # YAML's bare true or false


class NodeSchedulingSpec(StrictSerializer):
    desiredNodeLabels = TextMap(source="desired_labels")
    desiredNodeAnnotations = TextMap(source="desired_annotations")
    desiredNodeTaints = TaintList(source="desired_taints")
    desiredNodeUnschedulable = Command(
        source="command", help_text=f"One of {', '.join(COMMANDS)}. Cleared once it has been applied."
    )
    nodeDrainInput = DrainOptions(source="node_drain_input")


class DrainedPod(StrictSerializer):
    namespace = Text()
    name = Text()
    state = Text(help_text=f"One of {', '.join(State)}.")
    note = Text()


class Drain(StrictSerializer):
    nodeDrainInput = Object(DrainInput, source="options")
    startedAt = Text()
    pods = DrainedPod(many=True)


class Action(serializers.ChoiceField):
    default_error_messages = {"invalid_choice": f"Choose one of {', '.join(ACTIONS)}."}

    def to_internal_value(self, data: Any) -> str:
        return super().to_internal_value(str(data).strip().lower())


class NodeSelection(StrictSerializer):
    action = Action(list(ACTIONS))
    nodes = serializers.ListField(child=serializers.CharField(), allow_empty=False)
    nodeDrainInput = DrainOptions()

    def to_internal_value(self, data: Any) -> Any:
        names = data.get("nodes")
        if isinstance(names, list) and len(names) > MAX_SELECTED:  # before validating each name
            raise serializers.ValidationError({"nodes": [f"Name at most {MAX_SELECTED} nodes at a time."]})
        return super().to_internal_value(data)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if attrs.get("nodeDrainInput") and attrs["action"] != "drain":
            raise serializers.ValidationError({"nodeDrainInput": ["Only the action drain takes this."]})
        return attrs


class NodeAnswer(StrictSerializer):
    name = Text(source="node.name")
    accepted = Flag()
    message = Text()


class NodeAnswers(StrictSerializer):
    items = NodeAnswer(many=True)
