"""A template with no topology, for the in-memory machines of Cluster API's development provider."""

import json

import yaml

GROUPS = {
    "Cluster": "cluster.x-k8s.io",
    "MachineDeployment": "cluster.x-k8s.io",
    "KubeadmControlPlane": "controlplane.cluster.x-k8s.io",
    "KubeadmConfigTemplate": "bootstrap.cluster.x-k8s.io",
    "DevCluster": "infrastructure.cluster.x-k8s.io",
    "DevMachineTemplate": "infrastructure.cluster.x-k8s.io",
}
NAME, VERSION = "${CLUSTER_NAME}", "${KUBERNETES_VERSION}"


def template(api="v1beta2", pools=("a",)):
    def obj(kind, name=NAME, **spec):
        return {"apiVersion": f"{GROUPS[kind]}/{api}", "kind": kind, "metadata": {"name": name}, "spec": spec}

    def ref(kind):
        where = {"apiGroup": GROUPS[kind]} if api == "v1beta2" else {"apiVersion": f"{GROUPS[kind]}/{api}"}
        return {**where, "kind": kind, "name": NAME}

    boot = {"provisioning": {"startupDuration": "${BOOT:=1s}", "startupJitter": "0.1"}}
    kubeadm = {"joinConfiguration": {"nodeRegistration": {"criSocket": "unix:///run/containerd/containerd.sock"}}}
    machine = {"infrastructureRef": ref("DevMachineTemplate")}
    worker = {"clusterName": NAME, "version": VERSION, "bootstrap": {"configRef": ref("KubeadmConfigTemplate")}}
    objects = [
        obj("Cluster", controlPlaneRef=ref("KubeadmControlPlane"), infrastructureRef=ref("DevCluster")),
        obj("DevCluster", backend={"inMemory": {}}),
        obj("DevMachineTemplate", template={"spec": {"backend": {"inMemory": {"vm": boot}}}}),
        obj("KubeadmConfigTemplate", template={"spec": kubeadm}),
        obj(
            "KubeadmControlPlane",
            replicas="${CONTROL_PLANE_MACHINE_COUNT}",
            version=VERSION,
            kubeadmConfigSpec=kubeadm,
            machineTemplate={"spec": machine} if api == "v1beta2" else machine,
        ),
    ]
    for pool in pools:
        spec = {"clusterName": NAME, "replicas": "${WORKER_MACHINE_COUNT}", "selector": {"matchLabels": {"pool": pool}}}
        machines = {"metadata": {"labels": {"pool": pool}}, "spec": worker | machine}
        objects.append(obj("MachineDeployment", f"{NAME}-{pool}", **spec, template=machines))
    return yaml.dump_all(json.loads(json.dumps(objects)))  # through JSON, so that it has no anchors
