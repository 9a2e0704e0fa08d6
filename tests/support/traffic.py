"""Clients that keep a cluster busy, and record the longest time for which they got no answer."""

import itertools
import threading
import time
from itertools import pairwise

import httpx2 as httpx

from clusters.kube import kubeconfig


class Client(threading.Thread):
    def __init__(self, pause):
        super().__init__(daemon=True)
        self.pause = pause
        self.answered_at = [time.monotonic()]
        self.failures = 0
        self.is_done = threading.Event()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.is_done.set()
        self.join()
        self.answered_at.append(time.monotonic())

    def run(self):
        while not self.is_done.wait(self.pause):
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

    def __init__(self, kubectl, servers, pause=0.1):
        super().__init__(pause)
        connection = kubeconfig.read(kubectl.path.read_text())[1]
        self.http = httpx.Client(verify=connection.tls_context(), trust_env=False, timeout=2)
        self.kubectl, self.servers = kubectl, servers
        self.written = []
        self.server = None
        self.turns = itertools.count()

    def call(self):
        if not self.server:
            servers = self.servers()
            self.server = servers[next(self.turns) % len(servers)]
        server, name = self.server, f"w{time.monotonic_ns()}"
        self.server = None  # until this write has succeeded
        url = f"https://{server}:6443/api/v1/namespaces/default/configmaps"
        self.http.post(url, json={"metadata": {"name": name}}).raise_for_status()
        self.server = server
        self.written.append(name)

    def lost(self, kubectl=None):
        """Returns the acknowledged writes that the cluster no longer has."""
        acknowledged = set(self.written)  # before the list, since it may still be writing
        listed = (kubectl or self.kubectl)("get", "configmaps", "-o", "name").replace("configmap/", "")
        return acknowledged - set(listed.split())


class Caller(Client):
    """Calls a Service at a node's port, on a new connection each time. Given several, it goes on when one fails."""

    def __init__(self, urls, pause=0.1):
        super().__init__(pause)
        self.urls = [urls] if isinstance(urls, str) else urls
        self.http = httpx.Client(trust_env=False, timeout=1, limits=httpx.Limits(max_keepalive_connections=0))

    def call(self):
        self.http.get(self.urls[self.failures % len(self.urls)]).raise_for_status()


def api_servers(console, cluster="c"):
    nodes = console.nodes(cluster).values()
    return [
        node["status"]["rkeNode"]["address"]
        for node in nodes
        if node["spec"]["controlPlane"] and node["status"].get("rkeNode")
    ]
