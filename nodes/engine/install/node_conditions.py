"""Each node's `Updated` condition, before and after a pass of the engine. A host's failure is shown as it happens."""

from console.core.values.conditions import Condition

from .build import Build, Job
from .runtime_inspection import REMEDY

IGNORED = "SettingIgnored"
CHANGING = Condition("Updated", None, "InProgress", "Giving the host the cluster's current settings.")
WAITING = Condition("Updated", None, "Pending", "The host has changes to come, once the cluster's work goes on.")
UPDATED = Condition("Updated", True, "Updated", "The host has the cluster's current settings.")


def announce(build: Build) -> None:
    for job in build.jobs:
        last = job.node.condition("Updated")
        # A failure stays until this try is over, or a host that is away would flicker.
        if not job.is_done and (last.status is not False or last.reason == IGNORED):
            build.run.write(CHANGING, on=job.node)


def settle(build: Build) -> None:
    for job in build.jobs:
        last, now = job.node.condition("Updated"), _outcome(job)
        if not job.failure and last.message != now.message:
            build.run.write(now, on=job.node)
            if now.reason == IGNORED:
                build.run.log(now.message, source=job.node.name, error=True)


def _outcome(job: Job) -> Condition:
    if not job.is_done:
        return WAITING
    # No failure: the node works.
    if keys := job.node.runtime_info.get("ignoredSettings"):
        version = job.node.runtime_info["serverVersion"]
        return Condition("Updated", False, IGNORED, f"containerd {version} ignores {', '.join(keys[:10])}. {REMEDY}")
    return UPDATED
