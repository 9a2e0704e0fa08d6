"""Pages over HTTP, as an administrator, with 5,000 clusters and 50,000 nodes stored beside 100 and 1,000."""

import json
import os
import signal
import subprocess
import sys

import httpx2 as httpx

from tests.support.console import Console

from .report import check_target, p95, show, timed

SMALL, LARGE = 100, 5000
REQUESTS_PER_RUN = 10
URLS = {
    "The overview": "/",
    "Clusters": "/clusters/",
    "Nodes": "/nodes/",
    "Nodes, filtered and sorted": "/nodes/?phase=NotReady&ordering=-cluster",
    "100 nodes in the API": "/api/v1/nodes/",
    "A search with few hits": "/search/?q=shop-42&suggest",
    "A search that hits every node": "/search/?q=node&suggest",
}


def timings(count, repeats):
    with Console(quiet=True) as console:
        os.kill(console.start().pid("watch"), signal.SIGSTOP)  # it would find that the clusters do not exist
        with console.database() as database:  # and it may have been stopped while it held a lock
            database.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE state LIKE 'idle in%'")
        command = [sys.executable, "-m", f"{__package__}.stored_data", str(count), *URLS.values()]
        seeded = json.loads(subprocess.check_output(command, env=console.environment))
        signed_in = {
            "headers": {"Authorization": f"Bearer {seeded['token']}"},
            "cookies": {"sessionid": seeded["session"]},
        }
        client = httpx.Client(base_url=console.url, trust_env=False, timeout=120, **signed_in)
        samples = {url: [1000 * timed(client.get, url) for _ in range(repeats + 1)][1:] for url in URLS.values()}
        os.kill(console.pid("watch"), signal.SIGKILL)
        return samples, seeded["queries"]


def measure(runs):
    (few, few_queries), (many, many_queries) = (timings(count, runs * REQUESTS_PER_RUN) for count in (SMALL, LARGE))
    for title, url in URLS.items():
        show(f"Baseline: {title}, {SMALL} clusters", few[url], "ms")
        show(f"{title}, {LARGE:,} clusters", many[url], "ms")
        check_target("Its p95 in ms", p95(many[url]), 150)
        check_target("Its queries, against the baseline's", many_queries[url], few_queries[url])
