from console.core.kinds import Kind, Panel, register

from ..api import drivers as api
from ..forms import drivers as forms
from ..models import NodeDriver

register(
    Kind(
        NodeDriver,
        api.NodeDriverViewSet,
        form=lambda driver: forms.NodeDriverForm,
        icon="plug",
        about="A driver makes and removes machines.",
        columns=("Display name", "Description"),
        menu=("Machines", 22),
        panels=[Panel("nodes/nodedriver/details.html")],
    )
)
