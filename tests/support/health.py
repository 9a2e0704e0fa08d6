"""Reads the diagnoses of the cluster `c`, and runs its operations."""

import time
from contextlib import contextmanager

from .upgrade import CLUSTER
from .waiting import eventually

#: For a test that breaks a host and needs it to stay broken. A boot ends it.
PAUSE = "touch /run/moorage/pause"
UNPAUSE = "rm -f /run/moorage/pause"
#: A fault must show within this time.
DIAGNOSIS_SECONDS = 120


def diagnosis(console, node):
    return console.get(f"{CLUSTER}nodes/{node}/diagnosis/")


def until_finding(console, node, reason, text=""):
    def found():
        findings = diagnosis(console, node)["findings"]
        return next((each for each in findings if each["reason"] == reason and text in each["cause"]), None)

    started = time.monotonic()
    finding = eventually(found, DIAGNOSIS_SECONDS, lambda: (diagnosis(console, node), console.output[-3000:]))
    print(f"{reason} showed after {time.monotonic() - started:.0f} s")
    return finding


def until_healthy(console, node, seconds=DIAGNOSIS_SECONDS):
    def is_healthy():
        findings = [each for each in diagnosis(console, node)["findings"] if each["reason"] != "KeepsBeingUndone"]
        return not findings and console.node_phases("c")[node] == "Ready"

    eventually(is_healthy, seconds, lambda: (diagnosis(console, node), console.node_phases("c")))


def until_repaired(console, node, text):
    def entries():
        return [each for each in diagnosis(console, node)["repairs"] if text in each["message"]]

    return eventually(entries, DIAGNOSIS_SECONDS, lambda: (diagnosis(console, node), console.output[-3000:]))[-1]


def repair(console, node):
    answer = console.api.post(f"{CLUSTER}nodes/{node}/repair/")
    assert answer.status_code == 202, answer.text


@contextmanager
def drop_in(host, unit, *settings):
    """Gives a unit settings that are not Moorage's."""
    path, restart = f"/etc/systemd/system/{unit}.service.d/test.conf", f"systemctl restart --no-block {unit}"
    host.write(path, "\n".join(["[Service]", *settings, ""]))
    host.run(f"systemctl daemon-reload; {restart}")
    try:
        yield path
    finally:
        host.run(f"rm {path}; systemctl daemon-reload; systemctl reset-failed {unit}; {restart}")


class Operation:
    def __init__(self, console, name):
        self.console, self.route = console, f"{CLUSTER}operations/{name}/"

    @classmethod
    def planned(cls, console, **spec):
        operation = cls(console, console.create(f"{CLUSTER}operations/", "", **spec)["metadata"]["name"])
        operation.until("AwaitingApproval")
        return operation

    @property
    def status(self):
        return self.console.get(self.route)["status"]

    @property
    def steps(self):
        return self.status["plan"]["steps"]

    def post(self, action, **body):
        answer = self.console.api.post(f"{self.route}{action}/", json=body)
        assert answer.status_code == 202, answer.text

    def until(self, phase, seconds=120):
        return self.until_status(lambda status: status["phase"] == phase, seconds, may_stop=phase == "Stopped")

    def until_status(self, holds, seconds=120, may_stop=False):
        def reached():
            status = self.status
            assert "Traceback" not in self.console.output, self.console.output[-5000:]
            assert may_stop or status["phase"] not in ("Stopped", "Failed"), status
            return holds(status) and status

        return eventually(reached, seconds, lambda: (self.status, self.console.log_text("c")[-2000:]))
