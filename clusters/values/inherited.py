"""What a cluster that was taken over has kept of the way in which it was built. The field names are stored keys."""

from pydantic import BaseModel, Field

KUBEADM, RKE, MOORAGE = ORIGINS = ("kubeadm", "RKE1", "Moorage")


class Inherited(BaseModel, frozen=True):
    #: One of ORIGINS, or empty for a cluster that this console built.
    origin: str = ""
    #: Its DNS is not Moorage's, and is left alone.
    keeps_dns: bool = False
    #: Its pod network does kube-proxy's work.
    lacks_kube_proxy: bool = False
    #: The uid of the DaemonSet that ran kube-proxy. A restore may bring it back.
    proxy_daemon_set: str = ""
    #: The role labels of its control-plane nodes, by whose values workloads may select them.
    control_plane_labels: dict[str, str] = Field(default_factory=dict)
    #: The address in front of its API servers, if it has one.
    api_url: str = ""
