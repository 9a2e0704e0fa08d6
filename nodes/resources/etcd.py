from clusters.resources import CLUSTERS
from console.core.kinds import Kind, Panel, register
from nodes.api.etcd import EtcdClusterViewSet
from nodes.forms.etcd import EtcdClusterForm
from nodes.models import EtcdCluster

CLUSTERS.panels.append(Panel("nodes/etcdcluster/summary.html", place="side", order=10))

register(
    Kind(
        EtcdCluster,
        EtcdClusterViewSet,
        form=lambda record: EtcdClusterForm,
        icon="stack-2",
        about="Each cluster that Moorage builds has one. Create it ahead of its cluster to supply an authority.",
        columns=("Members", "Leader", "Size"),
        panels=[Panel("nodes/etcdcluster/members.html"), Panel("nodes/etcdcluster/details.html", place="side")],
    )
)
