"""A plan and its progress, as stored in `Cluster.rollout`. The field names are stored keys."""

from datetime import datetime, timedelta
from typing import Self

from django.utils.crypto import salted_hmac
from pydantic import BaseModel, Field

from clusters.models import Cluster
from nodes.drain.dry_run import Blocker
from nodes.values.configurations import Part
from nodes.values.rehearsal import Problem, Rehearsal

DIGEST_SALT = "nodes.engine.rollout.record"  # stored digests depend on this exact text

PAUSED, STOPPED = "Paused", "Stopped"
REPLAN_SECONDS = 30
MAX_POLICIES = 500
#: A PodDisruptionBudget allows no disruption until the last drain's pods are ready again, so that is tolerated.
PDB_GRACE_PERIOD = timedelta(minutes=2)


class Step(BaseModel):
    """One step of a plan. All its nodes change at the same time."""

    part: Part
    nodes: list[str]
    restart: list[str]
    #: The nodes that are drained first.
    drain: list[str] = Field(default_factory=list)
    #: True if a restarted unit has no redundancy, so that the Kubernetes API is unavailable during the step.
    interrupts_api: bool = False
    #: The version that etcd gets, if it changes.
    etcd: str = ""
    #: What the step of the part "addons" does. That one has no nodes.
    actions: list[str] = Field(default_factory=list)

    @property
    def title(self) -> str:
        if self.actions:
            return "DNS and the default add-ons"
        return f"{f'etcd {self.etcd}' if self.etcd else ', '.join(self.restart)} on {', '.join(self.nodes[:10])}"


class Plan(BaseModel):
    changes: list[str] = Field(default_factory=list)
    is_upgrade: bool = False
    #: True if the plan comes from a new Moorage version and not from an edit. `approvedPlan: any` does not cover it.
    is_from_moorage: bool = False
    #: True if the cluster leaves conda-forge. `approvedPlan: any` does not cover that either.
    changes_source: bool = False
    starts_policies: bool = False
    #: If it does: the cluster's NetworkPolicies as namespace/name, the first MAX_POLICIES of them, and their number.
    policies: list[str] = Field(default_factory=list)
    policy_count: int = 0
    steps: list[Step] = Field(default_factory=list)
    blockers: list[Blocker] = Field(default_factory=list)
    #: Why the drains could not be tried, or the NetworkPolicies not be listed.
    unrehearsed: str = ""
    #: A digest of what an upgrade's rehearsal must run, or "" if there is nothing to rehearse, and its last result.
    rehearsal_target: str = ""
    rehearsal: Rehearsal | None = None
    #: One digest for each change to a node. An approval covers any plan whose facts are all among the approved ones.
    facts: list[str] = Field(default_factory=list)
    digest: str = ""

    @property
    def drains(self) -> bool:
        return any(step.drain for step in self.steps)

    @property
    def interrupts_api(self) -> bool:
        return any(step.interrupts_api for step in self.steps)

    @property
    def all_facts(self) -> set[str]:
        return {*self.lasting_facts, *(blocker.key for blocker in self.blockers)}

    @property
    def lasting_facts(self) -> set[str]:
        """All but the blockers, which may clear by themselves."""
        return {*self.facts, *self.policies, *(problem.key for problem in self.problems)}

    @property
    def problems(self) -> list[Problem]:
        return self.rehearsal.problems if self.rehearsal else []

    @property
    def needs_own_approval(self) -> bool:
        return self.is_from_moorage or self.changes_source or bool(self.problems)

    def with_digest(self, *context: object) -> Self:
        self.digest = keyed_digest(*context, sorted(self.all_facts)) if self.steps else ""
        return self


class Trial(BaseModel):
    """The current step: its nodes have been assigned the new configuration, and have yet to be verified."""

    step: Step
    #: By node name, the key of the configuration to roll back to.
    earlier: dict[str, str]
    is_going_back: bool = False


class Rollout(BaseModel):
    plan: Plan = Field(default_factory=Plan)
    approved: list[str] = Field(default_factory=list)
    #: Since when the plan has had a blocker that the approval does not cover.
    doubted_since: datetime | None = None
    #: True once someone has said "now", so that its steps ignore the maintenance window.
    starts_now: bool = False
    snapshot: str = ""
    #: The version that the snapshot was taken for, set once a step towards that version has begun.
    upgrading_to: str = ""
    done: list[Step] = Field(default_factory=list)
    trial: Trial | None = None
    #: The nodes that this rollout has cordoned, and so may uncordon.
    cordoned: list[str] = Field(default_factory=list)
    failure: str = ""

    @classmethod
    def of(cls, cluster: Cluster) -> Self:
        return cls.model_validate(cluster.rollout or {})

    @property
    def is_approved(self) -> bool:
        return self.plan.all_facts <= set(self.approved)

    @property
    def awaits_approval(self) -> bool:
        return not (self.is_approved or self.trial or self.doubted_since)


def keyed_digest(*values: object) -> str:
    """Return an HMAC rather than a plain hash, because the values include passwords."""
    return salted_hmac(DIGEST_SALT, repr(values), algorithm="sha256").hexdigest()[:32]
