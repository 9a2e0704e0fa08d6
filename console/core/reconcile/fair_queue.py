"""Shares a worker's threads between tenants and clusters, so that a busy or unreachable one delays no other."""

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


class Flow(NamedTuple):
    """A group of jobs that gets one share of the threads, like a flow in Kubernetes' API Priority and Fairness."""

    tenant: Hashable
    #: A cluster's uid, or a model for rows that belong to no cluster.
    subject: Hashable


THREADS = 32
#: A tenant's share of the threads that other tenants are not using.
SHARE_FOR_TENANT = 0.75
#: All unreachable clusters share one flow.
UNREACHABLE = Flow(None, "unreachable")
MAX_FOR_UNREACHABLE = 8
#: Before a job that has waited this long runs, its cluster is checked again: it may have become unreachable.
RECHECK_AFTER_SECONDS = 2

#: A model's label and a row's key.
Job = tuple[str, str]


def flow_of(model: type[Reconciled], uid: str) -> Flow:
    """Returns a row's flow: its tenant, and the cluster that its run may wait on or else its model."""
    if not issubclass(model, TenantResource):
        return Flow(None, model)
    row = model.objects.filter(pk=uid)
    path = model.path_to_cluster
    if path is None:
        return Flow(row.values_list("tenant", flat=True).first(), model)
    tenant, key, phase = row.values_list("tenant", f"{path}pk", f"{path}phase").first() or (None, None, None)
    return UNREACHABLE if phase == "Unavailable" else Flow(tenant, key or model)


class WaitingJobs:
    """One flow's waiting jobs. Kinds take turns, so that a cluster's run does not wait behind a thousand nodes."""

    def __init__(self) -> None:
        #: Each kind's rows, with the time at which each was queued.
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

    def next_job(self) -> tuple[Job, float]:
        """Returns the next job and the time at which it was queued. Its kind moves to the back."""
        label = next(iter(self._by_kind))
        rows = self._by_kind[label] = self._by_kind.pop(label)
        uid, queued_at = next(iter(rows.items()))
        return (label, uid), queued_at


class FairQueue:
    """Runs jobs on a pool of threads.

    The tenant with the fewest running jobs goes next, and within it the flow with the fewest. One flow gets at most
    half of its tenant's share.
    """

    def __init__(
        self, work: Callable[[str, str], object], is_unreachable: Callable[[str, str], bool] = lambda *_: False
    ) -> None:
        self._work, self._is_unreachable = work, is_unreachable
        self._threads = ThreadPoolExecutor(THREADS, "run")
        self._lock = threading.Lock()
        #: Each tenant's flows that have jobs waiting.
        self._queues: dict[Hashable, dict[Flow, WaitingJobs]] = {}
        self._closed = False
        self.waiting: dict[Job, Flow] = {}
        self.running: Counter[Flow] = Counter()

    def add(self, job: Job, flow: Flow) -> None:
        """A job that is already waiting keeps its place, unless its flow has changed."""
        with self._lock:
            if self.waiting.get(job, flow) != flow:
                self._remove(job)
            self.waiting[job] = flow
            self._queues.setdefault(flow.tenant, {}).setdefault(flow, WaitingJobs()).add(job)
            self._dispatch()

    def close(self) -> None:
        """Waits for the running jobs. The sweep will resend the waiting ones."""
        with self._lock:
            self._closed = True
        self._threads.shutdown()

    def _dispatch(self) -> None:
        while not self._closed and (flow := self._next_flow()):
            # The tenant and the flow both move to the back.
            queues = self._queues[flow.tenant] = self._queues.pop(flow.tenant)
            queues[flow] = queues.pop(flow)
            job, queued_at = queues[flow].next_job()
            self._remove(job)
            self.running[flow] += 1
            self._threads.submit(self._run, job, flow, time.monotonic() - queued_at)

    def _next_flow(self) -> Flow | None:
        free = THREADS - self.running.total()
        by_tenant = Counter[Hashable]()
        for flow, count in self.running.items():
            by_tenant[flow.tenant] += count
        # Of THREADS + 1 tenants or flows, at least one has no running job, so there is no need to look further.
        for tenant in sorted(islice(self._queues, THREADS + 1), key=lambda tenant: by_tenant[tenant]):
            room = math.ceil(SHARE_FOR_TENANT * (free + by_tenant[tenant])) - by_tenant[tenant]
            candidates = islice(self._queues[tenant], THREADS + 1)
            eligible = [flow for flow in candidates if self.running[flow] < min(room, self._max_threads(flow))]
            if eligible:
                return min(eligible, key=lambda flow: self.running[flow])
        return None

    def _run(self, job: Job, flow: Flow, waited: float) -> None:
        try:
            is_for_cluster = flow != UNREACHABLE and not isinstance(flow.subject, type)
            if is_for_cluster and waited > RECHECK_AFTER_SECONDS and self._is_unreachable(*job):
                self.add(job, UNREACHABLE)
            else:
                self._work(*job)
        except Exception:
            logger.exception("The run of %s %s crashed, and the sweep will send it again", *job)
        finally:
            with self._lock:
                self.running -= Counter([flow])
                self._dispatch()

    def _remove(self, job: Job) -> None:
        flow = self.waiting.pop(job)
        queues = self._queues[flow.tenant]
        queues[flow].remove(job)
        if not queues[flow]:
            del queues[flow]
        if not queues:
            del self._queues[flow.tenant]

    @staticmethod
    def _max_threads(flow: Flow) -> int:
        return MAX_FOR_UNREACHABLE if flow == UNREACHABLE else THREADS
