import secrets
import socket
import time
from collections import deque
from contextlib import suppress

_given_ports = deque(maxlen=100)


def eventually(probe, seconds=60, what=None):
    """The first true value of `probe`. The limit only ends a test that hangs; it measures nothing."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, f"Gave up after {seconds} s: {what() if what else probe}"
        time.sleep(0.1)
    return value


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
