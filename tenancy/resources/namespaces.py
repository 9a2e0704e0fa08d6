from console.core.kinds import Kind, Panel, register
from tenancy.api.apps import AppViewSet
from tenancy.api.namespaces import AllNamespaces, NamespaceGrantViewSet, NamespaceViewSet, NsEmigrationViewSet
from tenancy.forms.projects import NamespaceForm, NsEmigrationForm
from tenancy.models import App, Namespace, NamespaceGrant, NsEmigration
from tenancy.pages import actions, editing, kubeconfigs, namespaces
from tenancy.pages import apps as charts

register(
    Kind(
        Namespace,
        NamespaceViewSet,
        form=lambda record: NamespaceForm,
        icon="box",
        about="A real namespace in a cluster, with a quota out of the project's limits, open to the project's people.",
        columns=("Project", "On cluster", "CPU", "Memory"),
        menu=("Teams", 16),
        tab_order=1,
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
            Panel("tenancy/namespace/apps.html", charts.apps_in, order=20),
            Panel("tenancy/namespace/details.html", place="side"),
        ],
    )
)
register(
    Kind(
        NsEmigration,
        NsEmigrationViewSet,
        form=lambda move: NsEmigrationForm,
        icon="arrows-exchange",
        about="An emigration moves a namespace to another project while its pods keep running.",
        columns=("Namespace", "Destination", "Started"),
        tab_order=4,
        create_page=editing.CreateEmigration,
        panels=[
            Panel("tenancy/nsemigration/steps.html", namespaces.steps),
            Panel("tenancy/nsemigration/details.html", place="side"),
        ],
    )
)
register(
    Kind(
        NamespaceGrant,
        NamespaceGrantViewSet,
        form=None,
        icon="id-badge-2",
        about="Every kubeconfig that opens one of the project's namespaces is listed here, and can be revoked.",
        columns=("Person", "Namespace", "Last download", "Expires"),
        tab_order=5,
        list_page=kubeconfigs.KubeconfigList,
        panels=[Panel("tenancy/namespacegrant/details.html")],
    )
)
register(
    Kind(
        App,
        AppViewSet,
        form=lambda app: charts.AppForm,
        icon="package",
        about="An app is a chart from one of the project's chart groups, installed in one of its namespaces.",
        columns=("Chart", "Namespace"),
        tab_order=2,
        create_page=charts.InstallChart,
        panels=[Panel("tenancy/app/details.html")],
    )
)
