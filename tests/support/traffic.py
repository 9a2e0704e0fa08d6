"""Clients that keep a cluster busy, and note the longest time for which they got no answer."""

import itertools
import threading
import time
from itertools import pairwise

import httpx2 as httpx

from clusters.kube import kubeconfig

PAUSE_SECONDS = 0.1


class Client(threading.Thread):
    def __init__(self):
        super().__init__(daemon=True)
        self.answered_at, self.failures, self.is_done = [time.monotonic()], 0, threading.Event()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.is_done.set()
        self.join()
        self.answered_at.append(time.monotonic())

    def run(self):
        while not self.is_done.wait(PAUSE_SECONDS):
            try:
                self.call()
                self.answered_at.append(time.monotonic())
            except httpx.HTTPError:
                self.failures += 1

    @property
    def longest_gap(self):
        return max(later - earlier for earlier, later in pairwise(self.answered_at))


class Writer(Client):
    """Creates config maps, and goes on to the next API server when one fails."""

    def __init__(self, kubectl, servers):
        super().__init__()
        connection = kubeconfig.read(kubectl.path.read_text())[1]
        self.http = httpx.Client(verify=connection.tls_context(), trust_env=False, timeout=2)
        self.kubectl, self.servers, self.written, self.server = kubectl, servers, [], None
        self.turns = itertools.count()

    def call(self):
        if not self.server:
            self.server = (known := self.servers())[next(self.turns) % len(known)]
        server, self.server, name = self.server, None, f"w{time.monotonic_ns()}"
        url = f"https://{server}:6443/api/v1/namespaces/default/configmaps"
        self.http.post(url, json={"metadata": {"name": name}}).raise_for_status()
        self.server = server
        self.written.append(name)

    def lost(self, kubectl=None):
        listed = (kubectl or self.kubectl)("get", "configmaps", "-o", "name").replace("configmap/", "")
        return set(self.written) - set(listed.split())


class Caller(Client):
    """Calls a Service at a node's port, on a new connection each time."""

    def __init__(self, url):
        super().__init__()
        self.url = url
        self.http = httpx.Client(trust_env=False, timeout=1, limits=httpx.Limits(max_keepalive_connections=0))

    def call(self):
        self.http.get(self.url).raise_for_status()


def api_servers(console, cluster="c"):
    nodes = console.nodes(cluster).values()
    return [
        node["status"]["rkeNode"]["address"]
        for node in nodes
        if node["spec"]["controlPlane"] and node["status"].get("rkeNode")
    ]
