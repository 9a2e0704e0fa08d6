"""A plan, and how far it has come, as a cluster stores them."""

from datetime import datetime, timedelta
from typing import Self

from django.utils.crypto import salted_hmac
from pydantic import BaseModel, Field

from clusters.models import Cluster
from nodes.drain.rehearsal import Blocker
from nodes.values.configurations import Part

DIGEST_SALT = "nodes.engine.rollout.record"  # stored digests depend on this exact text

PAUSED, STOPPED = "Paused", "Stopped"
REPLAN_SECONDS = 30
#: A budget has nothing to spare until the pods of the last drain are ready again. That is no news.
PDB_GRACE_PERIOD = timedelta(minutes=2)


class Step(BaseModel):
    """Its nodes change at the same time."""

    part: Part
    nodes: list[str]
    restart: list[str]
    #: Those of its nodes that are drained first.
    drain: list[str] = Field(default_factory=list)
    #: Nothing can stand in for what it restarts, so the Kubernetes API is unavailable meanwhile.
    interrupts_api: bool = False

    @property
    def title(self) -> str:
        return f"{', '.join(self.restart)} on {', '.join(self.nodes[:10])}"


class Plan(BaseModel):
    changes: list[str] = Field(default_factory=list)
    is_upgrade: bool = False
    #: A new Moorage brought it, and nobody asked for it. So `approvedPlan: any` does not cover it.
    is_from_moorage: bool = False
    steps: list[Step] = Field(default_factory=list)
    blockers: list[Blocker] = Field(default_factory=list)
    #: Why the drains could not be rehearsed.
    unrehearsed: str = ""
    #: One for each thing that the steps do. An approval covers a plan that has no others.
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
        return {*self.facts, *(each.key for each in self.blockers)}

    def seal(self, *context: object) -> Self:
        self.digest = keyed_digest(*context, sorted(self.all_facts)) if self.steps else ""
        return self


class Trial(BaseModel):
    """A step whose nodes have been given the new setup, and have yet to prove it."""

    step: Step
    #: By node name, the setup to go back to.
    earlier: dict[str, str]
    is_going_back: bool = False


class Rollout(BaseModel):
    plan: Plan = Field(default_factory=Plan)
    approved: list[str] = Field(default_factory=list)
    #: Since when the plan has had a blocker that the approval does not cover.
    doubted_since: datetime | None = None
    snapshot: str = ""
    #: The version that it was taken for, once a step towards that has begun.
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
    """Keyed, since what it covers includes passwords."""
    return salted_hmac(DIGEST_SALT, repr(values), algorithm="sha256").hexdigest()[:32]
