"""Makes a fleet update's plan: what happens to each selected cluster, and in which wave."""

import re

from clusters.models import Cluster
from console.core.models import User
from nodes.engine.upgrade.record import keyed_digest
from nodes.models import FleetUpdate
from nodes.models.fleet import MAX_CLUSTERS
from nodes.values.fleet import Plan, Target, split_into_waves

from . import change

NOTHING_TO_DO = "It has this already."


def make_plan(update: FleetUpdate, actor: User) -> Plan:
    labels = dict(update.selected.values_list("pk", "labels")[:MAX_CLUSTERS])
    clusters = (Cluster.objects.for_display().filter(pk=uid).first() for uid in labels)
    targets = [_target(update, cluster, actor) for cluster in clusters if cluster]
    staged = [
        (labels[target.uid].get(update.stage_label, ""), target) for target in targets if target.state == "Pending"
    ]
    staged.sort(key=lambda pair: (not pair[0], _in_natural_order(pair[0]), _in_natural_order(pair[1].name)))
    for number, wave in enumerate(split_into_waves(staged, update.wave_sizes), 1):
        for target in wave:
            target.wave = number
    ordered = [*(target for _, target in staged), *(target for target in targets if not target.wave)]
    plan = Plan(targets=ordered, generation=update.generation)
    plan.digest = digest_of(update, plan)
    return plan


def digest_of(update: FleetUpdate, plan: Plan) -> str:
    targets = [(target.uid, target.wave, target.plan.facts) for target in plan.targets if target.wave]
    return keyed_digest(update.uid, update.generation, targets)


def _target(update: FleetUpdate, cluster: Cluster, actor: User) -> Target:
    target = Target(name=cluster.name, uid=cluster.uid)
    if note := change.why_left_out(update, cluster, actor):
        target.state, target.note = "Skipped", note
        return target
    try:
        target.plan = change.preview(update, cluster, actor)
    except change.REFUSALS as refusal:
        target.state, target.note = "Refused", str(refusal)
        return target
    if not target.plan.facts:
        target.state, target.note = "Skipped", NOTHING_TO_DO
    return target


def _in_natural_order(text: str) -> list[str]:
    """So that 2 comes before 10."""
    return [part.zfill(64) if part.isdecimal() else part for part in re.split(r"([0-9]+)", text)]
