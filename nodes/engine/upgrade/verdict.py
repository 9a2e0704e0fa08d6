"""Ends the step that a pass over the hosts has just installed: keeps it, or has it undone."""

from console.core.outcomes import Failed, Wait
from console.core.values.conditions import BLOCKED
from nodes.engine.etcd.control import Etcd
from nodes.engine.install.build import Build, Job

from . import health
from .record import Trial
from .rollout import Desk


class Verdict(Desk):
    """Make it before the pass."""

    def __init__(self, build: Build) -> None:
        super().__init__(build)
        if (trial := self.rollout.trial) and not trial.is_going_back:
            build.on_trial = trial.step.nodes

    def undo_failures(self) -> None:
        """Raises Wait if a node has failed its trial."""
        trial = self.rollout.trial
        failed = [
            job for job in self.build.jobs if job.node.name in self.build.on_trial and isinstance(job.failure, Failed)
        ]
        if not (trial and failed):
            return
        for job in failed:
            # Its files are no longer those that were recorded.
            self.run.write(on=job.node, applied=job.node.applied | dict.fromkeys(trial.step.restart, ""))
            earlier = self.setups.known[trial.earlier[job.node.name]]
            self.setups.give(trial.step.part, [self.uids[job.node.name]], earlier)
        trial.is_going_back = True
        self.stop(f"{failed[0].node} failed, and gets its earlier binaries and settings back. {failed[0].failure}")
        raise Wait("InProgress", f"Putting back what {failed[0].node} had.", 0)

    def reach(self) -> None:
        """Raises Wait if there was a step to end."""
        if not (trial := self.rollout.trial):
            return
        step, build = trial.step, self.build
        present = [node for node in build.nodes if node.name in step.nodes and not node.deleted_at]
        jobs = [job for job in build.jobs if job.node in present]
        self._prove(trial, [job for job in jobs if job.is_done])
        self.undo_failures()
        proven = [job.node for job in jobs if job.is_done and not job.failure]
        # One that fails with its old setup too shows that itself, and stays cordoned.
        behind = [node for node in present if node not in proven and not (trial.is_going_back and node.halted)]
        if behind:
            cause = next((f" {job.failure}" for job in jobs if job.failure), "")
            self.wait(BLOCKED, f"{behind[0]} has not finished its step.{cause} Bring it back, or delete its node.")
        self.uncordon([node.name for node in proven])
        if proven and not trial.is_going_back:
            self.rollout.done.append(step)
            self.rollout.plan.steps = [each for each in self.rollout.plan.steps if each != step]
            # A node that joins from here on needs no step of its own.
            others = [host.uid for host in self.hosts_running(step.part)]
            self.setups.make_usual(step.part, self.setups.of(step.part, str(proven[0].uid)), others)
        self.rollout.trial = None
        self.save()
        raise Wait("InProgress", "Checking the cluster before the next step.", 0)

    def _prove(self, trial: Trial, jobs: list[Job]) -> None:
        build, etcd = self.build, Etcd(self.build.nodes, self.build.release)

        async def each() -> None:
            with etcd:
                await build.on_each(jobs, lambda job: health.prove(build, etcd, job, trial.step))

        build.call(each)
