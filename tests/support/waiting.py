import secrets
import socket
import time
import traceback
from collections import deque
from contextlib import suppress
from pathlib import Path

from tests import containment

MIN_PAUSE_SECONDS = 0.05
#: A longer wait goes into the run's record, which so shows where the time went.
NOTED_WAIT_SECONDS = 5
_given_ports = deque(maxlen=100)


def eventually(probe, seconds=60, what=None, max_pause=0.5):
    """The first true value of `probe`. The limit only ends a test that hangs; it measures nothing."""
    started = time.monotonic()
    while not (value := probe()):
        waited = time.monotonic() - started
        assert waited < seconds, f"Gave up after {seconds} s: {what() if what else probe}"
        # Probing ten times a second for long would take the processor from the work that is awaited.
        time.sleep(min(MIN_PAUSE_SECONDS + waited / 10, max_pause))
    if (waited := time.monotonic() - started) > NOTED_WAIT_SECONDS:
        places = [f"{Path(each.filename).name}:{each.lineno}" for each in traceback.extract_stack() if _is_test(each)]
        containment.note(f"waited {waited:.0f} s at {' '.join(places)}")
    return value


def _is_test(frame):
    return Path(frame.filename).name.startswith("test_")


def free_port():
    """Not one of the last few, which may be about to be bound."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        if port not in _given_ports:
            _given_ports.append(port)
            return port


def free_port_with(offset):
    """One that is free with the port `offset` above it. Both are below those that the kernel gives to clients."""
    while True:
        port = 15_000 + secrets.randbelow(15_000)
        with (
            suppress(OSError),
            socket.create_server(("127.0.0.1", port)),
            socket.create_server(("127.0.0.1", port + offset)),
        ):
            return port
