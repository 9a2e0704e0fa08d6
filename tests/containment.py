"""Runs a command where it cannot take the machine down, and keeps a record that outlasts a crash.

For root, the command gets its own network (only loopback), its own process ids and a cap on memory. In a pid namespace
no signal reaches another process, `reboot` ends only the namespace, and nothing outlives the run.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from console.environment import Environment

# Names of environment variables.
ISOLATED = "TEST_NETWORK_IS_ISOLATED"
RECORD = "TEST_RECORD"
MEMORY_SHARE = 0.75
RECORDS_KEPT = 20
SAMPLE_SECONDS = 2
EXIT_SECONDS = 10
CGROUPS = Path("/sys/fs/cgroup")
UNSHARE = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
# The shell stays as process 1, to reap orphans. The `exit` stops it from replacing itself with the command.
INIT = ["sh", "-c", 'trap : INT; ip link set lo up && "$@"; exit $?', "sh"]


def run(*arguments):
    """Runs Python with these arguments, and returns its exit status."""
    with _recording(), _memory_cap() as capped:
        isolated = namespaces()
        if isolated:
            os.environ[ISOLATED] = "1"
        log(f"start {' '.join(arguments)}")
        # A shell ignores Ctrl-C in a job that it puts in the background. The tests that send one must not inherit that.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        status = _wait_for(subprocess.Popen([*capped, *isolated, sys.executable, *arguments]))
        log(f"end with status {status}")
    return status


def namespaces():
    """Returns the prefix that gives a command its own network and process ids. It is empty without the privilege."""
    if os.geteuid() == 0 and subprocess.run([*UNSHARE, "true"], capture_output=True).returncode == 0:
        return [*UNSHARE, *INIT]
    return []


def log(text):
    """Adds a line with the free memory to this run's record, and waits until it is on disk."""
    if path := os.environ.get(RECORD):
        free = psutil.virtual_memory().available // 2**20
        with Path(path).open("a") as record:
            record.write(f"{time.strftime('%H:%M:%S')} {free} MiB free: {text}\n")
            record.flush()
            os.fsync(record.fileno())


def _wait_for(process):
    """Ctrl-C reaches the command by itself, which then cleans up. `unshare` ends only on SIGKILL."""
    handlers = {signal.SIGINT: lambda *_: None, signal.SIGTERM: lambda *_: process.kill()}
    before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        return process.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _recording():
    folder = Environment.read().cache / "test-records"
    folder.mkdir(parents=True, exist_ok=True)
    for old in sorted(folder.iterdir())[:-RECORDS_KEPT]:
        old.unlink(missing_ok=True)
    os.environ[RECORD] = str(folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log")
    finished = threading.Event()

    def sample():
        while not finished.wait(SAMPLE_SECONDS):
            log(f"load {os.getloadavg()[0]:.1f}, {len(psutil.pids())} processes")

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield
    finally:
        finished.set()
        sampler.join()


@contextmanager
def _memory_cap():
    """Yields the prefix that starts a command under the cap. It is empty without the privilege."""
    limit = int(psutil.virtual_memory().total * MEMORY_SHARE)
    is_unified = (CGROUPS / "cgroup.controllers").exists()
    if os.geteuid() == 0 and is_unified and Path("/run/systemd/system").is_dir():
        yield ["systemd-run", "--quiet", "--scope", "--collect", f"--property=MemoryMax={limit}"]
        return
    cgroup = (CGROUPS if is_unified else _own_memory_cgroup()) / f"tests-{os.getpid()}"
    try:
        cgroup.mkdir()
        (cgroup / ("memory.max" if is_unified else "memory.limit_in_bytes")).write_text(str(limit))
        capped = ["sh", "-ec", 'echo $$ > "$0"; exec "$@"', str(cgroup / "cgroup.procs")]
    except OSError as error:
        print(f"Running with no cap on memory: {error.strerror}.", flush=True)
        capped = []
    try:
        yield capped
    finally:
        _remove_cgroup(cgroup)


def _remove_cgroup(cgroup):
    """The processes of a killed run take a moment to end, and until then their cgroups cannot be removed."""
    deadline = time.monotonic() + EXIT_SECONDS
    while cgroup.exists() and time.monotonic() < deadline:
        for folder, _, _ in os.walk(cgroup, topdown=False):
            with suppress(OSError):
                Path(folder).rmdir()
        time.sleep(0.05)


def _own_memory_cgroup():
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    return CGROUPS / "memory" / own.get("memory", "").lstrip("/")
