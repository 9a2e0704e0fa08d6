"""The keys of a Kubernetes document."""

from console.site.apply.readers.rke.table import Rule, Section, Value

NETWORK, COMPUTE, CLUSTER_API = "properties.network", "properties.compute", "properties.clusterapi"
POOLS, PUBLIC_KEY = f"{COMPUTE}.nodePools", f"{COMPUTE}.ssh.publicKey.keyData"
REGISTRY, CSI = "properties.containerregistry", "properties.storage.csi"
VERSION, MANIFEST = "properties.cluster.version", "properties.deploymentManifest"
STRATEGY, PASSPHRASE = "properties.managementstrategy", "properties.recoveryPassphrase"

TEXT = Value(is_free_text=True)
#: What a server fills in.
OUTPUT = TEXT
#: Those that `clusterApiConfig` has under the same name.
CLUSTER_API_KEYS = {
    **{f"{part}ProviderVersion": Value() for part in ("infrastructure", "bootstrap", "controlPlane", "core")},
    **dict.fromkeys(("configurationEndpoint", "managementCluster", "namespace"), Value()),
    **dict.fromkeys(("variables", "secretVariables"), TEXT),
}


def _plain(*keys: str) -> dict[str, Value]:
    return dict.fromkeys(keys, Value())


_PROPERTIES: dict[str, Rule] = {
    "cluster": Section({**_plain("version")}),
    "network": Section(
        {
            **_plain("cni", "pidCidr", "clusterCidr", "controlPlaneCidr", "virtualNetwork", "loadBalancerVip"),
            "podCidr": Value(now="pidCidr"),
            "loadBalancerMac": OUTPUT,
        }
    ),
    "storage": Section({**_plain("csi")}),
    "compute": Section(
        {
            **_plain("cri", "nodeTemplate"),
            "ssh": Section({"publicKey": Section({**_plain("keyData")})}),
            "nodePools": Section(
                {**_plain("nodeType", "replicas", "imageReference", "vmSize", "name", "nodeTemplate")}, is_list=True
            ),
        }
    ),
    "clusterapi": Section({**CLUSTER_API_KEYS}),
    "containerregistry": Section({**_plain("name", "username"), "password": TEXT}),
    "managementstrategy": Value(),
    **dict.fromkeys(("recoveryPassphrase", "deploymentManifest"), TEXT),
    **dict.fromkeys(("kubeconfig", "statuses"), OUTPUT),
}
TOP = Section({**_plain("location", "group"), "properties": Section({**_PROPERTIES})})
