"""The rules for the keys of a site's Kubernetes document, and the paths of those that the readers use."""

from console.site.apply.readers.schema import Rule, Section, Value

NETWORK = "properties.network"
COMPUTE = "properties.compute"
CLUSTER_API = "properties.clusterapi"
POOLS = f"{COMPUTE}.nodePools"
PUBLIC_KEY = f"{COMPUTE}.ssh.publicKey.keyData"
REGISTRY = "properties.containerregistry"
CSI = "properties.storage.csi"
VERSION = "properties.cluster.version"
MANIFEST = "properties.deploymentManifest"
STRATEGY = "properties.managementstrategy"
PASSPHRASE = "properties.recoveryPassphrase"

TEXT = Value(is_free_text=True)
#: A field that a server fills in. It is accepted and not used.
OUTPUT = TEXT
#: The keys that are copied to `clusterApiConfig` under the same name.
CLUSTER_API_KEYS = {
    **{f"{part}ProviderVersion": Value() for part in ("infrastructure", "bootstrap", "controlPlane", "core")},
    **dict.fromkeys(("configurationEndpoint", "managementCluster", "namespace"), Value()),
    **dict.fromkeys(("variables", "secretVariables"), TEXT),
}


def _plain(*keys: str) -> dict[str, Value]:
    return dict.fromkeys(keys, Value())


_PROPERTIES: dict[str, Rule] = {
    "cluster": Section(_plain("version")),
    "network": Section(
        {
            **_plain("cni", "pidCidr", "clusterCidr", "controlPlaneCidr", "virtualNetwork", "loadBalancerVip"),
            "podCidr": Value(alias_of="pidCidr"),
            "loadBalancerMac": OUTPUT,
        }
    ),
    "storage": Section(_plain("csi")),
    "compute": Section(
        {
            **_plain("cri", "nodeTemplate"),
            "ssh": Section({"publicKey": Section(_plain("keyData"))}),
            "nodePools": Section(
                _plain("nodeType", "replicas", "imageReference", "vmSize", "name", "nodeTemplate"), is_list=True
            ),
        }
    ),
    "clusterapi": Section(CLUSTER_API_KEYS),
    "containerregistry": Section({**_plain("name", "username"), "password": TEXT}),
    "managementstrategy": Value(),
    **dict.fromkeys(("recoveryPassphrase", "deploymentManifest"), TEXT),
    **dict.fromkeys(("kubeconfig", "statuses"), OUTPUT),
}
TOP = Section({**_plain("location", "group"), "properties": Section(_PROPERTIES)})
