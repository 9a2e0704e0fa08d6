from console.core.kinds import Kind, Panel, register
from console.core.people.pages import SetRole

from . import pages
from .api import AccessGrantViewSet, ClusterViewSet
from .forms.engine import form_for
from .kubectl import issuing
from .models import AccessGrant, Cluster, ClusterTemplate, KubectlToken
from .providers.clusterapi import pages as cluster_api
from .templating import pages as templating
from .templating.api import ClusterTemplateViewSet
from .templating.forms import ClusterTemplateForm

CLUSTERS = register(
    Kind(
        Cluster,
        ClusterViewSet,
        form=form_for,
        icon="topology-star-3",
        about="Build a cluster from node pools, or import one that you already run.",
        columns=("Version", "Nodes ready", "CPU", "Memory"),
        pages={
            "kubectl": issuing.Download,
            "kubeconfig": pages.DownloadKubeconfig,
            "log": pages.LogTab,
            "scale": cluster_api.ScalePool,
            "role": SetRole,
            "variables": templating.ChangeVariables,
        },
        tabs=(("log", "Log"),),
        actions="clusters/cluster/actions.html",
        viewer_actions="clusters/cluster/viewer_actions.html",
        list_pages={"import": pages.ImportCluster},
        panels=[
            Panel("clusters/cluster/banner.html", pages.progress_panel, place="top"),
            # Below the nodes, so that the scaling buttons do not move when it appears.
            Panel("clusters/cluster/update_progress.html", order=30),
            Panel("clusters/cluster/capacity.html", order=10),
            Panel("clusters/clusterapi/pools.html", cluster_api.pools, order=15),
            Panel("clusters/cluster/template.html", templating.cluster_panel, order=22),
            Panel("clusters/cluster/details.html", place="side"),
            Panel("clusters/cluster/credential.html", pages.credential_panel, order=5, place="side"),
        ],
    )
)
register(
    Kind(
        ClusterTemplate,
        ClusterTemplateViewSet,
        form=lambda template: ClusterTemplateForm,
        icon="template",
        about="A cluster template says what its clusters have, and which of that their creators may choose.",
        columns=("Revision", "Description"),
        actions="clusters/clustertemplate/actions.html",
        viewer_actions="clusters/clustertemplate/actions.html",
        pages={"use": templating.CreateFromTemplate, "revisions": templating.RevisionsTab, "role": SetRole},
        tabs=(("revisions", "Revisions"),),
        panels=[
            Panel("clusters/clustertemplate/main.html", templating.template_panel),
            Panel("clusters/clustertemplate/details.html", place="side"),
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
        create_page=issuing.CreateKubectlToken,
        panels=[Panel("clusters/kubectltoken/details.html")],
    )
)
