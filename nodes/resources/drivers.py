from console.core.kinds import Kind, Panel, register
from nodes.api import drivers as api
from nodes.forms import drivers as forms
from nodes.models import NodeDriver
from nodes.pages import drivers as pages

register(
    Kind(
        NodeDriver,
        api.NodeDriverViewSet,
        form=forms.form_for,
        icon="plug",
        about="A driver makes and removes machines. A superuser can add any docker-machine plug-in as one.",
        columns=("Display name", "Source", "Description"),
        menu=("Machines", 22),
        panels=[
            Panel("nodes/nodedriver/details.html"),
            Panel("nodes/nodedriver/settings.html", pages.settings, order=1),
        ],
    )
)
