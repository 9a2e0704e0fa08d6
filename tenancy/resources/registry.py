from console.core.kinds import Kind, register
from tenancy.api.registry import ChartGroupViewSet, ImageNamespaceViewSet
from tenancy.forms.registry import ChartGroupForm, ImageNamespaceForm
from tenancy.models import ChartGroup, ImageNamespace
from tenancy.pages.actions import LOCK_PAGES
from tenancy.pages.registry import panels

register(
    Kind(
        ImageNamespace,
        ImageNamespaceViewSet,
        form=lambda space: ImageNamespaceForm,
        icon="package",
        about="A place in the registry for the project's images. Members push and pull, and viewers pull.",
        columns=("Path",),
        tab_order=2,
        pages=LOCK_PAGES,
        actions="tenancy/lock.html",
        panels=panels(),
    )
)
register(
    Kind(
        ChartGroup,
        ChartGroupViewSet,
        form=lambda space: ChartGroupForm,
        icon="steering-wheel",
        about="A place in the registry for the project's Helm charts. Members push and pull, and viewers pull.",
        columns=("Path",),
        tab_order=3,
        pages=LOCK_PAGES,
        actions="tenancy/lock.html",
        panels=panels(),
    )
)
