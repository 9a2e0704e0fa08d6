"""What a person can do about an imported cluster that cannot be followed."""

from dataclasses import replace

from clusters.models import Cluster
from console.core.values.conditions import Condition

REPLACE = "Edit the cluster and give it a new kubeconfig; its projects and grants stay."
BY_REASON = {
    "Unreachable": "Check that it runs and that no firewall is in the way. Moorage keeps trying.",
    "ProxyFailed": "Check the proxy, or edit the cluster and give it a kubeconfig with another proxy-url.",
    "CredentialExpired": REPLACE,
    "Unauthorized": REPLACE,
    "Forbidden": "Bind its user to cluster-admin, or let it list and watch nodes and pods. Moorage keeps trying.",
    "UntrustedCertificate": "Edit the cluster and give it a kubeconfig with the right CA or tls-server-name.",
    "NotKubernetes": "Check the server's address in the kubeconfig.",
}


def with_remedy(cluster: Cluster, ready: Condition) -> Condition:
    if cluster.provider_name != Cluster.IMPORTED or ready.reason not in BY_REASON:
        return ready
    return replace(ready, message=f"{ready.message.rstrip('.')}. {BY_REASON[ready.reason]}")
