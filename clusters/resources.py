from console.core.kinds import Kind, Panel, register

from . import pages
from .api import AccessGrantViewSet, ClusterViewSet
from .forms.engine import form_for
from .kubectl import issuing
from .models import AccessGrant, Cluster, KubectlToken
from .providers.clusterapi import pages as cluster_api

CLUSTERS = register(
    Kind(
        Cluster,
        ClusterViewSet,
        form=form_for,
        icon="topology-star-3",
        about="Build a cluster from node pools, or import one that you already run.",
        columns=("Version", "Nodes ready", "CPU", "Memory"),
        menu=("Infrastructure", 10),
        pages={
            "kubectl": issuing.Download,
            "kubeconfig": pages.DownloadKubeconfig,
            "log": pages.LogTab,
            "scale": cluster_api.ScalePool,
        },
        tabs=(("log", "Log"),),
        actions="clusters/cluster/actions.html",
        list_pages={"import": pages.ImportCluster},
        panels=[
            Panel("clusters/cluster/banner.html", pages.progress_panel, place="top"),
            # Below the nodes, so that the scaling buttons do not move when it appears.
            Panel("clusters/cluster/update_progress.html", order=30),
            Panel("clusters/cluster/capacity.html", order=10),
            Panel("clusters/clusterapi/pools.html", cluster_api.pools, order=15),
            Panel("clusters/cluster/details.html", place="side"),
            Panel("clusters/cluster/credential.html", pages.credential_panel, order=5, place="side"),
        ],
    )
)
register(
    Kind(
        AccessGrant,
        AccessGrantViewSet,
        form=None,
        icon="id-badge-2",
        about="Each person who downloads a direct kubeconfig gets a grant. Revoking it invalidates those files.",
        columns=("Binding", "Last download"),
        tab_order=2,
        panels=[Panel("clusters/accessgrant/details.html")],
    )
)
register(
    Kind(
        KubectlToken,
        issuing.KubectlTokenViewSet,
        form=lambda token: issuing.KubectlTokenForm,
        icon="terminal-2",
        about="Each kubeconfig that goes through the console holds one. It opens one cluster, with your rights.",
        columns=("User", "Opens", "Expires", "Last used"),
        menu=("Access", 30),
        create_page=issuing.CreateKubectlToken,
        panels=[Panel("clusters/kubectltoken/details.html")],
    )
)
