"""The worker process: takes reconcile tasks from Celery, and runs them through the fair queue."""

import socket
import warnings
from typing import Any

from celery import bootsteps, signals
from celery.exceptions import SecurityWarning
from django.apps import apps
from django.db import connection
from prometheus_client import REGISTRY, Gauge, Histogram

from console.celery import app

from .ops import health
from .ops.replicas import presence
from .reconcile import loop, run
from .reconcile.fair_queue import UNREACHABLE, FairQueue, Flow, flow_of
from .resource import queue

RUN_SECONDS = Histogram(
    "moorage_run_seconds", "Duration of reconciler runs", ["kind"], buckets=(0.05, 0.25, 1, 5, 30, 300)
)
# `serve` registers these, so that only workers report them.
RUNS_UNDER_WAY = Gauge("moorage_runs_under_way", "Reconciler runs that have a worker's thread", registry=None)
RUNS_WAITING = Gauge("moorage_runs_waiting", "Reconciler runs that wait for a worker's thread", registry=None)


def _run(label: str, uid: str) -> None:
    model = apps.get_model(label)
    try:
        with RUN_SECONDS.labels(model.__name__).time():
            loop.reconcile(model, uid)
    finally:
        connection.close()


def _flow(label: str, uid: str) -> Flow:
    try:
        return flow_of(apps.get_model(label), uid)
    finally:
        connection.close()


fair_queue = FairQueue(_run, is_unreachable=lambda *job: _flow(*job) == UNREACHABLE)


@app.task(name=queue.TASK)
def reconcile(label: str, uid: str) -> None:
    fair_queue.add((label, uid), _flow(label, uid))


class Heartbeat(bootsteps.StartStopStep):
    """Reports the worker as alive. It runs on the consumer's own timer, so it stops when tasks are not being taken."""

    requires = ("celery.worker.consumer.tasks:Tasks",)
    timer = None

    def start(self, consumer: Any) -> None:
        health.record_heartbeat("worker")
        self.timer = consumer.timer.call_repeatedly(health.HEARTBEAT_SECONDS, health.record_heartbeat, ("worker",))

    def stop(self, consumer: Any) -> None:
        if self.timer:
            self.timer.cancel()


def serve() -> None:
    presence.join("worker")
    RUNS_UNDER_WAY.set_function(lambda: sum(list(fair_queue.running.values())))
    RUNS_WAITING.set_function(lambda: len(fair_queue.waiting))
    REGISTRY.register(RUNS_UNDER_WAY)
    REGISTRY.register(RUNS_WAITING)
    app.steps["consumer"].add(Heartbeat)
    signals.worker_shutting_down.connect(lambda **_: run.stopping.set(), weak=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # Django has configured logging
    warnings.simplefilter("ignore", SecurityWarning)  # running as root is supported, and no task is unpickled
    worker = app.Worker(
        hostname=f"worker@{socket.gethostname()}",
        pool_cls="threads",
        concurrency=2,  # they only sort tasks into the fair queue
        prefetch_multiplier=0,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    try:
        worker.start()
    finally:
        fair_queue.close()
