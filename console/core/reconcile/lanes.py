"""Shares a worker's threads between clusters, so that one which is slow or dead holds up no other."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from ..models import Reconciled

logger = logging.getLogger("moorage.reconcile")

THREADS = 32
#: All clusters that are out of reach share one lane, with this many threads.
UNREACHABLE, MOST_FOR_UNREACHABLE = "unreachable", 8
#: While its queue is long, and for a time after any other cluster's run, it keeps to a small share of a core.
LONG_QUEUE, GIVES_WAY_FOR_SECONDS, SHARE_FOR_UNREACHABLE = 32, 30, 0.05
LONGEST_REST_SECONDS = 10
#: A job that has waited this long may be of a cluster that has been lost meanwhile.
SORTED_AGAIN_AFTER_SECONDS = 2

#: A model's label and a row's key.
Job = tuple[str, str]


def lane_of(model: type[Reconciled], uid: str) -> Hashable:
    """The cluster that the row's run may wait on or, where there is none, its kind."""
    if (path := model.path_to_cluster) is None:
        return model
    key, phase = model.objects.filter(pk=uid).values_list(f"{path}pk", f"{path}phase").first() or (None, None)
    return UNREACHABLE if phase == "Unavailable" else key or model


class Lanes:
    """The lane with the fewest runs goes next, and takes a thread only if more are free than it already has."""

    def __init__(
        self, work: Callable[[str, str], object], is_unreachable: Callable[[str, str], bool] = lambda *_: False
    ) -> None:
        self._work, self._is_unreachable = work, is_unreachable
        self._threads, self._lock = ThreadPoolExecutor(THREADS, "run"), threading.Lock()
        #: Each lane's jobs, with the time since when they wait.
        self._queues: dict[Hashable, dict[Job, float]] = {}
        self._closed = threading.Event()
        self._gives_way_until = 0.0
        self.waiting: dict[Job, Hashable] = {}
        self.running: Counter[Hashable] = Counter()

    def add(self, job: Job, lane: Hashable) -> None:
        """A job that is already waiting keeps its place, unless its lane has changed."""
        with self._lock:
            if self.waiting.get(job, lane) != lane:
                self._remove(job)
            self.waiting[job] = lane
            self._queues.setdefault(lane, {}).setdefault(job, time.monotonic())
            self._start_what_fits()

    def close(self) -> None:
        """Waits for the runs under way. The sweep sends the rest again."""
        with self._lock:
            self._closed.set()
        self._threads.shutdown()

    def _start_what_fits(self) -> None:
        while not self._closed.is_set():
            free = THREADS - self.running.total()
            # Among so many, one is sure to have no run.
            nearest = islice(self._queues, THREADS + 1)
            open_lanes = [lane for lane in nearest if self.running[lane] < min(free, self._most(lane))]
            if not open_lanes:
                return
            lane = min(open_lanes, key=lambda each: self.running[each])
            self._queues[lane] = self._queues.pop(lane)  # it goes to the back
            job, since = next(iter(self._queues[lane].items()))
            self._remove(job)
            self.running[lane] += 1
            self._threads.submit(self._run, job, lane, time.monotonic() - since)

    def _run(self, job: Job, lane: Hashable, waited: float) -> None:
        try:
            if lane == UNREACHABLE:
                self._work_giving_way(job)
            elif isinstance(lane, type):  # a kind, and no cluster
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
        if len(self._queues.get(UNREACHABLE, ())) > LONG_QUEUE and time.monotonic() < self._gives_way_until:
            rest = (time.thread_time() - before) * MOST_FOR_UNREACHABLE / SHARE_FOR_UNREACHABLE
            self._closed.wait(min(rest, LONGEST_REST_SECONDS))

    def _remove(self, job: Job) -> None:
        lane = self.waiting.pop(job)
        del self._queues[lane][job]
        if not self._queues[lane]:
            del self._queues[lane]

    @staticmethod
    def _most(lane: Hashable) -> int:
        return MOST_FOR_UNREACHABLE if lane == UNREACHABLE else THREADS
