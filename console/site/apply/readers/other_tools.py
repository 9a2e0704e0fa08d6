"""Recognizes the files of tools that Moorage does not read, so that the error can name them."""

from console.core.formats.yaml_reader import Item

IMPORT = "To bring its cluster here, import the cluster's kubeconfig."
#: By API group: what such a file is, and what to do instead.
BY_GROUP = {
    "k0sctl.k0sproject.io": ("a k0sctl configuration", IMPORT),
    "k0s.k0sproject.io": ("a k0s configuration", IMPORT),
    "kubeadm.k8s.io": ("a kubeadm configuration", IMPORT),
    "kind.x-k8s.io": ("a kind configuration", IMPORT),
    "k3d.io": ("a k3d configuration", IMPORT),
    "eksctl.io": ("an eksctl configuration", IMPORT),
    "kops.k8s.io": ("a kOps manifest", IMPORT),
    "kubeone.k8c.io": ("a KubeOne manifest", IMPORT),
    "kubekey.kubesphere.io": ("a KubeKey configuration", IMPORT),
    "cluster.x-k8s.io": ("a Cluster API manifest", "Put it in the clusterApiConfig of a Cluster."),
    "kustomize.config.k8s.io": ("a kustomization", "What it builds can be the manifest of an add-on."),
}
RKE_SERVICES = {"etcd", "kubeapi", "kubecontroller", "scheduler", "kubelet", "kubeproxy"}
RKE2_KEYS = ("tls-san", "write-kubeconfig-mode", "cluster-init", "node-taint", "node-label", "kubelet-arg")


def refusal(item: Item) -> str:
    """Returns "" unless the item is such a tool's."""
    known = BY_GROUP.get(item.text("apiVersion").lower().partition("/")[0]) or _by_shape(item)
    return f"This is {known[0]}, which Moorage does not read. {known[1]}" if known else ""


def _by_shape(item: Item) -> tuple[str, str] | None:
    if item.get("kind") or item.get("nodes") or item.get("hosts"):
        return None
    if item.text("apiVersion") in ("v1", "v2") and item.text("name") and item.text("version"):
        return "a Helm chart's Chart.yaml", "Install the chart as an add-on or an app."
    if item.text("version") == "v1alpha1" and item.get("machine"):
        return "a Talos machine configuration", IMPORT
    if item.get("terraform_version"):
        return "a Terraform state", IMPORT
    if any(map(item.get, RKE2_KEYS)):
        return "the config.yaml of K3s or RKE2", IMPORT
    if (everything := item.get("all")) and (everything.get("hosts") or everything.get("children")):
        return "an Ansible inventory, such as Kubespray's", IMPORT
    if _has_compose_service(item.get("services")):
        return "a Compose file", "It describes containers, and no cluster."
    return None


def _has_compose_service(services: Item | None) -> bool:
    """A cluster.yml has `services` with images too, but only Kubernetes' own."""
    named = services.value if services and isinstance(services.value, dict) else {}
    return any(
        name.lower().replace("-", "").replace("_", "") not in RKE_SERVICES
        and (service.get("image") or service.get("build"))
        for name, service in named.items()
    )
