"""What the stand-ins for GKE and AKS share: tokens, faults, one operation at a time, and nodes in a real API server.

An operation runs for `polls_per_operation` reads, or until `paused` is cleared. `started` lists the operations that
were accepted, and `conflicts` counts those that came too early. A stand-in holds at most one cluster.
"""

import json
import secrets
import ssl
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import httpx2 as httpx
from werkzeug import Request, Response

from .api_server import ADMIN_TOKEN
from .loopback import LoopbackService
from .objects import node_object

#: Each minor version has two patches.
RELEASES = ("1.32.4", "1.32.9", "1.33.1", "1.33.5", "1.34.0", "1.34.3")
DEFAULT_RELEASE = "1.33.5"
NODE_MARK = "stand-in.test/pool"


class Refusal(Exception):
    def __init__(self, status, code, message, headers=None):
        self.status, self.code, self.message, self.headers = status, code, message, headers or {}


@dataclass
class Operation:
    title: str
    on_success: Callable[[], None]
    on_failure: Callable[[str], None]
    error: str = ""
    reads: int = 0
    is_done: bool = False
    id: str = field(default_factory=lambda: f"operation-{secrets.token_hex(6)}")


def parts(version):
    return [int(each) for each in version.partition("-")[0].split(".")]


def release(version):
    """The newest that a version such as 1.34 stands for, or None."""
    asked = parts(version or DEFAULT_RELEASE)
    return next((each for each in reversed(RELEASES) if parts(each)[: len(asked)] == asked), None)


def is_one_step(running, wanted):
    return parts(running) <= parts(wanted) and parts(wanted)[1] <= parts(running)[1] + 1


class HostedCloud(LoopbackService):
    def __init__(self, api_server):
        self.api_server, self.cluster = api_server, None
        self.calls, self.started, self.conflicts = [], [], 0
        #: When each token ends.
        self.tokens, self.token_seconds = {}, 3600
        self.operations, self.running, self.paused, self.polls_per_operation = {}, None, False, 1
        #: The message with which the next operation fails.
        self.break_next = ""
        #: Runs once, when the next operation has begun and its answer is not yet sent.
        self.on_start = None
        self._faults, self._lock, self._nodes = [], threading.RLock(), {}
        trust = ssl.create_default_context(cadata=api_server.authority.certificate)
        headers = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
        self.kubernetes = httpx.Client(
            base_url=api_server.url, verify=trust, headers=headers, trust_env=False, timeout=60
        )

    def __exit__(self, *_):
        self.stop()
        self.cluster = None
        self.register_nodes()
        self.kubernetes.close()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def fail(self, method, status, code, message="refused", *, times=1, headers=None, after_acting=False):
        """Answer the API's next calls of this HTTP method with an error; with `after_acting`, having done the work."""
        self._faults += [(method, Refusal(status, code, message, headers), after_acting)] * times

    def new_token(self):
        return secrets.token_urlsafe(24)

    def grant(self):
        token = self.new_token()
        self.tokens[token] = time.time() + self.token_seconds
        return {"access_token": token, "expires_in": self.token_seconds, "token_type": "Bearer"}

    def require_idle(self):
        if self.running:
            self.conflicts += 1
            raise self.conflict()

    def begin(self, title, on_success=lambda: None, on_failure=lambda error: None):
        self.running = operation = Operation(title, on_success, on_failure, self.break_next)
        self.operations[operation.id], self.break_next = operation, ""
        self.started.append(title)
        hook, self.on_start = self.on_start, None
        if hook:
            hook()
        return operation

    def finish(self):
        with self._lock:
            operation, self.running = self.running, None
            operation.is_done = True
            if operation.error:
                operation.on_failure(operation.error)
            else:
                operation.on_success()
            self.register_nodes()

    def register_nodes(self):
        """Create and delete Node objects to match the pools, as the kubelets would."""
        wanted = {
            f"{pool}-{number}": (version, {**labels, NODE_MARK: pool})
            for pool, (count, version, labels) in self.pools().items()
            for number in range(count)
        }
        for name in (name for name in self._nodes if self._nodes[name] != wanted.get(name)):
            self.kubernetes.delete(f"/api/v1/nodes/{name}").raise_for_status()
        for name in (name for name in wanted if self._nodes.get(name) != wanted[name]):
            node, (version, labels) = node_object(name), wanted[name]
            room = {"cpu": "4", "memory": "16Gi", "pods": "110"}
            node["metadata"]["labels"] = labels
            node["status"] |= {"nodeInfo": {"kubeletVersion": f"v{version}"}, "capacity": room, "allocatable": room}
            self.kubernetes.post("/api/v1/nodes", json=node).raise_for_status()
        self._nodes = wanted

    def __call__(self, environ, start_response):
        request = Request(environ)
        with self._lock:
            self.calls.append(f"{request.method} {request.path}")
            try:
                status, body, headers = self.sign_in(request) if request.path.endswith("/token") else self._api(request)
            except Refusal as refusal:
                status, body, headers = refusal.status, self.error_body(refusal), refusal.headers
            response = Response(body and json.dumps(body), status, headers, mimetype="application/json")
        return response(environ, start_response)

    def _api(self, request):
        if self.tokens.get(request.headers.get("Authorization", "").removeprefix("Bearer "), 0) < time.time():
            raise self.unauthenticated()
        if fault := next((each for each in self._faults if each[0] == request.method), None):
            self._faults.remove(fault)
            if fault[2]:
                self.serve(request)
            raise fault[1]
        if request.method == "GET" and self.running and not self.paused:
            self.running.reads += 1
            if self.running.reads > self.polls_per_operation:
                self.finish()
        return self.serve(request)
