"""Registers this app's kinds, each with its API, form, pages and panels."""

from console.core.kinds import Kind, Panel, register
from console.core.people.pages import SetRole
from tenancy.api.namespaces import (
    AllNamespaces,
    AppViewSet,
    NamespaceGrantViewSet,
    NamespaceViewSet,
    NsEmigrationViewSet,
)
from tenancy.api.projects import ProjectViewSet
from tenancy.api.registry import ChartGroupViewSet, ImageNamespaceViewSet
from tenancy.api.requests import AllQuotaRequests, QuotaRequestViewSet
from tenancy.api.tenants import ConfigMapViewSet, PlatformViewSet, ServiceAccountViewSet
from tenancy.forms.apps import AppForm
from tenancy.forms.projects import ChartGroupForm, ImageNamespaceForm, NamespaceForm, NsEmigrationForm, ProjectForm
from tenancy.forms.requests import QuotaRequestForm
from tenancy.forms.tenants import ConfigMapForm, PlatformForm, ServiceAccountForm
from tenancy.models import (
    App,
    ChartGroup,
    ConfigMap,
    ImageNamespace,
    Namespace,
    NamespaceGrant,
    NsEmigration,
    Platform,
    Project,
    QuotaRequest,
    ServiceAccount,
)
from tenancy.pages import actions, editing, kubeconfigs, namespaces, projects, registry, requests

KINDS = [
    Kind(
        Namespace,
        NamespaceViewSet,
        form=lambda record: NamespaceForm,
        icon="box",
        about="A real namespace in a cluster, with a quota out of the project's limits, open to the project's people.",
        columns=("Project", "On cluster", "CPU", "Memory"),
        api_across_parents=AllNamespaces,
        create_page=editing.CreateWithQuota,
        pages={
            "edit": editing.EditWithQuota,
            "kubectl": namespaces.DownloadKubeconfig,
            "certificate": namespaces.IssueKubeconfig,
            **actions.LOCK_PAGES,
            **actions.RENEWAL_PAGES,
        },
        actions="tenancy/namespace/actions.html",
        panels=[
            Panel("tenancy/namespace/notices.html", namespaces.overview, place="top"),
            Panel("tenancy/namespace/main.html"),
            Panel("tenancy/namespace/apps.html", order=20),
            Panel("tenancy/namespace/details.html", place="side"),
        ],
    ),
    Kind(
        NsEmigration,
        NsEmigrationViewSet,
        form=lambda move: NsEmigrationForm,
        icon="arrows-exchange",
        about="An emigration moves a namespace to another project while its pods keep running.",
        columns=("Namespace", "Destination", "Started"),
        create_page=editing.CreateEmigration,
        panels=[
            Panel("tenancy/nsemigration/steps.html", namespaces.steps),
            Panel("tenancy/nsemigration/details.html", place="side"),
        ],
    ),
    Kind(
        NamespaceGrant,
        NamespaceGrantViewSet,
        form=None,
        icon="id-badge-2",
        about="Every kubeconfig that opens one of the project's namespaces is listed here, and can be revoked.",
        columns=("Person", "Namespace", "Last download", "Expires"),
        list_page=kubeconfigs.KubeconfigList,
        panels=[Panel("tenancy/namespacegrant/details.html")],
    ),
    Kind(
        App,
        AppViewSet,
        form=lambda app: AppForm,
        icon="package",
        about="An app is a chart from one of the project's chart groups, installed in one of its namespaces.",
        columns=("Chart", "Namespace"),
        create_page=editing.InstallChart,
        panels=[Panel("tenancy/app/details.html")],
    ),
    Kind(
        Project,
        ProjectViewSet,
        form=lambda project: ProjectForm,
        icon="hierarchy-2",
        about="A project gives a team a share of one or more clusters, which the team divides up by itself.",
        columns=(),
        list_page=projects.TreePage,
        create_page=editing.CreateProject,
        pages={
            "edit": editing.EditWithQuota,
            "people": projects.PeopleTab,
            "role": SetRole,
            "removebelow": actions.RemoveBelow,
            "keepbelow": actions.KeepBelow,
            "revokekubectltoken": kubeconfigs.RevokeKubectlToken,
            **actions.LOCK_PAGES,
            **actions.RENEWAL_PAGES,
        },
        tabs=(("people", "People"),),
        actions="tenancy/project/actions.html",
        panels=[
            Panel("tenancy/project/notices.html", projects.overview, place="top"),
            Panel("tenancy/project/requests.html", requests.pending_around, place="top"),
            Panel("tenancy/project/main.html"),
            Panel("tenancy/project/details.html", place="side"),
        ],
    ),
    Kind(
        QuotaRequest,
        QuotaRequestViewSet,
        form=lambda request: QuotaRequestForm,
        icon="send",
        about="A team asks for higher limits, with a reason. Whoever can give them approves or declines.",
        columns=("Asks for", "By", "When"),
        api_across_parents=AllQuotaRequests,
        create_page=requests.RequestQuota,
        pages={"approve": requests.Approve, "decline": requests.Decline},
        panels=[
            Panel("tenancy/quotarequest/main.html", requests.overview),
            Panel("tenancy/quotarequest/details.html", place="side"),
        ],
    ),
    Kind(
        ServiceAccount,
        ServiceAccountViewSet,
        form=lambda account: ServiceAccountForm,
        icon="plug",
        about="A service account is a program's own identity. It has roles and tokens, and cannot sign in.",
        columns=("Belongs to", "Description"),
        create_page=editing.CreateServiceAccount,
        panels=[
            Panel("tenancy/serviceaccount/tokens.html", projects.tokens_of_account),
            Panel("tenancy/serviceaccount/details.html", place="side"),
        ],
    ),
    Kind(
        ImageNamespace,
        ImageNamespaceViewSet,
        form=lambda space: ImageNamespaceForm,
        icon="package",
        about="A place in the registry for the project's images. Members push and pull, and viewers pull.",
        columns=("Path",),
        pages=actions.LOCK_PAGES,
        actions="tenancy/lock.html",
        panels=registry.panels(),
    ),
    Kind(
        ChartGroup,
        ChartGroupViewSet,
        form=lambda space: ChartGroupForm,
        icon="steering-wheel",
        about="A place in the registry for the project's Helm charts. Members push and pull, and viewers pull.",
        columns=("Path",),
        pages=actions.LOCK_PAGES,
        actions="tenancy/lock.html",
        panels=registry.panels(),
    ),
    Kind(
        ConfigMap,
        ConfigMapViewSet,
        form=lambda config_map: ConfigMapForm,
        icon="file-settings",
        about="Keys and values that a tenant's administrators and their programs share. Not for secrets.",
        columns=("Keys", "Size", "Created"),
        panels=[Panel("tenancy/configmap/entries.html"), Panel("components/details.html", place="side")],
    ),
    Kind(
        Platform,
        PlatformViewSet,
        form=lambda platform: PlatformForm,
        icon="shield-lock",
        about="A platform names a tenant's administrators and auditors, and has the tenant's own settings.",
        columns=("Administrators",),
        panels=[Panel("tenancy/platform/details.html")],
    ),
]

for kind in KINDS:
    register(kind)
