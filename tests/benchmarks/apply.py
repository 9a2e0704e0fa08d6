"""Applying a file, beside the same objects sent one by one, and the memory of a large apply and export."""

import json
import re
import time
from pathlib import Path

from tests.support.api_server import ApiServer
from tests.support.console import Console
from tests.support.waiting import eventually

from .report import check_target, show

SINGLES = 250
APPLIED = 1000
FEW_CHILDREN, MANY_CHILDREN = 100, 1000
SMALL_FILE, LARGEST_FILE = 500, 5000
GROUP_SIZE = 10
PAST_THE_LIMIT = "- {apiVersion: moorage.io/v1, kind: Project, metadata: {name: p}}\n" * 50_000
BUSY = "SELECT FROM tenancy_project WHERE due_at < now() OR lease IS NOT NULL LIMIT 1"


def objects(prefix, count):
    """Projects, each with sub-projects and config maps."""
    for number in range(count):
        name, first = f"{prefix}{number}", number - number % GROUP_SIZE
        fields = {"kind": "ConfigMap", "data": {"colour": "blue"}}
        if number % GROUP_SIZE < GROUP_SIZE / 2:
            parent = "" if number == first else f"{prefix}{first}"
            spec = {"members": ["admin"], "parentProjectName": parent}
            fields = {"kind": "Project", "spec": spec}
        yield {"apiVersion": "moorage.io/v1", "metadata": {"name": name}, **fields}


def children(parent, count):
    """Projects that each take a share of their parent's limits."""
    for number in range(count):
        spec = {"parentProjectName": parent, "clusters": {"east": {"hard": {"cpu": f"{number + 1}m", "memory": "1Gi"}}}}
        yield {
            "apiVersion": "moorage.io/v1",
            "kind": "Project",
            "metadata": {"name": f"{parent}-{number}"},
            "spec": spec,
        }


def timed(request, *arguments, status=200, **options):
    start = time.monotonic()
    answer = request(*arguments, **options)
    assert answer.status_code == status, answer.text[:500]
    return time.monotonic() - start


def apply(console, documents):
    return timed(console.api.post, "apply/", content=json.dumps(list(documents)), timeout=600)


def export(console):
    return timed(console.api.get, "tenants/default/export/", timeout=600)


def until_idle(console):
    """Waits for the worker, so that one measurement does not pay for the objects of the one before."""
    with console.database() as database:
        eventually(lambda: not database.execute(BUSY).rowcount, 600)


def measure(runs):
    with Console(quiet=True) as console, ApiServer(console.folder) as server:
        console.start().create("clusters/", "east", importedConfig={"kubeconfig": server.kubeconfig()})
        apply(console, objects("warm", GROUP_SIZE))
        beside_single_posts(console, runs)
        under_one_parent(console, runs)
        show("Refusing 50,000 objects", [timed(console.api.post, "apply/", content=PAST_THE_LIMIT, status=400)])
    small, large = (peak_memory(count) for count in (SMALL_FILE, LARGEST_FILE))
    for work in small:
        ratio = large[work] / small[work]
        print(f"  Peak memory for {work} of {LARGEST_FILE:,} objects, beside {SMALL_FILE}: {ratio:.2f}", flush=True)


def beside_single_posts(console, runs):
    posted, applied = [], []
    for run in range(runs):
        until_idle(console)
        singles = objects(f"posted{run}-", SINGLES)
        seconds = sum(timed(console.api.post, f"{obj['kind'].lower()}s/", json=obj, status=201) for obj in singles)
        posted.append(1000 * seconds / SINGLES)
        until_idle(console)
        applied.append(1000 * apply(console, objects(f"applied{run}-", APPLIED)) / APPLIED)
    baseline = show(f"Baseline: a single POST, the mean of {SINGLES}", posted, "ms", digits=1)
    ours = show(f"An object in an apply of {APPLIED:,}", applied, "ms", digits=1)
    check_target(f"An object in an apply of {APPLIED:,}, beside a single POST", ours / baseline, 0.15)


def under_one_parent(console, runs):
    samples = {FEW_CHILDREN: [], MANY_CHILDREN: []}
    for run in range(runs):
        for count, seconds in samples.items():
            parent = f"parent{run}-{count}"
            console.create("projects/", parent, clusters={"east": {"hard": {"cpu": "1000", "memory": "1000Gi"}}})
            until_idle(console)
            seconds.append(apply(console, children(parent, count)))
    baseline = show(f"Baseline: {FEW_CHILDREN} projects under one parent", samples[FEW_CHILDREN], digits=2)
    ours = show(f"{MANY_CHILDREN:,} projects under one parent", samples[MANY_CHILDREN], digits=2)
    check_target(f"An apply of {MANY_CHILDREN:,} projects under one parent, beside {FEW_CHILDREN}", ours / baseline, 12)


def peak_memory(count):
    """Each figure is from a new web process, since Python reuses the memory that earlier work freed."""
    peaks = {}
    with Console(quiet=True) as console:
        console.start()
        show(f"Applying {count:,} objects", [apply(console, objects("a", count))])
        peaks["an apply"] = show("The web process's peak memory", [peak_megabytes(console)], "MB")
        until_idle(console)
        show("Applying them again", [apply(console, objects("a", count))])
        console.stop()
        show("Exporting them", [export(console.start())])
        peaks["an export"] = show("The web process's peak memory", [peak_megabytes(console)], "MB")
    return peaks


def peak_megabytes(console):
    status = Path(f"/proc/{console.pid('web')}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024 / 10**6
