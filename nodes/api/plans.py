"""The API's view of a plan, for a cluster's rollout and for a pool's roll."""

from rest_framework import serializers

from console.core.api.serializers import Flag, Number, StrictSerializer, Text, TextList, Time

PATCH_HELP = "A merge patch, to see the plan of a change before it is made."


class ApproveInput(StrictSerializer):
    digest = Text(help_text="If given, the plan must not have changed since this was read.")
    now = Flag(help_text="Start it now, and not only in the cluster's maintenance window.")


class RehearsalProblem(StrictSerializer):
    reason = serializers.ChoiceField(["FlagRefused", "DoesNotStart", "RemovedAPI", "Undecodable", "NotRun"])
    subject = Text(help_text="A unit or a resource.")
    message = Text()


class Rehearsal(StrictSerializer):
    snapshot = Text()
    finishedAt = Time(source="finished_at")
    objectCount = Number(source="object_count", help_text="How many objects the target's API server read back.")
    problems = RehearsalProblem(many=True, help_text="With any of these, `any` does not approve the plan.")
    notes = TextList(help_text="What could not be rehearsed.")


class Blocker(StrictSerializer):
    node = Text()
    pod = Text()
    budget = Text()
    cause = Text()


class BasePlan(StrictSerializer):
    digest = Text(help_text="Empty if there is nothing to do.")
    blockers = Blocker(many=True)
    unrehearsed = Text(help_text="Why the cluster could not be asked, if it could not.")


class PoolPlan(BasePlan):
    pool = Text(source="pool.name")
    replace = serializers.ListField(child=TextList(), source="batches", help_text="The nodes to replace, in batches.")
    changes = serializers.DictField(child=TextList(), help_text="What differs, by node.")


class PlanStep(StrictSerializer):
    part = serializers.ChoiceField(["etcd", "control", "node", "addons"])
    nodes = TextList()
    restart = TextList()
    drain = TextList()
    etcdVersion = Text(source="etcd", help_text="The version that etcd gets in this step, if it changes.")
    actions = TextList(help_text="What the step of the part addons does.")
    interruptsAPI = Flag(source="interrupts_api", help_text="The Kubernetes API is unavailable during this step.")


class ClusterPlan(BasePlan):
    changes = TextList()
    snapshotFirst = Flag(source="is_upgrade")
    fromMoorage = Flag(source="is_from_moorage", help_text="A Moorage update caused it, so `any` does not approve it.")
    changesSource = Flag(source="changes_source", help_text="It leaves conda-forge, so `any` does not approve it.")
    networkPolicies = TextList(source="policies", help_text="Those that would start to act, up to 500.")
    networkPolicyCount = Number(source="policy_count")
    rehearsal = Rehearsal(allow_null=True, help_text="For an upgrade that has been saved, once it has been rehearsed.")
    steps = PlanStep(many=True)


class WholePlan(ClusterPlan):
    pools = PoolPlan(many=True, help_text="Approve each one separately, with the pool's `roll/`.")


class RolloutStatus(StrictSerializer):
    plan = ClusterPlan(help_text="What is left to do.")
    done = PlanStep(many=True)
    awaitsApproval = Flag(source="awaits_approval")
    snapshot = Text()
    failure = Text()
