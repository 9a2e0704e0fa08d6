"""The loads of a noisy tenant. Each calls `started`, runs until `stop` is set, and returns a summary."""

import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import httpx2 as httpx

from console.core.db.locks import DRY_RUN_CLASS
from tests.support.waiting import eventually

from .report import timed
from .sessions import start_socket

SUB_PROJECTS = 5000
WRITES = 48
POOL = 1000
SOCKETS = 300
TOPICS = 40
SEARCHES = 60
#: Every loop ends after this long, even if the benchmark has died.
MAX_SECONDS = 300


@dataclass
class Noisy:
    """The member and the administrator, and the uids of the member's projects."""

    console: object
    member: httpx.Client
    admin: httpx.Client
    session: str
    projects: list


def _repeat(stop, request):
    statuses, deadline = Counter(), time.monotonic() + MAX_SECONDS
    while not stop.is_set() and time.monotonic() < deadline:
        statuses[request()] += 1
    return statuses


def large_dry_run(noisy, started, stop):
    def project(name, parent="shop"):
        spec = {"parentProjectName": parent}
        return {"apiVersion": "moorage.io/v1", "kind": "Project", "metadata": {"name": name}, "spec": spec}

    def write(number):
        sent_at = time.monotonic()
        answer = noisy.member.post("projects/", json=project(f"small-{number}", f"team-{number}"))
        return answer.status_code, time.monotonic() - sent_at

    file = json.dumps([project(f"dry-{number}") for number in range(SUB_PROJECTS)])
    with ThreadPoolExecutor(WRITES + 1) as threads, noisy.console.database() as database:
        dry_run = threads.submit(noisy.member.post, "apply/?dryRun=true", content=file, timeout=MAX_SECONDS)
        eventually(lambda: database.execute("SELECT FROM pg_locks WHERE classid = %s", [DRY_RUN_CLASS]).rowcount, 120)
        started()
        writes = list(threads.map(write, range(WRITES)))
        stop.wait(MAX_SECONDS)
        disabling = timed(lambda: noisy.admin.patch("users/mel/", json={"spec": {"enabled": False}}).raise_for_status())
        noisy.admin.patch("users/mel/", json={"spec": {"enabled": True}}).raise_for_status()
        noisy.admin.patch("projects/shop/", json={"spec": {"displayName": str(time.time())}}).raise_for_status()
        return (
            f"its {WRITES} writes: {dict(Counter(status for status, _ in writes))}, the slowest in "
            f"{max(seconds for _, seconds in writes):.1f} s; disabling the member: {disabling:.1f} s; "
            f"the dry run, once its parent was edited: {dry_run.result().status_code}"
        )


def large_pool(noisy, started, stop):
    """The inventory has no hosts, so each node takes the tenant's lock, and waits."""
    route, writes = "clusters/big/nodepools/", []

    def write_until(count):
        with noisy.console.database() as database:
            query = "SELECT FROM nodes_node WHERE NOT imported"
            for _ in range(10 * MAX_SECONDS):
                if database.execute(query).rowcount == count:
                    return
                body = {"spec": {"displayName": str(time.time())}}
                writes.append(timed(lambda: noisy.admin.patch("projects/team-0/", json=body).raise_for_status()))  # noqa: B023
                time.sleep(0.5)

    spec = {"nodeTemplateName": "lent", "quantity": POOL, "worker": True}
    noisy.admin.post(route, json={"metadata": {"name": "web"}, "spec": spec}).raise_for_status()
    started()
    growing = timed(write_until, POOL)
    stop.wait(MAX_SECONDS)
    noisy.admin.delete(f"{route}web/").raise_for_status()
    deleting = timed(write_until, 0)
    return f"made in {growing:.0f} s, deleted in {deleting:.0f} s; its tenant's slowest write: {max(writes):.1f} s"


def many_sockets(noisy, started, stop):
    """The sockets are opened again every five seconds."""
    topics, answers = [f"projects:{uid}" for uid in noisy.projects[:TOPICS]], Counter()

    def open_all():
        with ExitStack() as held:
            sockets = [held.enter_context(start_socket(noisy.console, noisy.session, *topics)) for _ in range(SOCKETS)]
            answers.update(int(socket.recv(12).split()[1]) for socket in sockets)
            stop.wait(5)

    started()
    _repeat(stop, open_all)
    return f"handshakes: {dict(answers)}"


def many_searches(noisy, started, stop):
    signed_in = {"cookies": {"sessionid": noisy.session}, "timeout": 60, "trust_env": False}
    with httpx.Client(base_url=noisy.console.url, **signed_in) as pages, ThreadPoolExecutor(SEARCHES) as threads:
        started()
        loops = [threads.submit(_repeat, stop, lambda: pages.get("/search/?q=e").status_code) for _ in range(SEARCHES)]
        return f"answers: {dict(sum((loop.result() for loop in loops), Counter()))}"


def unknown_keys(noisy, started, stop):
    body = json.dumps({f"k{number:06}": 1 for number in range(7 * 2**20 // 14)}).encode()
    json_type = {"Content-Type": "application/json"}
    started()
    statuses = _repeat(stop, lambda: noisy.member.post("projects/", content=body, headers=json_type).status_code)
    return f"answers: {dict(statuses)}"


def huge_bodies(noisy, started, stop):
    def send():
        with suppress(httpx.TransportError):
            chunks = (bytes(2**20) for _ in range(400))
            return httpx.post(f"{noisy.console.url}/api/v1/clusters/", content=chunks, trust_env=False).status_code
        return "cut off"

    started()
    return f"answers: {dict(_repeat(stop, send))}"


LOADS = {
    f"{SOCKETS} sockets of {TOPICS} topics": many_sockets,
    f"{SEARCHES} searches at once": many_searches,
    "7 MiB of unknown keys": unknown_keys,
    "400 MiB with no token": huge_bodies,
    f"a dry run of {SUB_PROJECTS:,} and {WRITES} writes": large_dry_run,  # which ends the member's session
    f"a pool of {POOL:,}": large_pool,
}
