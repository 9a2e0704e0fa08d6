"""What the engine adds to the kind Cluster, and the parts that only a built cluster has."""

from clusters.resources import CLUSTERS
from console.core.kinds import Kind, Panel, add_tab, amend, register
from nodes.api.addons import AddOnViewSet
from nodes.api.clusters import ClusterViewSet
from nodes.api.snapshots import SnapshotViewSet
from nodes.forms.addons import AddOnForm
from nodes.forms.clusters import form_for
from nodes.forms.snapshots import SnapshotForm
from nodes.models import AddOn, Snapshot
from nodes.pages import clusters as pages
from nodes.pages.snapshots import RestorePage

CLUSTERS.panels.append(Panel("nodes/cluster/plan.html", pages.plan, place="top"))
CLUSTERS.panels.append(Panel("nodes/cluster/balancers.html", pages.balancers, place="side"))
CLUSTERS.list_pages["adopt"] = pages.Adopt
CLUSTERS.pages.update(
    approve=pages.Approve,
    pause=pages.Pause,
    resume=pages.Resume,
    readcertificates=pages.ReadCertificates,
    rotatecertificates=pages.RotateCertificates,
    release=pages.Release,
    reclaim=pages.Reclaim,
)
amend(CLUSTERS.model, api=ClusterViewSet, form=form_for, actions="nodes/cluster/actions.html")
add_tab(CLUSTERS.model, "certificates", "Certificates", pages.CertificatesTab)
register(
    Kind(
        AddOn,
        AddOnViewSet,
        form=lambda add_on: AddOnForm,
        icon="package",
        about="Install an ingress controller, local storage or metrics-server, or a chart or a manifest of your own.",
        columns=("From", "Namespace"),
        tab_order=1,
        actions="nodes/addon/actions.html",
        panels=[Panel("nodes/addon/workloads.html"), Panel("nodes/addon/details.html", place="side")],
    )
)
register(
    Kind(
        Snapshot,
        SnapshotViewSet,
        form=lambda snapshot: SnapshotForm,
        icon="history",
        about="Each snapshot of etcd is encrypted, stored, and then proven by restoring it into a scratch etcd.",
        columns=("Taken", "Version", "Objects", "Size"),
        tab_order=1,
        actions="nodes/snapshot/actions.html",
        pages={"restore": RestorePage},
        panels=[Panel("nodes/snapshot/counts.html"), Panel("nodes/snapshot/details.html", place="side")],
    )
)
