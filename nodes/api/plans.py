"""The API's view of a plan, for a cluster's rollout and for a pool's roll."""

from rest_framework import serializers

from console.core.api.serializers import Flag, Object, StrictSerializer, Text, TextList


class PlanInput(StrictSerializer):
    spec = Object(help_text="A merge patch, to see the plan of a change before it is made.")


class Blocker(StrictSerializer):
    node = Text()
    pod = Text()
    budget = Text()
    cause = Text()


class BasePlan(StrictSerializer):
    digest = Text(help_text="Empty if there is nothing to do.")
    blockers = Blocker(many=True)
    unrehearsed = Text(help_text="Why the dry run of the drains failed, if it did.")


class PoolPlan(BasePlan):
    pool = Text(source="pool.name")
    replace = serializers.ListField(child=TextList(), source="batches", help_text="The nodes to replace, in batches.")
    changes = serializers.DictField(child=TextList(), help_text="What differs, by node.")


class PlanStep(StrictSerializer):
    part = serializers.ChoiceField(["etcd", "control", "node"])
    nodes = TextList()
    restart = TextList()
    drain = TextList()
    interruptsAPI = Flag(source="interrupts_api", help_text="The Kubernetes API is unavailable during this step.")


class ClusterPlan(BasePlan):
    changes = TextList()
    snapshotFirst = Flag(source="is_upgrade")
    fromMoorage = Flag(source="is_from_moorage", help_text="A Moorage update caused it, so `any` does not approve it.")
    steps = PlanStep(many=True)


class WholePlan(ClusterPlan):
    pools = PoolPlan(many=True, help_text="Approve each one separately, with the pool's `roll/`.")


class RolloutStatus(StrictSerializer):
    plan = ClusterPlan(help_text="What is left to do.")
    done = PlanStep(many=True)
    awaitsApproval = Flag(source="awaits_approval")
    snapshot = Text()
    failure = Text()
