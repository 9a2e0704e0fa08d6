import socket
import time


def eventually(probe, seconds=60, what=None):
    """The first true value of `probe`. The limit only ends a test that hangs; it measures nothing."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, f"Gave up after {seconds} s: {what() if what else probe}"
        time.sleep(0.1)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
