"""A rollout during one run of its cluster: what is read of it, and the ways in which it is written."""

from typing import Any, NoReturn

from clusters.kube.calls import call_api
from clusters.values.built import UP_TO_DATE
from console.core.models import Event
from console.core.outcomes import Wait
from console.core.resource import writes
from console.core.values.conditions import BLOCKED, Condition
from nodes.engine.install.build import Build
from nodes.engine.topology.layout import Host
from nodes.values.configurations import Part

from . import draining
from .record import STOPPED, Rollout

LOOK_AGAIN_SECONDS = 5


class Desk:
    def __init__(self, build: Build) -> None:
        self.build, self.run, self.cluster, self.setups = build, build.run, build.cluster, build.setups
        self.rollout = Rollout.of(self.cluster)
        self.uids = {node.name: str(node.uid) for node in build.nodes}

    def hosts_running(self, part: Part) -> list[Host]:
        """Any other host follows the usual setup, also when it joins."""
        return [host for host in self.build.layout.hosts if host.runs(part)]

    def drop_unused_snapshot(self) -> None:
        """It would be old by the time that the plan goes on."""
        if not (self.rollout.done and self.rollout.upgrading_to):
            self.rollout.snapshot = self.rollout.upgrading_to = ""

    def stop(self, failure: str) -> None:
        self.rollout.failure = failure
        self.drop_unused_snapshot()
        with writes.exclusively(self.cluster):
            self.save(Condition(UP_TO_DATE, False, STOPPED, failure), hold=STOPPED)
            Event.record(self.cluster, "RolloutStopped", failure, warning=True)

    def uncordon(self, names: list[str]) -> None:
        if ours := [name for name in names if name in self.rollout.cordoned]:
            call_api(self.run, self.build.connection, lambda api: draining.cordon(api, ours, False))
            self.rollout.cordoned = [name for name in self.rollout.cordoned if name not in ours]

    def say(self, doing: str) -> None:
        self.save(
            *(Condition(type, status, "InProgress", doing) for type, status in ((UP_TO_DATE, None), ("Updating", True)))
        )

    def wait(self, reason: str, message: str, seconds: float = LOOK_AGAIN_SECONDS) -> NoReturn:
        is_moving = reason != BLOCKED
        self.save(
            Condition(UP_TO_DATE, None if is_moving else False, reason, message),
            Condition("Updating", is_moving, reason, message),
        )
        raise Wait(reason, message, seconds)

    def save(self, *conditions: Condition, **columns: Any) -> None:
        self.run.write(
            *conditions, rollout=self.rollout.model_dump(mode="json"), setups=self.stored_setups(), **columns
        )

    def stored_setups(self) -> str:
        return self.setups.stored(self.uids.values(), self.rollout.trial.earlier.values() if self.rollout.trial else ())
