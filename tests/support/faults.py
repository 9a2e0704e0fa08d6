"""Faults for a replicated console, and users who keep making changes meanwhile."""

import itertools
import os
import re
import signal
import time

import httpx2 as httpx
import redis

from .kubelets import as_kubelets, node_name
from .twin import twin_kubeconfig
from .waiting import eventually

SEED = int(os.environ.get("FAULT_SEED", "1"))
NODES = 4
CLUSTERS = ("east", "west", "north")
LIMIT = 12


class Faults:
    """Each public method injects a fault, calls `meanwhile` to make changes, and then ends the fault."""

    def __init__(self, console, server, random):
        self.console, self.server, self.random = console, server, random

    def kill_the_leader(self, meanwhile):
        self._kill(self.console.leader(), meanwhile)

    def kill_a_worker(self, meanwhile):
        self._kill(("worker", self.random.randrange(2)), meanwhile)

    def kill_a_web_process(self, meanwhile):
        self._kill(("web", self.random.randrange(2)), meanwhile)

    def flush_valkey(self, meanwhile):
        meanwhile()
        redis.from_url(self.console.outside.broker_url).flushall()

    def restart_valkey(self, meanwhile):
        os.kill(self.console.valkey.child.process.pid, signal.SIGKILL)
        meanwhile()
        self.console.restart_server(self.console.valkey, signal.SIGKILL)

    def restart_postgresql(self, meanwhile):
        meanwhile()
        self.console.restart_server(self.console.postgres, signal.SIGQUIT)  # with no checkpoint, as in a crash

    def pause_a_worker_past_its_lease(self, meanwhile):
        self._pause(("worker", self.random.randrange(2)), meanwhile)

    def pause_the_leader(self, meanwhile):
        self._pause(self.console.leader(), meanwhile)

    def expire_the_watches(self, meanwhile):
        """The watchers miss changes, and the API server then no longer has them."""
        watchers = [self.console.replicas["watch", number] for number in (0, 1)]
        for watcher in watchers:
            watcher.send_signal(signal.SIGSTOP)
        self.server.stop()
        self.server.start()
        for watcher in watchers:
            watcher.send_signal(signal.SIGCONT)
        meanwhile()

    def _kill(self, replica, meanwhile):
        meanwhile()
        self.console.kill(replica)
        meanwhile()
        self.console.launch(replica)

    def _pause(self, replica, meanwhile):
        meanwhile()
        self.console.replicas[replica].send_signal(signal.SIGSTOP)
        paused_at = time.monotonic()
        meanwhile()
        eventually(lambda: replica not in self.console.states() and time.monotonic() - paused_at > 12)
        meanwhile()
        self.console.replicas[replica].send_signal(signal.SIGCONT)


class Users:
    """Makes random changes, and remembers the accepted ones. One API server is registered as three clusters."""

    def __init__(self, console, server, random):
        self.console, self.server, self.random = console, server, random
        self.quotas, self.labels, self.ready = {}, {}, dict.fromkeys(range(NODES), True)
        self.refused, self._web_ports = 0, itertools.cycle(console.ports)
        as_kubelets(server, lambda kubelets: kubelets.register(range(NODES)))
        for name in CLUSTERS:
            text = server.kubeconfig() if name == "east" else twin_kubeconfig(server)
            console.create("clusters/", name, importedConfig={"kubeconfig": text})
        for name in CLUSTERS:
            console.until_phase(f"clusters/{name}/", "Ready")
        console.create("projects/", "shop", clusters={"east": {"hard": {"cpu": LIMIT}}})

    def work(self):
        for change in self.random.choices((self._set_a_quota, self._label_a_node, self._toggle_node_readiness), k=5):
            change()

    def differences(self):
        """Returns the differences between what was accepted, what the cluster has, and what pages show."""
        kubectl, console = self.server.kubectl, self.console
        real = kubectl.get("resourcequotas", "--all-namespaces")["items"]
        nodes = {item["metadata"]["name"]: item["metadata"]["labels"] for item in kubectl.get("nodes")["items"]}
        stored = console.get("projects/shop/namespaces/")["items"]
        words = {node_name(number): "Ready" if ready else "Not ready" for number, ready in self.ready.items()}
        pairs = {
            "real quotas": ({item["metadata"]["namespace"]: _cpu(item) for item in real}, self.quotas),
            "records": ({item["metadata"]["name"]: _cpu(item) for item in stored}, self.quotas),
            "labels": ({name: labels["turn"] for name, labels in nodes.items() if "turn" in labels}, self.labels),
            **{f"the page of {name}": (self._shown(name), words) for name in CLUSTERS},
        }
        return {title: pair for title, pair in pairs.items() if pair[0] != pair[1]}

    def request(self, method, route, body):
        """Retries at the other web process until there is an answer, as a careful client would."""

        def attempt():
            try:
                answer = self.console.api.request(
                    method, f"http://127.0.0.1:{next(self._web_ports)}/api/v1/{route}", json=body
                )
            except httpx.TransportError:
                return None
            return [answer] if answer.status_code < 500 else None

        return eventually(attempt, 120)[0]

    def _set_a_quota(self):
        name, cpu = f"team-{self.random.randrange(5)}", self.random.randrange(1, 7)
        route = "projects/shop/namespaces/"
        body = {"metadata": {"name": name}, "spec": {"hard": {"cpu": cpu}}}
        fits = sum({**self.quotas, name: cpu}.values()) <= LIMIT
        answer = (
            self.request("PATCH", f"{route}{name}/", body) if name in self.quotas else self.request("POST", route, body)
        )
        assert answer.is_success == fits, answer.text
        if fits:
            self.quotas[name] = cpu
        else:
            self.refused += 1

    def _label_a_node(self):
        name, value = node_name(self.random.randrange(NODES)), str(self.random.randrange(1000))
        self.request(
            "PATCH", f"clusters/east/nodes/{name}/", {"spec": {"desiredNodeLabels": {"turn": value}}}
        ).raise_for_status()
        self.labels[name] = value

    def _toggle_node_readiness(self):
        number = self.random.randrange(NODES)
        self.ready[number] = not self.ready[number]
        as_kubelets(self.server, lambda kubelets: kubelets.report(number, self.ready[number]))

    def _shown(self, cluster):
        page = self.console.pages.get(f"/clusters/{cluster}/nodes/").raise_for_status().text
        return dict(re.findall(r'class="name"[^>]*>(node-\d+)<.*?class="state .*?</svg>([^<]+)<', page, re.DOTALL))


def _cpu(quota):
    hard = quota["spec"]["hard"]
    return int(hard.get("cpu") or hard["requests.cpu"])
