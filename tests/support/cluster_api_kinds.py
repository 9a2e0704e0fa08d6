"""Cluster API's kinds, cut down to what the stand-in needs, and manifests of them."""

CORE, PLANE, INFRA = "cluster.x-k8s.io", "controlplane.cluster.x-k8s.io", "infrastructure.cluster.x-k8s.io"
INVENTORY = "clusterctl.cluster.x-k8s.io"
GROUPS = {
    "Cluster": CORE,
    "MachineDeployment": CORE,
    "MachineSet": CORE,
    "KubeadmControlPlane": PLANE,
    "LabCluster": INFRA,
    "LabMachineTemplate": INFRA,
}
PROVIDERS = [
    ("CoreProvider", "cluster-api", "v1.11.2"),
    ("BootstrapProvider", "kubeadm", "v1.11.2"),
    ("ControlPlaneProvider", "kubeadm", "v1.11.2"),
    ("InfrastructureProvider", "lab", "v0.4.0"),
]
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
COUNTED = {**ANYTHING, "properties": {"replicas": {"type": "integer"}}}
MACHINE = {
    "type": "object",
    "properties": {"image": {"type": "string", "pattern": "^lab/"}},
    # Real providers refuse this in a webhook.
    "x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "a machine template is immutable"}],
}
SPECS = {"MachineDeployment": COUNTED, "KubeadmControlPlane": COUNTED, "LabMachineTemplate": MACHINE}


def definition(kind, group, versions, served):
    schema = {**ANYTHING, "properties": {"spec": SPECS.get(kind, ANYTHING), "status": ANYTHING}}
    shared = {"schema": {"openAPIV3Schema": schema}, "subresources": {"status": {}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [
                {"name": each, "served": each == served, "storage": each == versions[0], **shared} for each in versions
            ],
        },
    }


def reference(api, kind, name):
    where = {"apiGroup": GROUPS[kind]} if api == "v1beta2" else {"apiVersion": f"{GROUPS[kind]}/{api}"}
    return {**where, "kind": kind, "name": name}


def template(api="v1beta2", pools=("md-0",)):
    """As a provider publishes one. Its machines' image follows the version, so an upgrade needs new templates."""

    def ref(kind, name):
        pairs = reference(api, kind, f'"${{CLUSTER_NAME}}{name}"')
        return "{" + ", ".join(f"{key}: {value}" for key, value in pairs.items()) + "}"

    def head(kind, name=""):
        return f"---\napiVersion: {GROUPS[kind]}/{api}\nkind: {kind}\nmetadata:\n  name: ${{CLUSTER_NAME}}{name}\nspec:"

    machines = ref("LabMachineTemplate", "-machines")
    workers = "".join(
        f"""{head("MachineDeployment", f"-{pool}")}
  clusterName: ${{CLUSTER_NAME}}
  replicas: ${{WORKER_MACHINE_COUNT}}
  template:
    spec:
      version: ${{KUBERNETES_VERSION}}
      infrastructureRef: {machines}
"""
        for pool in pools
    )
    return f"""{head("Cluster")}
  controlPlaneRef: {ref("KubeadmControlPlane", "-control-plane")}
  infrastructureRef: {ref("LabCluster", "")}
{head("LabCluster")}
  networks: ${{NETWORKS:=["10.0.0.0/16"]}}
{head("KubeadmControlPlane", "-control-plane")}
  replicas: ${{CONTROL_PLANE_MACHINE_COUNT}}
  version: ${{KUBERNETES_VERSION}}
  machineTemplate:
    infrastructureRef: {machines}
{head("LabMachineTemplate", "-machines")}
  image: ${{IMAGE:=lab/node}}:${{KUBERNETES_VERSION}}
{workers}---
apiVersion: v1
kind: Secret
metadata:
  name: ${{CLUSTER_NAME}}-login
stringData:
  password: "${{PASSWORD:=unset}}"
"""


def topology(api="v1beta2"):
    chosen = "classRef: {name: lab}" if api == "v1beta2" else "class: lab"
    return f"""apiVersion: {CORE}/{api}
kind: Cluster
metadata:
  name: shop
spec:
  topology:
    {chosen}
    version: v1.33.4
    controlPlane: {{replicas: 1}}
    workers:
      machineDeployments:
        - {{name: shop-md-0, class: worker, replicas: 1}}
"""
