from console.core.kinds import Kind, Panel, register
from nodes.api import templates as api
from nodes.forms import templates as forms
from nodes.models import NodeTemplate
from nodes.pages import configured as pages

register(
    Kind(
        NodeTemplate,
        api.NodeTemplateViewSet,
        form=lambda template: forms.NodeTemplateForm,
        icon="template",
        about="A template says how a driver should make machines. Pools use it.",
        columns=("Driver", "Description"),
        menu=("Machines", 20),
        create_page=pages.CreateTemplate,
        actions="nodes/nodetemplate/actions.html",
        pages={"sweep": pages.CheckTemplate},
        panels=[
            Panel("nodes/nodetemplate/details.html", pages.template_details),
            Panel("nodes/nodetemplate/orphans.html"),
        ],
    )
)
