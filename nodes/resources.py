"""Registers the kinds of this app, and what the engine adds to the kind Cluster."""

from collections.abc import Callable
from typing import Any

from drf_spectacular.utils import extend_schema_field

from clusters.resources import CLUSTERS
from clusters.templating.api import AddOnSpecField, NodePoolSpecField
from console.core.kinds import Kind, Panel, add_panel, add_tab, amend, register
from console.core.pages.base import ActionPage

from .api.addons import AddOnSpec, AddOnViewSet
from .api.checks import ClusterCheckViewSet
from .api.clusters import ClusterViewSet
from .api.etcd import EtcdClusterViewSet, SnapshotViewSet
from .api.nodes import AllNodes, NodeViewSet
from .api.operations import OperationViewSet
from .api.pools import NodePoolSpec, NodePoolViewSet
from .api.releases import KubernetesReleaseViewSet, ReleaseSourceViewSet
from .api.templates import CloudCredentialViewSet, NodeDriverViewSet, NodeTemplateViewSet
from .engine.certificates import renewal
from .engine.health.actions import request_examination, request_repair
from .engine.operations import actions as operation_actions
from .engine.upgrade import actions
from .fleet import actions as fleet_actions
from .fleet import pages as fleet
from .fleet.api import FleetUpdateViewSet
from .forms.addons import AddOnForm
from .forms.clusters import cluster_form_for
from .forms.etcd import EtcdClusterForm, SnapshotForm
from .forms.nodes import node_form_for
from .forms.operations import OperationForm
from .forms.pools import NodePoolForm
from .forms.releases import ClusterCheckForm, KubernetesReleaseForm, ReleaseSourceForm
from .forms.templates import CloudCredentialForm, NodeTemplateForm, driver_form_for
from .machines.power import request_power_change
from .models import (
    AddOn,
    CloudCredential,
    ClusterCheck,
    EtcdCluster,
    FleetUpdate,
    KubernetesRelease,
    Node,
    NodeDriver,
    NodePool,
    NodeTemplate,
    Operation,
    ReleaseSource,
    Snapshot,
)
from .models.scheduling import CORDON, STOP_DRAIN, UNCORDON
from .pages import clusters, health, nodes, pools, releases, scheduling, takeover, templates
from .pools.actions import withdraw
from .scheduling import commands
from .templates.checks import check_again


def button(action: Callable[..., object], **arguments: Any) -> type[ActionPage]:
    """Make the view of a button that calls `action(user, obj, **arguments)`."""

    class Button(ActionPage):
        def act(self, obj: Any) -> None:
            action(self.user, obj, **arguments)

    return Button


extend_schema_field(NodePoolSpec)(NodePoolSpecField)
extend_schema_field(AddOnSpec)(AddOnSpecField)
add_panel(CLUSTERS.model, Panel("nodes/cluster/plan.html", clusters.plan, place="top"))
add_panel(CLUSTERS.model, Panel("nodes/cluster/balancers.html", clusters.balancers, place="side"))
add_panel(CLUSTERS.model, Panel("nodes/etcdcluster/summary.html", place="side", order=10))
add_panel(CLUSTERS.model, Panel("nodes/cluster/check.html", releases.last_check, order=25))
add_panel(CLUSTERS.model, Panel("nodes/cluster/release.html", releases.release_of_cluster, place="side", order=6))
add_panel(CLUSTERS.model, Panel("nodes/cluster/nodes.html", pools.nodes_by_pool, order=20))
add_panel(CLUSTERS.model, Panel("nodes/cluster/attention.html", health.attention, place="top", order=-1))
add_panel(CLUSTERS.model, Panel("nodes/takeover/notice.html", takeover.notice, place="top", order=-2))
CLUSTERS.list_pages["adopt"] = clusters.Adopt
CLUSTERS.pages.update(
    approve=clusters.Approve,
    check=releases.StartCheck,
    patch=health.PlanPatchRun,
    supportbundle=health.SupportBundle,
    pause=button(actions.pause),
    resume=button(actions.resume),
    readcertificates=button(renewal.request_refresh, rotate=False),
    rotatecertificates=button(renewal.request_refresh, rotate=True),
    release=clusters.Release,
    reclaim=clusters.Reclaim,
    inspect=takeover.StartTakeover,
    takeoveraction=takeover.TakeoverAction,
)
amend(CLUSTERS.model, api=ClusterViewSet, form=cluster_form_for, actions="nodes/cluster/actions.html")
add_tab(CLUSTERS.model, "certificates", "Certificates", clusters.CertificatesTab)
add_tab(CLUSTERS.model, "takeover", "Takeover", takeover.TakeoverPage)

register(
    Kind(
        AddOn,
        AddOnViewSet,
        form=lambda add_on: AddOnForm,
        icon="package",
        about="Install MetalLB, or a chart or a manifest of your own. One replaces Moorage's default of its name.",
        columns=("From", "Namespace"),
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
        about="Each snapshot of etcd is encrypted, stored, and then verified by restoring it into a scratch etcd.",
        columns=("Taken", "Version", "Objects", "Size"),
        actions="nodes/snapshot/actions.html",
        pages={"restore": clusters.RestorePage},
        panels=[Panel("nodes/snapshot/counts.html"), Panel("nodes/snapshot/details.html", place="side")],
    )
)
register(
    Kind(
        ClusterCheck,
        ClusterCheckViewSet,
        form=lambda check: ClusterCheckForm,
        icon="circle-check",
        about="A check runs real pods, reports what works and why the rest does not, and removes what it made.",
        columns=("Started", "Finished"),
        panels=[Panel("nodes/clustercheck/findings.html")],
    )
)
register(
    Kind(
        Operation,
        OperationViewSet,
        form=lambda operation: OperationForm,
        icon="server-cog",
        about="An operation patches or reboots hosts in turn, or rotates the cluster's keys, by an approved plan.",
        columns=("Work", "Steps done", "Finished"),
        list_page=health.Operations,
        create_page=health.CreateOperation,
        pages={
            "approve": health.ApproveOperation,
            "pause": button(operation_actions.pause),
            "resume": button(operation_actions.resume),
        },
        panels=[
            Panel("nodes/operation/plan.html", health.plan_of_operation, place="top"),
            Panel("nodes/operation/details.html"),
        ],
    )
)
register(
    Kind(
        FleetUpdate,
        FleetUpdateViewSet,
        form=lambda update: fleet.FleetUpdateForm,
        icon="arrows-split",
        about="A fleet update takes a template's revision, an upgrade or a patch run through many clusters, in waves.",
        columns=("Change", "Waves done", "Finished"),
        create_page=fleet.CreateFleetUpdate,
        pages={"approve": fleet.Approve, "pause": button(fleet_actions.pause), "resume": fleet.Resume},
        panels=[
            Panel("nodes/fleetupdate/waves.html", fleet.waves),
            Panel("nodes/fleetupdate/details.html", place="side"),
        ],
    )
)
register(
    Kind(
        ReleaseSource,
        ReleaseSourceViewSet,
        form=lambda source: ReleaseSourceForm,
        icon="download",
        about="A cluster takes its programs and images from one source. A superuser can add a mirror as one.",
        columns=("Location", "Description"),
        panels=[
            Panel("nodes/releasesource/releases.html", releases.offered_releases),
            Panel("nodes/releasesource/details.html", place="side"),
        ],
    )
)
register(
    Kind(
        KubernetesRelease,
        KubernetesReleaseViewSet,
        form=lambda release: KubernetesReleaseForm,
        icon="tag",
        about="A superuser can add a release that is newer than this Moorage. Upstream and mirrors then offer it.",
        columns=("Version", "End of life"),
        panels=[Panel("nodes/kubernetesrelease/details.html", releases.added_release)],
    )
)
register(
    Kind(
        CloudCredential,
        CloudCredentialViewSet,
        form=lambda credential: CloudCredentialForm,
        icon="shield-lock",
        about="A credential is a cloud's key or an SSH key, stored once and encrypted. Templates and hosts use it.",
        columns=("Driver", "Description"),
        create_page=templates.CreateWithDriver,
        actions="nodes/cloudcredential/actions.html",
        pages={"edit": templates.EditCredential, "test": templates.TestCredential, "choices": templates.Choices},
        panels=[Panel("nodes/configured.html", templates.credential_details)],
    )
)
register(
    Kind(
        NodeDriver,
        NodeDriverViewSet,
        form=driver_form_for,
        icon="plug",
        about="A driver makes and removes machines. A superuser can add any docker-machine plug-in as one.",
        columns=("Display name", "Source", "Description"),
        panels=[
            Panel("nodes/nodedriver/details.html"),
            Panel("nodes/nodedriver/settings.html", templates.driver_settings, order=1),
        ],
    )
)
register(
    Kind(
        EtcdCluster,
        EtcdClusterViewSet,
        form=lambda etcd: EtcdClusterForm,
        icon="stack-2",
        about="Each cluster that Moorage builds has one. Create it ahead of its cluster to supply a CA.",
        columns=("Members", "Leader", "Size"),
        panels=[Panel("nodes/etcdcluster/members.html"), Panel("nodes/etcdcluster/details.html", place="side")],
    )
)
register(
    Kind(
        Node,
        NodeViewSet,
        api_across_parents=AllNodes,
        form=node_form_for,
        create_page=nodes.CreateNode,
        icon="server-2",
        about="The machines of your clusters. Add a pool or a host of your own on a cluster's page.",
        columns=("Cluster", "Roles", "Address", "Version", "CPU", "Memory"),
        actions="nodes/node/actions.html",
        pages={
            "poweron": button(request_power_change, on=True),
            "poweroff": button(request_power_change, on=False),
            "cordon": button(commands.request, command=CORDON),
            "uncordon": button(commands.request, command=UNCORDON),
            "drain": scheduling.DrainNode,
            "stopdrain": button(commands.request, command=STOP_DRAIN),
            "diagnose": button(request_examination),
            "repair": button(request_repair),
            "reboot": health.Reboot,
            "supportbundle": health.SupportBundle,
            "timeline": nodes.TimelineTab,
        },
        tabs=(("timeline", "Timeline"),),
        selection="nodes/node/selection.html",
        selection_pages={
            "cordon": scheduling.CordonSelection,
            "uncordon": scheduling.UncordonSelection,
            "drain": scheduling.DrainSelection,
            "stopdrain": scheduling.StopDrainSelection,
        },
        panels=[
            Panel("nodes/node/diagnosis.html", health.diagnosis, place="top"),
            Panel("nodes/node/main.html", nodes.overview),
            Panel("nodes/node/host.html", place="side"),
        ],
    )
)
register(
    Kind(
        NodePool,
        NodePoolViewSet,
        form=lambda pool: NodePoolForm,
        icon="stack-2",
        about="A pool keeps a number of identical nodes, made from one template.",
        columns=("Roles", "Template", "Nodes ready"),
        pages={"grow": pools.Grow, "shrink": pools.Shrink, "roll": pools.Roll, "stoproll": button(withdraw)},
        panels=[
            Panel("nodes/nodepool/outdated.html", pools.outdated_nodes, place="top"),
            Panel("nodes/nodepool/nodes.html", pools.nodes_of_pool),
            Panel("nodes/nodepool/details.html", place="side"),
        ],
    )
)
register(
    Kind(
        NodeTemplate,
        NodeTemplateViewSet,
        form=lambda template: NodeTemplateForm,
        icon="template",
        about="A template says how a driver should make machines. Pools use it.",
        columns=("Driver", "Description"),
        create_page=templates.CreateTemplate,
        actions="nodes/nodetemplate/actions.html",
        pages={"sweep": button(check_again)},
        panels=[
            Panel("nodes/nodetemplate/details.html", templates.template_details),
            Panel("nodes/nodetemplate/orphans.html"),
        ],
    )
)
