"""Spreads a run over several pytest-xdist workers, which draw their work from one queue, slowest first."""

import os
import shlex
import sys

from xdist.scheduler import LoadScopeScheduling

from . import containment

MAX_STREAMS = 4
#: The files in these folders share a console or a cluster, so they run in order and in one process.
SHARED_FOLDERS = (
    "tests/lab/lifecycle/",
    "tests/tenancy/namespaces/",
    "tests/console/client/",
    "tests/console/site/browser/pages/",
    "tests/lab/maintenance/",
    "tests/lab/repairs/",
    "tests/lab/operations/",
)
#: Some of these tests compare the machine's interfaces and processes before and after.
EXCLUSIVE_FOLDERS = ("tests/lab/", "tests/browser/")


def arguments():
    """Returns pytest's arguments. Each worker gets its own namespaces, and sees no other's hosts or ports."""
    count = min(len(os.sched_getaffinity(0)), MAX_STREAMS)
    python = shlex.join([*containment.namespaces(), sys.executable])
    return ["--dist=loadscope", "--no-loadscope-reorder", f"--tx={count}*popen//python={python}"]


def group_of(nodeid):
    """Returns a test's file or shared folder. Tests of one group share fixtures, and may depend on each other."""
    path = nodeid.partition("::")[0]
    return next((folder for folder in SHARED_FOLDERS if path.startswith(folder)), path)


def sort_slowest_first(items):
    """The quick files come last, where they even out the workers. The order within a group stays."""
    weights = {}
    for item in items:
        group = group_of(item.nodeid)
        marks = {mark.name for mark in item.iter_markers()}
        weight = (group in SHARED_FOLDERS, "hosts" in marks, "long" in marks, "lab" in marks)
        weights[group] = max(weights.get(group, weight), weight)
    groups = sorted(sorted(weights), key=weights.get, reverse=True)
    places = {group: place for place, group in enumerate(groups)}
    items.sort(key=lambda item: places[group_of(item.nodeid)])


class Scheduler(LoadScopeScheduling):
    def _split_scope(self, nodeid):
        if nodeid.startswith(EXCLUSIVE_FOLDERS) and not os.environ.get(containment.ISOLATED):
            return "exclusive"
        return group_of(nodeid)
