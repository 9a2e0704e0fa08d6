"""Shares a worker's threads between tenants and clusters, so that a busy, slow or dead one holds up no other."""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

from console.core.models import Reconciled, TenantResource

logger = logging.getLogger("moorage.reconcile")


class Lane(NamedTuple):
    tenant: Hashable
    #: A cluster's key, or a kind.
    subject: Hashable


THREADS = 32
#: Of the threads that other tenants are not using.
SHARE_FOR_TENANT = 0.75
#: All clusters that are out of reach share one lane, with this many threads.
UNREACHABLE, MAX_FOR_UNREACHABLE = Lane(None, "unreachable"), 8
#: While its queue is long, and for a time after any other cluster's run, it keeps to a small share of a core.
LONG_QUEUE, GIVES_WAY_FOR_SECONDS, SHARE_FOR_UNREACHABLE = 32, 30, 0.05
MAX_REST_SECONDS = 10
#: A job that has waited this long may be of a cluster that has been lost meanwhile.
SORTED_AGAIN_AFTER_SECONDS = 2

#: A model's label and a row's key.
Job = tuple[str, str]


def lane_of(model: type[Reconciled], uid: str) -> Lane:
    """The row's tenant, and the cluster that its run may wait on or, where there is none, its kind."""
    if not issubclass(model, TenantResource):
        return Lane(None, model)
    row = model.objects.filter(pk=uid)
    if (path := model.path_to_cluster) is None:
        return Lane(row.values_list("tenant", flat=True).first(), model)
    tenant, key, phase = row.values_list("tenant", f"{path}pk", f"{path}phase").first() or (None, None, None)
    return UNREACHABLE if phase == "Unavailable" else Lane(tenant, key or model)


class WaitingJobs:
    """One lane's jobs. Kinds take turns, so that a cluster's own run does not wait behind a thousand of its nodes'."""

    def __init__(self) -> None:
        #: Each kind's rows, with the time since when they wait.
        self._by_kind: dict[str, dict[str, float]] = {}

    def __len__(self) -> int:
        return sum(map(len, self._by_kind.values()))

    def add(self, job: Job) -> None:
        label, uid = job
        self._by_kind.setdefault(label, {}).setdefault(uid, time.monotonic())

    def remove(self, job: Job) -> None:
        label, uid = job
        del self._by_kind[label][uid]
        if not self._by_kind[label]:
            del self._by_kind[label]

    def whose_turn(self) -> tuple[Job, float]:
        """The next job, and since when it waits. Its kind goes to the back."""
        label = next(iter(self._by_kind))
        rows = self._by_kind[label] = self._by_kind.pop(label)
        uid, since = next(iter(rows.items()))
        return (label, uid), since


class Lanes:
    """The tenant with the fewest runs goes next, and its lane with the fewest. A lane gets half its tenant's share."""

    def __init__(
        self, work: Callable[[str, str], object], is_unreachable: Callable[[str, str], bool] = lambda *_: False
    ) -> None:
        self._work, self._is_unreachable = work, is_unreachable
        self._threads, self._lock = ThreadPoolExecutor(THREADS, "run"), threading.Lock()
        #: Each tenant's lanes that have jobs waiting.
        self._queues: dict[Hashable, dict[Lane, WaitingJobs]] = {}
        self._closed = threading.Event()
        self._gives_way_until = 0.0
        self.waiting: dict[Job, Lane] = {}
        self.running: Counter[Lane] = Counter()

    def add(self, job: Job, lane: Lane) -> None:
        """A job that is already waiting keeps its place, unless its lane has changed."""
        with self._lock:
            if self.waiting.get(job, lane) != lane:
                self._remove(job)
            self.waiting[job] = lane
            self._queues.setdefault(lane.tenant, {}).setdefault(lane, WaitingJobs()).add(job)
            self._start_what_fits()

    def close(self) -> None:
        """Waits for the runs under way. The sweep sends the rest again."""
        with self._lock:
            self._closed.set()
        self._threads.shutdown()

    def _start_what_fits(self) -> None:
        while not self._closed.is_set() and (lane := self._next()):
            queues = self._queues[lane.tenant] = self._queues.pop(lane.tenant)  # both go to the back
            queues[lane] = queues.pop(lane)
            job, since = queues[lane].whose_turn()
            self._remove(job)
            self.running[lane] += 1
            self._threads.submit(self._run, job, lane, time.monotonic() - since)

    def _next(self) -> Lane | None:
        free, by_tenant = THREADS - self.running.total(), Counter[Hashable]()
        for lane, count in self.running.items():
            by_tenant[lane.tenant] += count
        # Among so many, one is sure to have no run.
        for tenant in sorted(islice(self._queues, THREADS + 1), key=lambda each: by_tenant[each]):
            room = math.ceil(SHARE_FOR_TENANT * (free + by_tenant[tenant])) - by_tenant[tenant]
            nearest = islice(self._queues[tenant], THREADS + 1)
            if open_lanes := [lane for lane in nearest if self.running[lane] < min(room, self._most(lane))]:
                return min(open_lanes, key=lambda each: self.running[each])
        return None

    def _run(self, job: Job, lane: Lane, waited: float) -> None:
        try:
            if lane == UNREACHABLE:
                self._work_giving_way(job)
            elif isinstance(lane.subject, type):  # a kind, and no cluster
                self._work(*job)
            elif waited > SORTED_AGAIN_AFTER_SECONDS and self._is_unreachable(*job):
                self.add(job, UNREACHABLE)
            else:
                self._gives_way_until = time.monotonic() + GIVES_WAY_FOR_SECONDS
                self._work(*job)
        except Exception:
            logger.exception("The run of %s %s broke off, and the sweep will send it again", *job)
        finally:
            with self._lock:
                self.running -= Counter([lane])
                self._start_what_fits()

    def _work_giving_way(self, job: Job) -> None:
        """The thread rests afterwards, in proportion to the processor time that the run took."""
        before = time.thread_time()
        self._work(*job)
        if (
            len(self._queues.get(None, {}).get(UNREACHABLE, ())) > LONG_QUEUE
            and time.monotonic() < self._gives_way_until
        ):
            rest = (time.thread_time() - before) * MAX_FOR_UNREACHABLE / SHARE_FOR_UNREACHABLE
            self._closed.wait(min(rest, MAX_REST_SECONDS))

    def _remove(self, job: Job) -> None:
        lane = self.waiting.pop(job)
        queues = self._queues[lane.tenant]
        queues[lane].remove(job)
        if not queues[lane]:
            del queues[lane]
        if not queues:
            del self._queues[lane.tenant]

    @staticmethod
    def _most(lane: Lane) -> int:
        return MAX_FOR_UNREACHABLE if lane == UNREACHABLE else THREADS
