"""The Go test plug-in, the site that it is downloaded from, and the provider at which it makes machines.

    with Harbour() as harbour:
        driver = harbour.driver()  # needs no database
        config = driver.config_schema.model_validate(harbour.config())
        account = harbour.account(driver)

`harbour.machines` is what the provider holds. Like all plug-ins, this one knows no tags: `tagged` gives None.
"""

import asyncio
import hashlib
import itertools
import json
import shutil
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from django.conf import settings

from nodes.drivers.base import Account
from nodes.drivers.local.hostctl import image
from nodes.drivers.plugin.driver import PluginDriver
from nodes.drivers.plugin.package import Package
from nodes.drivers.plugin.release import Release

from .plugin_build import binary
from .world import new_key

TOKEN = "harbour-token/1"
ANNOTATIONS = {"privateCredentialFields": "apiToken"}
RUNNING, STOPPED = 1, 4


class Site:
    """A web server on loopback. `pages` maps a path to its bytes, or to a status, headers and bytes."""

    def __init__(self):
        self.pages, self.requests = {}, []
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.site = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def answer(self, request, body):
        page = self.pages.get(request.path, (404, {}, b""))
        return page if isinstance(page, tuple) else (200, {}, page)


class Harbour(Site):
    """With a console's `hostctl`, each machine is a local host. Without, it is only a record."""

    def __init__(self, hostctl=None):
        super().__init__()
        self.hostctl, self.token, self.machines, self.numbers = hostctl, TOKEN, {}, itertools.count(1)
        #: What the plug-in last reported of its sandbox.
        self.view = None
        #: Cleared, it holds Create up after the machine is made.
        self.may_boot = threading.Event()
        self.may_boot.set()
        self.packages = []

    def __exit__(self, *_):
        self.may_boot.set()
        super().__exit__()
        for uid in self.packages:
            shutil.rmtree(settings.MOORAGE.cache / "drivers" / uid.hex, ignore_errors=True)

    def publish(self, name="harbour", content=None):
        """The `url` and `checksum` of a NodeDriver. Some names make the plug-in misbehave: see main.go."""
        path = f"/docker-machine-driver-{name}"
        self.pages[path] = content or binary().read_bytes()
        return {"url": self.url + path, "checksum": hashlib.sha256(self.pages[path]).hexdigest()}

    def driver(self, name="harbour", **annotations):
        self.packages.append(uuid.uuid4())
        package = Package(self.packages[-1], **self.publish(name), domains=())

        async def install():
            with package.workspace() as download:
                await package.download(download)
                return await Release.inspect(package, await package.unpack(download, name))

        return PluginDriver(name, package, asyncio.run(install()), ANNOTATIONS | annotations)

    def config(self, **more):
        return {"endpoint": f"{self.url}/api", **more}

    def account(self, driver, token=TOKEN, trusted=True):
        return Account(driver.credential_schema.model_validate({"apiToken": token}), uuid.uuid4(), trusted)

    def answer(self, request, body):
        if not request.path.startswith("/api/"):
            return super().answer(request, body)
        if (given := request.headers["Authorization"]) != f"Bearer {self.token}":
            return 401, {}, f"'{given}' is not valid".encode()
        match request.command, *request.path.split("/")[2:]:
            case "POST", "check":
                self.view, reply = json.loads(body), None
            case "POST", "machines":
                if (order := json.loads(body))["image"] == "unknown":
                    return 422, {}, b"there is no such image"
                reply = self._create(order)
            case method, "machines", number, *action if number in self.machines:
                reply = self._act(number, action[0] if action else method)
            case _:
                return 404, {}, b"no such machine"
        return 200, {}, json.dumps(reply).encode()

    def _create(self, order):
        number, address = f"{next(self.numbers):012}", "127.0.0.2"
        self.machines[number] = {**order, "state": RUNNING}
        if self.hostctl:
            host = {"hostname": order["name"], "authorized_key": order["key"], "host_key": new_key()}
            address = self.hostctl("create", name=number, route_out=False, **host)["address"]
        return {"ID": number, "Address": address, "User": image.USER}

    def _act(self, number, action):
        if action == "GET":
            return self.machines[number]["state"]
        if action == "boot":
            return self.may_boot.wait()
        if self.hostctl:
            self.hostctl("remove" if action == "DELETE" else action, name=number)
        if action == "DELETE":
            return self.machines.pop(number)
        self.machines[number]["state"] = RUNNING if action == "start" else STOPPED
        return None


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        self.server.site.requests.append(f"{self.command} {self.path}")
        status, headers, body = self.server.site.answer(self, self.rfile.read(int(self.headers["Content-Length"] or 0)))
        try:
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                if value is not None:
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            pass  # the client gave up, as some tests make it

    do_GET = do_POST = do_DELETE = serve

    def log_message(self, *_):
        pass
