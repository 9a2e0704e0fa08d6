"""A stand-in for Cluster API's controllers, on a real API server. Its machines are Nodes on a second one."""

import base64
import itertools
import threading
from collections import defaultdict
from contextlib import contextmanager

import httpx2 as httpx

from clusters.kube.connection import Connection

from .api_server import ADMIN_TOKEN
from .cluster_api_kinds import GROUPS, INVENTORY, PROVIDERS, definition, reference
from .waiting import eventually

NAME_LABEL, POOL_LABEL = "cluster.x-k8s.io/cluster-name", "topology.cluster.x-k8s.io/deployment-name"
REVISION = "machinedeployment.clusters.x-k8s.io/revision"
ROOM = {"cpu": "4", "memory": "8Gi", "pods": "110"}


def _client(server):
    trust = Connection(server=server.url, ca=server.authority.certificate).tls_context()
    headers = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
    return httpx.Client(base_url=server.url, verify=trust, headers=headers, trust_env=False, timeout=30)


def _numbers(version):
    return tuple(map(int, version.removeprefix("v").split(".")))


class ClusterApi:
    """Each `tick` adds or removes at most one machine of each pool. `faults` lists what would have broken a cluster."""

    def __init__(self, management, workload):
        self.management, self.workload = management, workload
        self.http, self.nodes = _client(management), _client(workload)
        self.api, self.is_held, self.faults = None, False, []
        #: While it is set, no topology is applied, as when its ClusterClass is missing.
        self.topology_error = ""
        self.machines, self.serials = defaultdict(list), itertools.count(1)
        #: The shapes that each pool's machines have had, in order. Each has a MachineSet.
        self.revisions = defaultdict(list)
        self._apply("apis/apiextensions.k8s.io/v1/customresourcedefinitions", self._inventory_definition())
        self.serve("v1beta2")
        for type, name, version in PROVIDERS:
            self.install(type, name, version)

    def serve(self, api):
        if api != self.api:
            self.api = api
            for kind, group in GROUPS.items():
                crd = definition(kind, group, ["v1beta1", "v1beta2"], api)
                self._apply("apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)
            eventually(lambda: all(self._is_served(kind, group) for kind, group in GROUPS.items()))

    def install(self, type, name, version):
        metadata = {"name": f"{type.lower()}-{name}"}
        provider = {"apiVersion": f"{INVENTORY}/v1alpha3", "kind": "Provider", "metadata": metadata}
        route = f"apis/{INVENTORY}/v1alpha3/namespaces/kube-system/providers"
        self._apply(route, {**provider, "type": type, "providerName": name, "version": version})

    def route(self, kind, namespace=None):
        base = f"apis/{GROUPS[kind]}/{self.api}" if kind in GROUPS else "api/v1"
        return f"{base}/{f'namespaces/{namespace}/' if namespace else ''}{kind.lower()}s"

    def all(self, kind, namespace=None):
        return self.http.get(self.route(kind, namespace)).raise_for_status().json()["items"]

    def names(self, namespace):
        return {
            f"{kind} {each['metadata']['name']}" for kind in (*GROUPS, "Secret") for each in self.all(kind, namespace)
        }

    def get(self, kind, namespace, name):
        answer = self.http.get(f"{self.route(kind, namespace)}/{name}")
        return None if answer.status_code == 404 else answer.raise_for_status().json()

    def put(self, kind, namespace, name, labels=None, **body):
        head = {"apiVersion": f"{GROUPS[kind]}/{self.api}" if kind in GROUPS else "v1", "kind": kind}
        return self._apply(self.route(kind, namespace), {**head, "metadata": {"name": name, "labels": labels}, **body})

    def patch(self, kind, namespace, name, below="", **body):
        headers = {"Content-Type": "application/merge-patch+json"}
        self.http.patch(f"{self.route(kind, namespace)}/{name}{below}", json=body, headers=headers).raise_for_status()

    def delete(self, kind, namespace, name):
        assert self.http.delete(f"{self.route(kind, namespace)}/{name}").status_code in (200, 202, 404)

    def issue_kubeconfig(self, namespace, name, text=None):
        text = text or self.workload.kubeconfig(self.workload.client_certificate())
        data = {"value": base64.b64encode(text.encode()).decode()}
        self.put(
            "Secret", namespace, f"{name}-kubeconfig", {NAME_LABEL: name}, type="cluster.x-k8s.io/secret", data=data
        )

    def clear(self, namespace):
        for cluster in self.all("Cluster", namespace):
            self.patch("Cluster", namespace, cluster["metadata"]["name"], metadata={"finalizers": None})
        self.http.delete(self.route("Cluster", namespace))
        self.nodes.delete("api/v1/nodes")
        self.machines.clear()

    @contextmanager
    def running(self):
        stop = threading.Event()

        def loop():
            while not stop.wait(0.4):
                try:
                    self.tick()
                except Exception as error:
                    self.faults.append(repr(error))

        thread = threading.Thread(target=loop, daemon=True)
        thread.start()
        try:
            yield self
        finally:
            stop.set()
            thread.join()

    def tick(self):
        for cluster in self.all("Cluster"):
            namespace, name = cluster["metadata"]["namespace"], cluster["metadata"]["name"]
            if cluster["metadata"].get("deletionTimestamp"):
                self._tear_down(cluster, namespace, name)
            elif not cluster["metadata"].get("finalizers"):
                self.patch("Cluster", namespace, name, metadata={"finalizers": ["cluster.cluster.x-k8s.io"]})
            else:
                self._build(cluster, namespace, name)

    def _build(self, cluster, namespace, name):
        if cluster["spec"].get("topology") and not self.topology_error:
            self._expand(cluster["spec"]["topology"], namespace, name)
        plane = self.get("KubeadmControlPlane", namespace, f"{name}-control-plane")
        running = plane and self._roll(plane, plane["spec"]["version"], plane["spec"].get("machineTemplate", {}))
        for pool in self._pools(namespace, name) if running else []:
            if pool["metadata"].get("deletionTimestamp"):
                self._drain(pool)
                continue
            if not pool["metadata"].get("finalizers"):
                finalizers = {"finalizers": ["cluster.x-k8s.io/machinedeployment"]}
                self.patch("MachineDeployment", namespace, pool["metadata"]["name"], metadata=finalizers)
            machine = pool["spec"]["template"]["spec"]
            if _numbers(machine["version"]) > _numbers(running):
                self.faults.append(f"{pool['metadata']['name']} is newer than its control plane")
            self._roll(pool, machine["version"], machine)
        if running and not self.get("Secret", namespace, f"{name}-kubeconfig"):
            self.issue_kubeconfig(namespace, name)
        status = self._cluster_status(bool(running))
        if cluster["spec"].get("topology"):
            status["conditions"].append(self._topology_condition(cluster, running))
        self.patch("Cluster", namespace, name, "/status", status=status)

    def _topology_condition(self, cluster, running):
        condition = {"type": "TopologyReconciled", "observedGeneration": cluster["metadata"]["generation"]}
        if self.topology_error:
            return condition | {"status": "False", "reason": "ReconcileFailed", "message": self.topology_error}
        if running not in (None, cluster["spec"]["topology"]["version"]):
            return condition | {"status": "False", "reason": "ClusterUpgrading", "message": "An upgrade is under way"}
        return condition | {"status": "True", "reason": "ReconcileSucceeded"}

    def _drain(self, pool):
        """A deleted pool stays until its last machine is gone."""
        namespace, name = pool["metadata"]["namespace"], pool["metadata"]["name"]
        if not (machines := self.machines[namespace, name]):
            self._release(pool)
        elif not self.is_held:
            self._remove(machines, machines[0])

    def _cluster_status(self, is_up):
        is_new = self.api == "v1beta2"
        plane = {"type": "ControlPlaneAvailable" if is_new else "ControlPlaneReady", "status": str(is_up)}
        if not is_up:
            plane |= {"reason": "WaitingForMachines", "message": "Waiting for the first machine"}
            plane |= {} if is_new else {"severity": "Info"}
        conditions = [{"type": "InfrastructureReady", "status": "True"}, plane]
        if is_new:
            return {"conditions": conditions, "initialization": {"controlPlaneInitialized": is_up}}
        return {"conditions": [*conditions, {"type": "ControlPlaneInitialized", "status": str(is_up)}]}

    def _expand(self, topology, namespace, name):
        """The topology's controller, which holds pools back until the control plane has the version."""
        spec = {"version": topology["version"], **topology["controlPlane"]}
        plane = self.put("KubeadmControlPlane", namespace, f"{name}-control-plane", spec=spec)
        link = reference(self.api, "KubeadmControlPlane", f"{name}-control-plane")
        self.patch("Cluster", namespace, name, spec={"controlPlaneRef": link})
        machine = {"version": plane.get("status", {}).get("version") or topology["version"]}
        for pool in topology["workers"]["machineDeployments"]:
            spec = {"clusterName": name, "replicas": pool["replicas"], "template": {"spec": machine}}
            self.put("MachineDeployment", namespace, f"{pool['name']}-x7k2p", {POOL_LABEL: pool["name"]}, spec=spec)

    def _roll(self, owner, version, machine):
        """Returns the lowest version that its machines run."""
        kind, namespace, name = owner["kind"], owner["metadata"]["namespace"], owner["metadata"]["name"]
        template = machine.get("infrastructureRef", {}).get("name")
        if template and not self.get("LabMachineTemplate", namespace, template):
            self.faults.append(f"{name} needs the template {template}")
        machines, shape, wanted = self.machines[namespace, name], (version, template), owner["spec"].get("replicas", 1)
        outdated = [each for each in machines if each[1] != shape]
        # A pool's controller makes the new MachineSet first, and only later sees that the old machines are outdated.
        is_lagging = kind == "MachineDeployment" and outdated and shape not in self.revisions[namespace, name]
        if self.is_held or is_lagging:
            pass
        elif len(machines) > wanted:
            self._remove(machines, (outdated or machines)[0])
        elif len(machines) < wanted or outdated:
            machines.append((self._add_node(name, version, kind == "KubeadmControlPlane"), shape))
        lowest = min((each[1][0] for each in machines), key=_numbers, default=None)
        if kind == "MachineDeployment":
            self._write_machine_sets(owner, shape)
        up_to_date = len(machines) if is_lagging else sum(each[1] == shape for each in machines)
        counts = {
            "replicas": len(machines),
            "readyReplicas": len(machines),
            "upToDateReplicas" if self.api == "v1beta2" else "updatedReplicas": up_to_date,
        }
        status = {key: count or None for key, count in counts.items()}
        status |= {"observedGeneration": owner["metadata"]["generation"], "version": lowest}
        self.patch(kind, namespace, name, "/status", status=status)
        return lowest

    def _write_machine_sets(self, pool, shape):
        namespace, name = pool["metadata"]["namespace"], pool["metadata"]["name"]
        shapes = self.revisions[namespace, name]
        if shape not in shapes:
            shapes.append(shape)
            owner = {key: pool[key] for key in ("apiVersion", "kind")} | {"name": name, "uid": pool["metadata"]["uid"]}
            metadata = {"annotations": {REVISION: str(len(shapes))}, "ownerReferences": [owner]}
            self.put("MachineSet", namespace, f"{name}-{len(shapes)}")
            self.patch("MachineSet", namespace, f"{name}-{len(shapes)}", metadata=metadata)
        for revision, each in enumerate(shapes, 1):
            count = sum(machine[1] == each for machine in self.machines[namespace, name])
            self.patch("MachineSet", namespace, f"{name}-{revision}", "/status", status={"replicas": count})

    def _release(self, pool):
        namespace, name = pool["metadata"]["namespace"], pool["metadata"]["name"]
        for revision, _ in enumerate(self.revisions.pop((namespace, name), []), 1):
            self.delete("MachineSet", namespace, f"{name}-{revision}")
        self.patch("MachineDeployment", namespace, name, metadata={"finalizers": None})

    def _tear_down(self, cluster, namespace, name):
        owners = {f"{name}-control-plane": "KubeadmControlPlane"}
        owners |= {pool["metadata"]["name"]: "MachineDeployment" for pool in self._pools(namespace, name)}
        if not (cluster["spec"].get("topology") or self.get("Secret", namespace, f"{name}-login")):
            self.faults.append("The credential went before the machines")
        if left := [self.machines[namespace, each] for each in owners if self.machines[namespace, each]]:
            return None if self.is_held else self._remove(left[-1], left[-1][0])
        for pool in self._pools(namespace, name):
            self._release(pool)
        for each, kind in {**owners, name: "LabCluster", f"{name}-kubeconfig": "Secret"}.items():
            self.delete(kind, namespace, each)
        self.patch("Cluster", namespace, name, metadata={"finalizers": None})

    def _pools(self, namespace, name):
        return [each for each in self.all("MachineDeployment", namespace) if each["spec"]["clusterName"] == name]

    def _add_node(self, owner, version, is_control_plane):
        name = f"{owner}-{next(self.serials)}"
        labels = {"node-role.kubernetes.io/control-plane": ""} if is_control_plane else {}
        ready = {"type": "Ready", "status": "True", "reason": "KubeletReady"}
        status = {"capacity": ROOM, "allocatable": ROOM, "conditions": [ready], "nodeInfo": {"kubeletVersion": version}}
        node = {"metadata": {"name": name, "labels": labels}, "status": status}
        self.nodes.post("api/v1/nodes", json=node).raise_for_status()
        return name

    def _remove(self, machines, machine):
        machines.remove(machine)
        self.nodes.delete(f"api/v1/nodes/{machine[0]}").raise_for_status()

    def _inventory_definition(self):
        return definition("Provider", INVENTORY, ["v1alpha3"], "v1alpha3")

    def _is_served(self, kind, group):
        versions = [each["version"] for each in self.http.get(f"apis/{group}").json().get("versions", [])]
        listed = (
            [each["kind"] for each in self.http.get(f"apis/{group}/{self.api}").json().get("resources", [])]
            if versions == [self.api]
            else []
        )
        return kind in listed and self.http.get(self.route(kind)).is_success

    def _apply(self, route, obj):
        answer = self.http.patch(
            f"{route}/{obj['metadata']['name']}",
            params={"fieldManager": "stand-in", "force": "true"},
            headers={"Content-Type": "application/apply-patch+yaml"},
            json=obj,
        )
        assert answer.is_success, answer.text
        return answer.json()
