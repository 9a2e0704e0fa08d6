"""Quota changes and the tree page over HTTP, as a member, with 2,000 projects beside 20."""

import json
import random
import subprocess
import sys
import time

import httpx2 as httpx

from tests.support.api_server import ApiServer
from tests.support.console import Console
from tests.support.twin import twin_kubeconfig
from tests.support.waiting import eventually

from .report import check_target, p95, show

SMALL, LARGE = 20, 2000
NAMESPACES_EACH = 5
REQUESTS_PER_RUN = 50
TITLES = {"project": "a project's limits", "namespace": "a namespace's quota", "tree": "the tree page"}
BUSY = " UNION ".join(
    f"SELECT 1 FROM tenancy_{table} WHERE due_at < now() OR lease IS NOT NULL" for table in ("project", "namespace")
)
#: The periodic resync would create all the seeded namespaces on the API server, and the worker would never be idle.
SKIP_RESYNC = ";".join(
    f"UPDATE tenancy_{table} SET due_at = NULL WHERE due_at IS NOT NULL AND generation = 1"
    for table in ("project", "namespace")
)


class Requests:
    def __init__(self, client, count):
        self.client, self.count, self.random = client, count, random.Random(1)

    def project(self):
        route = f"/api/v1/projects/p{self.random.randrange(1, self.count)}/"
        pods = int(self.client.get(route).json()["spec"]["clusters"]["west"]["hard"]["pods"])
        return self._patch(route, clusters={"west": {"hard": {"pods": pods - 1}}})

    def namespace(self):
        number = self.random.randrange(self.count * NAMESPACES_EACH)
        route = f"/api/v1/projects/p{number // NAMESPACES_EACH}/namespaces/n{number}/"
        return self._patch(route, hard={"cpu": f"{self.random.randrange(1000, 2000)}m"})

    def tree(self):
        return self.client.build_request("GET", "/projects/")

    def _patch(self, route, **spec):
        return self.client.build_request("PATCH", route, json={"spec": spec})


def is_idle(database):
    database.execute(SKIP_RESYNC)
    return not database.execute(BUSY).fetchone()


def timings(count, repeats):
    with Console(quiet=True) as console, ApiServer(console.folder) as server:
        console.start()
        for name in ("east", "west"):
            text = server.kubeconfig() if name == "east" else twin_kubeconfig(server)
            console.create("clusters/", name, importedConfig={"kubeconfig": text})
            console.until_phase(f"clusters/{name}/", "Ready")
        command = [sys.executable, "-m", f"{__package__}.tenancy_data", str(count)]
        seeded = json.loads(subprocess.check_output(command, env=console.environment))
        signed_in = {
            "headers": {"Authorization": f"Bearer {seeded['token']}"},
            "cookies": {"sessionid": seeded["session"]},
        }
        client, samples = httpx.Client(base_url=console.url, trust_env=False, **signed_in), {}
        requests = Requests(client, count)
        with console.database() as database:
            for key in TITLES:
                for _ in range(repeats):
                    eventually(lambda: is_idle(database))
                    request, started = getattr(requests, key)(), time.perf_counter()
                    answer = client.send(request)
                    samples.setdefault(key, []).append((time.perf_counter() - started) * 1000)
                    assert answer.status_code == 200, answer.text
        return samples, seeded["queries"]


def measure(runs):
    (few, few_queries), (many, many_queries) = (timings(count, runs * REQUESTS_PER_RUN) for count in (SMALL, LARGE))
    for key, title in TITLES.items():
        show(f"Baseline: {title}, {SMALL} projects", few[key], "ms")
        show(f"{title.capitalize()}, {LARGE:,} projects", many[key], "ms")
    for key, title in TITLES.items():
        check_target(f"p95 of {title} in ms", p95(many[key]), 200 if key == "tree" else 50)
        check_target(f"Queries for {title}, against the baseline's", many_queries[key], few_queries[key])
