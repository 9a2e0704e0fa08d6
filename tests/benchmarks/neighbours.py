"""One tenant's reads, writes and live updates, alone and beside each load that another tenant can make."""

import itertools
import multiprocessing
import ssl
import time
from contextlib import closing

import httpx2 as httpx

from tests.support.api_server import ADMIN_TOKEN, ApiServer
from tests.support.console import Console
from tests.support.kubelets import FACTS, as_kubelets, node_name
from tests.support.waiting import eventually

from .noisy_loads import LOADS, MAX_SECONDS, Noisy
from .report import check_target, p95, show, timed
from .sessions import signed_in, start_socket

SAMPLES_PER_RUN = 20
NODES = 10
PROJECTS = 200
#: The watcher batches a cluster's changes for up to this long. Pausing keeps that out of the measurement.
PAUSE_SECONDS = 0.25


class Quiet:
    """An administrator of the tenant `quiet`, with an imported cluster and a page open on it."""

    def __init__(self, console, server):
        self.console, self.numbers = console, itertools.count()
        console.create("tenants/", "quiet")
        self.session = signed_in(console, "sam", tenantID="quiet", administrator=True)
        self.api = console.client("sam")
        console.create("projects/", "mine", tenantID="quiet")
        spec = {"tenantID": "quiet", "importedConfig": {"kubeconfig": server.kubeconfig()}}
        self.topic = f"clusters:{console.create('clusters/', 'c', **spec)['metadata']['uid']}"
        eventually(lambda: self.api.get("clusters/c/nodes/").json()["count"] == NODES)
        headers = {"Authorization": f"Bearer {ADMIN_TOKEN}", "Content-Type": "application/merge-patch+json"}
        trust = ssl.create_default_context(cadata=server.authority.certificate)
        self.kubelet = httpx.Client(base_url=server.url, verify=trust, headers=headers, trust_env=False)

    def read(self, page):
        self.api.get("clusters/c/nodes/").raise_for_status()

    def write(self, page):
        self.api.patch("projects/mine/", json={"spec": {"displayName": str(next(self.numbers))}}).raise_for_status()

    def live_update(self, page):
        """From a change on the API server until the page's socket has its row."""
        version, seen = f"{FACTS['kubeletVersion']}-{next(self.numbers)}-", b""
        change = {"status": {"nodeInfo": {"kubeletVersion": version}}}
        self.kubelet.patch(f"/api/v1/nodes/{node_name(0)}/status", json=change).raise_for_status()
        while version.encode() not in seen:
            received = page.recv(1 << 16)
            if not received:
                raise ConnectionError
            seen += received

    def sample(self, count):
        """Returns the milliseconds for each kind of request, and the number of failures."""
        taken, failures = {work: [] for work in (self.read, self.write, self.live_update)}, 0
        with closing(start_socket(self.console, self.session, self.topic)) as page:
            assert b" 101 " in page.recv(1 << 16)
            for _ in range(count):
                time.sleep(PAUSE_SECONDS)
                for work, times in taken.items():
                    try:
                        times.append(1000 * timed(work, page))
                    except (httpx.HTTPError, OSError):
                        failures += 1
        return {work.__name__.replace("_", " "): times for work, times in taken.items()}, failures


def noisy_tenant(console):
    console.create("tenants/", "noisy")
    session = signed_in(console, "mel", tenantID="noisy")
    console.create("users/", "ada", tenantID="noisy", administrator=True)
    console.create("nodetemplates/", "lent", tenantID="noisy", driver="inventory")
    room = {"services": {"kubeController": {"clusterCidr": "10.64.0.0/13"}}}
    console.create("clusters/", "big", tenantID="noisy", rkeConfig=room)
    names = ["shop", *(f"team-{number}" for number in range(PROJECTS))]
    projects = [console.create("projects/", name, tenantID="noisy", members=["mel"]) for name in names]
    uids = [project["metadata"]["uid"] for project in projects]
    return Noisy(console, console.client("mel"), console.client("ada"), session, uids)


def beside(load, noisy, work):
    """The load has a process of its own, so that its threads do not slow the measuring."""
    forked = multiprocessing.get_context("fork")
    started, stop, outcome = forked.Event(), forked.Event(), forked.Queue()
    process = forked.Process(target=lambda: outcome.put(load(noisy, started.set, stop)))
    process.start()
    try:
        eventually(lambda: started.is_set() or not process.is_alive(), MAX_SECONDS)
        measured = work()
    finally:
        stop.set()
        process.join()
    return measured, outcome.get(timeout=5)


def measure(runs):
    count = SAMPLES_PER_RUN * runs
    with Console(quiet=True) as console, ApiServer(console.folder) as server:
        as_kubelets(server, lambda kubelets: kubelets.register(range(NODES)))
        noisy, quiet = noisy_tenant(console.start()), Quiet(console, server)
        quiet.sample(SAMPLES_PER_RUN)  # a warm-up
        baseline, _ = quiet.sample(count)
        for title, times in baseline.items():
            show(f"Baseline: a {title}, p95 {p95(times):.0f} ms", times, "ms")
        for name, load in LOADS.items():
            (taken, failures), outcome = beside(load, noisy, lambda: quiet.sample(count))
            print(f"\n  Beside {name} ({outcome})")
            for title, times in taken.items():
                show(f"A {title}, p95 {p95(times):.0f} ms", times, "ms")
                check_target("That p95 over the quiet one", p95(times) / p95(baseline[title]), 3)
            check_target("Failures", failures, 0)
