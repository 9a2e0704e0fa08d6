"""One cluster of 5,000 Node objects on a real API server, with no kubelets."""

import asyncio
import ssl
import time

import httpx2 as httpx

from tests.support.api_server import ADMIN_TOKEN, ApiServer
from tests.support.console import Console
from tests.support.kubelets import as_kubelets, small_node
from tests.support.waiting import eventually

from . import open_pages
from .report import check_target, show, timed

NODES = 5000
FAILING = 1000
PAGE = "/clusters/big/nodes/?phase=Ready&nodeSelector=topology.kubernetes.io/zone%3Dzone-1&ordering=-name&page=5"


def measure(runs):
    with Console(quiet=True) as console, ApiServer(console.folder) as server:
        as_kubelets(server, lambda kubelets: kubelets.register(range(NODES), small_node))
        first_sync(console.start(), server, runs, "small nodes")
    with Console(quiet=True) as console, ApiServer(console.folder) as server:
        as_kubelets(server, lambda kubelets: kubelets.register(range(NODES)))
        first_sync(console.start(), server, runs, "nodes")
        node_list_page(console, server, runs)
        mass_failure(console, server, runs)
        open_pages.measure(console, server, seconds=10 * runs)


def until(console, column, count):
    with console.database() as database:
        query = f"SELECT FROM clusters_cluster WHERE {column} = %s"
        eventually(lambda: database.execute(query, [count]).rowcount, 300, max_pause=0.05)


def first_sync(console, server, runs, objects):
    trust, token = ssl.create_default_context(cadata=server.authority.certificate), f"Bearer {ADMIN_TOKEN}"

    def list_and_parse():
        answer = httpx.get(f"{server.url}/api/v1/nodes", verify=trust, headers={"Authorization": token}, timeout=300)
        assert len(answer.json()["items"]) == NODES

    def sync():
        console.create("clusters/", "big", importedConfig={"kubeconfig": server.kubeconfig()})
        until(console, "node_count", NODES)

    raw, ours = [], []
    console.get("clusters/")
    for run in range(runs):
        if run:
            console.delete("clusters/big/")
        raw.append(timed(list_and_parse))
        ours.append(timed(sync))
    baseline = show("Baseline: a raw list and its JSON parse", raw, digits=2)
    synced = show("First sync, from the request that imports the cluster", ours, digits=2)
    check_target(f"First sync of {NODES:,} {objects}, beside a raw list and parse", synced / baseline, 3)


def node_list_page(console, server, runs):
    assert console.pages.get(PAGE).text.count('<tr id="row-') == 50
    theirs = [1000 * timed(server.kubectl, "get", "nodes") for _ in range(runs)]
    ours = [1000 * timed(console.pages.get, PAGE) for _ in range(10 * runs)]
    baseline = show("Baseline: kubectl get nodes", theirs, "ms")
    page = show("A page of them, filtered and sorted", ours, "ms")
    check_target(f"A page of {NODES:,} nodes, filtered, beside kubectl get nodes", page / baseline, 0.05)


def mass_failure(console, server, runs):
    def set_readiness(is_ready):
        as_kubelets(
            server, lambda kubelets: asyncio.gather(*(kubelets.report(number, is_ready) for number in range(FAILING)))
        )

    accepted, shown = [], []
    for _ in range(runs):
        started = time.perf_counter()
        accepted.append(timed(set_readiness, False))
        until(console, "ready_node_count", NODES - FAILING)
        assert f"{FAILING:,}" in console.pages.get("/nodes/?phase=NotReady").text
        shown.append(time.perf_counter() - started)
        set_readiness(True)
        until(console, "ready_node_count", NODES)
    show(f"Baseline: the API server takes {FAILING:,} nodes' NotReady", accepted)
    check_target("Seconds until all are shown", show("From the first of them until a page counts them all", shown), 5)
    show("The same from the last of them", [whole - part for whole, part in zip(shown, accepted, strict=True)])
