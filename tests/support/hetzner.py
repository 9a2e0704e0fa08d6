"""A stand-in for the Hetzner Cloud API, on loopback, under the real hcloud client.

    with Hetzner() as cloud:
        world.root.create("cloudcredentials/", "key", driver="hetzner", config=cloud.credential)

`calls` lists what it was asked, as "POST /servers". `servers`, `ssh_keys`, `firewalls` and `networks` are lists of the
API's own objects. `refuse_creation` and `break_servers` take a message; `fail` refuses any call; `stop` cuts it off.
No server answers SSH unless `machines` boots one: see tests.support.clouds.without_ssh.
"""

import json
import secrets
import threading
import time

from werkzeug import Request, Response

from .hetzner_project import NoMachines, Project, Refusal
from .loopback import LoopbackService

OWNED = ("servers", "ssh_keys", "firewalls", "networks")


class Hetzner(Project, LoopbackService):
    def __init__(self, machines=None):
        super().__init__(machines or NoMachines())
        self.token, self.read_only = secrets.token_hex(32), False
        self.calls = []
        #: A message with which each request for a server is refused for good.
        self.refuse_creation = None
        #: The most servers that there have been at once.
        self.most_servers = 0
        self.page_size = 50
        #: By call: a function that runs once, just before the call is served.
        self.before = {}
        self._faults, self._lock = [], threading.RLock()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    @property
    def credential(self):
        return {"apiToken": self.token, "endpoint": self.url}

    def holdings(self):
        return [f"{kind} {each['name']}" for kind in OWNED for each in getattr(self, kind)]

    def add_server(self, name, labels=None, **more):
        """One that Moorage did not make."""
        body = {"name": name, "labels": labels or {}, "location": "nbg1", "server_type": "cx23", "image": "debian-12"}
        with self._lock:
            server = self.create_servers(body | more)["server"]
            self.advance()
        return server

    def fail(self, call, status, code, message="refused", *, times=1, headers=None, after_acting=False):
        """Answer the next calls that start like `call` with an error; with `after_acting`, having done the work."""
        self._faults += [(call, Refusal(status, code, message), headers or {}, after_acting)] * times

    def __call__(self, environ, start_response):
        request, headers = Request(environ), {"RateLimit-Limit": 3600, "RateLimit-Reset": int(time.time())}
        call = f"{request.method} {request.path.removeprefix('/v1')}"
        with self._lock:
            self.calls.append(call)
            self.before.pop(call, lambda: None)()
            try:
                if fault := next((each for each in self._faults if call.startswith(each[0])), None):
                    self._faults.remove(fault)
                    _, refusal, more, after_acting = fault
                    headers |= more
                    if after_acting:
                        self._serve(request)
                    raise refusal
                answer = self._serve(request)
                status = 204 if answer is None else 201 if request.method == "POST" else 200
            except Refusal as refusal:
                status, answer = refusal.status, {"error": refusal.error}
            self.most_servers = max(self.most_servers, len(self.servers))
            response = Response(answer and json.dumps(answer), status, headers, mimetype="application/json")
        return response(environ, start_response)

    def _serve(self, request):
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            raise Refusal(401, "unauthorized", "unable to authenticate")
        if request.method == "GET":
            self.advance()
        elif self.read_only:
            raise Refusal(403, "token_readonly", "the token is only allowed to perform GET requests")
        match request.method, request.path.split("/")[1:]:
            case "GET", ["v1", kind] if kind in (*OWNED, "locations", "server_types", "images"):
                return self._page(kind, request.args)
            case "GET", ["v1", kind, number] if kind in (*OWNED, "images", "actions"):
                return {kind[:-1]: self.one(kind, number)}
            case "POST", ["v1", "servers"] if self.refuse_creation:
                raise Refusal(403, "resource_limit_exceeded", self.refuse_creation)
            case "POST", ["v1", kind] if kind in OWNED:
                return getattr(self, f"create_{kind}")(request.json)
            case "POST", ["v1", "servers", number, "actions", command]:
                return self.act(self.one("servers", number), command, request.get_json(silent=True))
            case "DELETE", ["v1", kind, number] if kind in OWNED:
                return self.delete(kind, self.one(kind, number))
        raise Refusal(410, "deprecated_api_endpoint", "API functionality was removed")

    def _page(self, kind, query):
        items = getattr(self, kind)
        for key in ("name", "type", "architecture"):
            items = [each for each in items if key not in query or each[key] in query.getlist(key)]
        if kind == "images" and query.get("include_deprecated", "").lower() != "true":
            items = [each for each in items if not each["deprecation"]]
        for term in filter(None, query.get("label_selector", "").split(",")):
            key, has_value, value = term.partition("=")
            items = [
                each for each in items if key in each["labels"] and (not has_value or each["labels"][key] == value)
            ]
        page, size = query.get("page", 1, int), min(query.get("per_page", 25, int), self.page_size)
        following = page + 1 if page * size < len(items) else None
        pagination = {"page": page, "per_page": size, "next_page": following, "total_entries": len(items)}
        return {kind: items[(page - 1) * size : page * size], "meta": {"pagination": pagination}}
