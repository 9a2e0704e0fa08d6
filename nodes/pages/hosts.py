"""Adding a node: from a template, or a host of the user's own."""

from typing import Any

from django.http import HttpResponse
from django.views import View

from console.core.forms import ResourceForm
from console.core.pages.writing import CreatePage
from nodes.forms.hosts import AnyNodeForm, OwnHostForm
from nodes.forms.nodes import NodeForm
from nodes.models import Node

SOURCES = {"host": "A host of your own", "template": "From a template"}
OWN_HOST_LEAD = "Moorage signs in over SSH, and checks the host before it changes anything."


def form_for(node: Node | None) -> type[ResourceForm]:
    return AnyNodeForm if node is None else OwnHostForm if node.is_own_host else NodeForm


class CreateNode(CreatePage):
    def subject(self) -> Node:
        node = super().subject()
        assert isinstance(node, Node)
        if self.request.GET.get("source") == "host":
            node.custom_config = {}
        return node

    def show(self, form: ResourceForm, **context: Any) -> HttpResponse:
        node = form.instance
        chosen = "host" if node.is_own_host else "template"
        modes = [
            {"title": title, "url": node.cluster.url("nodes/_new", source=source), "active": source == chosen}
            for source, title in SOURCES.items()
        ]
        lead = OWN_HOST_LEAD if node.is_own_host else ""
        return super().show(form, heading="Add a node", submit="Add node", lead=lead, modes=modes)


PAGES: dict[str, type[View[Any]]] = {}
