"""Node objects as kubelets report them, on an API server that has no kubelet."""

import asyncio
import ssl
from datetime import UTC, datetime

import httpx2 as httpx

from .api_server import ADMIN_TOKEN

CAPACITY = {"cpu": "8", "ephemeral-storage": "101430960Ki", "hugepages-2Mi": "0", "memory": "32863040Ki", "pods": "110"}
FACTS = {
    "architecture": "amd64",
    "containerRuntimeVersion": "containerd://1.7.27",
    "kernelVersion": "6.1.0-37-amd64",
    "kubeProxyVersion": "",
    "kubeletVersion": "v1.34.3",
    "operatingSystem": "linux",
    "osImage": "Debian GNU/Linux 12 (bookworm)",
}
PRESSURES = ("MemoryPressure", "DiskPressure", "PIDPressure")


def node_name(number):
    return f"node-{number:05}"


def _condition(type, status, reason, message, **times):
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return {"type": type, "status": status, "reason": reason, "message": message, "lastHeartbeatTime": now, **times}


def node(number):
    """Returns a Node with no address, so that the API server never connects to it."""
    name, since = node_name(number), {"lastTransitionTime": "2026-01-01T00:00:00Z"}
    labels = {"kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux", "kubernetes.io/hostname": name}
    conditions = [
        _condition(type, "False", f"KubeletHasNo{type}", f"kubelet has no {type}", **since) for type in PRESSURES
    ]
    images = [f"registry.invalid/team/app-{image}" for image in range(10)]
    return {
        "metadata": {"name": name, "labels": labels | {"topology.kubernetes.io/zone": f"zone-{number % 3}"}},
        "spec": {"podCIDR": f"10.{number >> 8}.{number & 255}.0/24"},
        "status": {
            "capacity": CAPACITY,
            "allocatable": CAPACITY,
            "conditions": [*conditions, _condition("Ready", "True", "KubeletReady", "kubelet is ready", **since)],
            "nodeInfo": FACTS | dict.fromkeys(("bootID", "machineID", "systemUUID"), f"{number:032x}"),
            "images": [
                {"names": [f"{image}@sha256:{'5e' * 32}", f"{image}:1.0"], "sizeBytes": 10**8} for image in images
            ],
        },
    }


def small_node(number):
    """Returns a Node with only a name, a capacity and the condition Ready."""
    ready = _condition("Ready", "True", "KubeletReady", "kubelet is ready")
    return {"metadata": {"name": node_name(number)}, "status": {"capacity": CAPACITY, "conditions": [ready]}}


class Kubelets:
    """Sends the requests that kubelets would. Use it in `async with`."""

    def __init__(self, server):
        trust = ssl.create_default_context(cadata=server.authority.certificate)
        self.semaphore = asyncio.Semaphore(8)
        # Each answer would otherwise hold the whole node.
        brief = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
        headers = {"Authorization": f"Bearer {ADMIN_TOKEN}", "Accept": brief}
        self.http = httpx.AsyncClient(base_url=f"{server.url}/api/v1/", verify=trust, headers=headers, timeout=120)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self.http.aclose()

    async def register(self, numbers, build=node):
        await asyncio.gather(*(self._send("POST", "nodes", build(number)) for number in numbers))

    async def report(self, number, is_ready=True, version=FACTS["kubeletVersion"]):
        """With the default arguments, this is only a heartbeat."""
        cause = ("KubeletReady", "kubelet is ready") if is_ready else ("KubeletNotReady", "PLEG is not healthy")
        status = {"conditions": [_condition("Ready", str(is_ready), *cause)], "nodeInfo": {"kubeletVersion": version}}
        merging = {"Content-Type": "application/strategic-merge-patch+json"}
        await self._send("PATCH", f"nodes/{node_name(number)}/status", {"status": status}, merging)

    async def _send(self, method, route, body, headers=None):
        async with self.semaphore:
            (await self.http.request(method, route, json=body, headers=headers)).raise_for_status()


def as_kubelets(server, work):
    async def run():
        async with Kubelets(server) as kubelets:
            return await work(kubelets)

    return asyncio.run(run())
