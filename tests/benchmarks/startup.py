"""A warm `./run up` until it says it is ready, and its memory when idle, beside one bare Django process."""

import subprocess
import sys
import time

import psutil

from console.environment import SOURCE_ROOT
from tests.support.console import Console

from .report import check_target, show

IDLE_SECONDS = 15
BARE_DJANGO = "import django; django.setup(); import console.urls; print(flush=True); input()"


def pss_megabytes(processes):
    return sum(process.memory_full_info().pss for process in processes) / 1e6


def measure(runs):
    seconds, memory, bare_seconds, bare_memory = [], [], [], []
    with Console(quiet=True) as console:
        console.entry = [SOURCE_ROOT / "run"]
        console.start().stop()
        for _ in range(runs):
            started = time.monotonic()
            console.start()
            seconds.append(time.monotonic() - started)
            console.get("clusters/")
            time.sleep(IDLE_SECONDS)
            memory.append(pss_megabytes(console.processes()))
            console.stop()

            started = time.monotonic()
            environment = {**console.environment, "DJANGO_SETTINGS_MODULE": "console.settings"}
            pipe = subprocess.PIPE
            with subprocess.Popen(
                [sys.executable, "-c", BARE_DJANGO], env=environment, stdin=pipe, stdout=pipe
            ) as bare:
                bare.stdout.readline()
                bare_seconds.append(time.monotonic() - started)
                bare_memory.append(pss_megabytes([psutil.Process(bare.pid)]))
                bare.kill()
    show("Baseline: loading Moorage's code in one process", bare_seconds)
    show("Baseline: PSS of that process", bare_memory, "MB")
    ready, idle = show("Warm `./run up` until ready", seconds), show("PSS of all its processes, idle", memory, "MB")
    check_target("Seconds until ready", ready, 5)
    check_target("Idle PSS in MB", idle, 400)
