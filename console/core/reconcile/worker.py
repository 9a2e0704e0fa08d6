"""The Celery side of the loop."""

import socket
import warnings
from typing import Any

from celery import bootsteps, signals
from celery.exceptions import SecurityWarning
from django.apps import apps
from django.db import connection

from console.celery import app

from .. import health
from . import loop, queue, run


@app.task(name=queue.TASK)
def reconcile(label: str, uid: str) -> None:
    try:
        loop.reconcile(apps.get_model(label), uid)
    finally:
        connection.close()


class Heartbeat(bootsteps.StartStopStep):
    """Runs on the consumer's own timer, so it beats only while tasks are being taken."""

    requires = ("celery.worker.consumer.tasks:Tasks",)
    timer = None

    def start(self, consumer: Any) -> None:
        health.beat("worker")
        self.timer = consumer.timer.call_repeatedly(health.HEARTBEAT_SECONDS, health.beat, ("worker",))

    def stop(self, consumer: Any) -> None:
        if self.timer:
            self.timer.cancel()


def serve() -> None:
    app.steps["consumer"].add(Heartbeat)
    signals.worker_shutting_down.connect(lambda **_: run.stopping.set(), weak=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # Django has done it
    warnings.simplefilter("ignore", SecurityWarning)  # about root, which is supported; no task is unpickled
    app.Worker(
        hostname=f"worker@{socket.gethostname()}",
        pool_cls="threads",
        concurrency=run.THREADS,
        prefetch_multiplier=0,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    ).start()
