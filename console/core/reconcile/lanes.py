"""Shares a worker's threads between clusters, so that one which is slow or dead holds up no other."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from ..models import Reconciled

logger = logging.getLogger("moorage.reconcile")

THREADS = 32
#: All clusters that are out of reach share one lane, with this many threads.
UNREACHABLE, MOST_FOR_UNREACHABLE = "unreachable", 8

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

    def __init__(self, work: Callable[[str, str], object]) -> None:
        self._work, self._threads, self._lock = work, ThreadPoolExecutor(THREADS, "run"), threading.Lock()
        self._queues: dict[Hashable, dict[Job, None]] = {}
        self._is_closed = False
        self.waiting: dict[Job, Hashable] = {}
        self.running: Counter[Hashable] = Counter()

    def add(self, job: Job, lane: Hashable) -> None:
        """A job that is already waiting keeps its place, unless its lane has changed."""
        with self._lock:
            if self.waiting.get(job, lane) != lane:
                self._remove(job)
            self.waiting[job] = lane
            self._queues.setdefault(lane, {})[job] = None
            self._start_what_fits()

    def close(self) -> None:
        """Waits for the runs under way. The sweep sends the rest again."""
        with self._lock:
            self._is_closed = True
        self._threads.shutdown()

    def _start_what_fits(self) -> None:
        while not self._is_closed:
            free = THREADS - self.running.total()
            # Among so many, one is sure to have no run.
            nearest = islice(self._queues, THREADS + 1)
            open_lanes = [lane for lane in nearest if self.running[lane] < min(free, self._most(lane))]
            if not open_lanes:
                return
            lane = min(open_lanes, key=lambda each: self.running[each])
            self._queues[lane] = self._queues.pop(lane)  # it goes to the back
            self._remove(job := next(iter(self._queues[lane])))
            self.running[lane] += 1
            self._threads.submit(self._run, job, lane)

    def _run(self, job: Job, lane: Hashable) -> None:
        try:
            self._work(*job)
        except Exception:
            logger.exception("The run of %s %s broke off, and the sweep will send it again", *job)
        finally:
            with self._lock:
                self.running -= Counter([lane])
                self._start_what_fits()

    def _remove(self, job: Job) -> None:
        lane = self.waiting.pop(job)
        del self._queues[lane][job]
        if not self._queues[lane]:
            del self._queues[lane]

    @staticmethod
    def _most(lane: Hashable) -> int:
        return MOST_FOR_UNREACHABLE if lane == UNREACHABLE else THREADS
