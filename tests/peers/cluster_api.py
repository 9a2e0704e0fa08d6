"""Cluster API's four managers on a real API server, installed from their components files without pods."""

import base64
import json
from contextlib import suppress

import httpx2 as httpx
import yaml

from clusters.pki import certificates
from tests.support.waiting import eventually, free_port

MANAGERS = ("core", "bootstrap", "control-plane", "infrastructure")
WEBHOOKS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")


def start(peers, server):
    pair = certificates.issue(server.authority, certificates.Request("webhooks", names=("127.0.0.1",)))
    (peers.scratch / "tls.crt").write_text(pair.certificate)
    (peers.scratch / "tls.key").write_text(pair.key)
    ports = {name: (free_port(), free_port()) for name in MANAGERS}
    for name, (port, _) in ports.items():
        components = peers.path(f"cluster-api/{name}-components.yaml").read_text()
        objects = _definitions_and_webhooks(components, port, server.authority.certificate)
        server.kubectl("create", "--validate=false", "-f", "-", stdin="".join(map(json.dumps, objects)))
    for name, (port, health_port) in ports.items():
        peers.start(
            f"cluster-api/{name}",
            f"--webhook-port={port}",
            f"--webhook-cert-dir={peers.scratch}",
            f"--health-addr=127.0.0.1:{health_port}",
            "--diagnostics-address=0",
            "--feature-gates=ClusterTopology=true",
            KUBECONFIG=str(server.kubectl.path),
            POD_IP="127.0.0.1",  # where the in-memory clusters answer
            DOCKER_HOST=f"unix://{peers.scratch}/no-docker",
        )
    for name, (_, health_port) in ports.items():
        _until_ready(peers, f"cluster-api/{name}", health_port)


def _until_ready(peers, name, port):
    def is_ready():
        assert peers.processes[name].poll() is None, peers.log(name)[-3000:]
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/readyz", trust_env=False).is_success

    eventually(is_ready, 180, lambda: peers.log(name)[-3000:])


def _definitions_and_webhooks(components, port, authority):
    """Each webhook is pointed at the manager's port, in place of its Service."""
    for obj in yaml.load_all(components, yaml.CSafeLoader):
        if obj["kind"] == "CustomResourceDefinition":
            hooks = [hook] if (hook := obj["spec"].get("conversion", {}).get("webhook")) else []
        elif obj["kind"] in WEBHOOKS:
            hooks = obj["webhooks"]
        else:
            continue
        for hook in hooks:
            url = f"https://127.0.0.1:{port}{hook['clientConfig']['service']['path']}"
            hook["clientConfig"] = {"url": url, "caBundle": base64.b64encode(authority.encode()).decode()}
        yield obj
