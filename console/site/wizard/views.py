"""The Create cluster page. For a built cluster, one form creates it with its pools and hosts, all or nothing."""

import re
import uuid
from functools import cached_property
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import urlencode

from clusters.models import Cluster, providers
from clusters.templating.pages import ChooseTemplate
from console.core import kinds
from console.core.forms import ResourceForm
from console.core.forms.base import restore_input
from console.core.pages.writing import CreatePage
from console.core.resource import lookup, writes
from nodes.engine.phases.machines import missing_roles
from nodes.forms.nodes import OwnHostForm
from nodes.forms.pools import NodePoolForm
from nodes.models import Node, NodePool, NodeTemplate

FROM_TEMPLATE = "template"


class NewCluster(CreatePage):
    """The page for any provider that has a form, with a tab for each of them."""

    def setup(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        super().setup(request, *args, **kwargs)
        self.kind = kinds.of(Cluster)
        self.provider = providers.with_forms().get(request.GET.get("provider", "")) or providers.named(Cluster.ENGINE)

    def subject(self) -> Cluster:
        if not self.user.is_staff:
            raise PermissionDenied("You can create a cluster only from a template.")
        cluster = super().subject()
        assert isinstance(cluster, Cluster)
        cluster.provider_name = self.provider.name
        return cluster

    def show(self, form: ResourceForm, **context: Any) -> HttpResponse:
        titles = {Cluster.ENGINE: "Built by Moorage"}
        titles |= {name: provider.title for name, provider in providers.with_forms().items()}
        tenant = {"tenant": self.scope.tenant_name} if self.scope.tenant_name else {}
        modes = [
            {"title": title, "url": f"?{urlencode({**tenant, 'provider': name})}", "active": name == self.provider.name}
            for name, title in titles.items()
        ]
        modes.append({"title": "From a template", "url": f"?{urlencode({**tenant, 'provider': FROM_TEMPLATE})}"})
        return super().show(form, heading="Create a cluster", lead=self.provider.lead, modes=modes, **context)


MAX_ROWS = 20
SUGGESTED_POOLS = [
    {"name": "control", "quantity": 1, "etcd": True, "control_plane": True},
    {"name": "worker", "quantity": 2, "worker": True},
]
NEW_ROW = "NEW"


class ClusterWizard(NewCluster):
    template_name = "site/wizard/page.html"

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if request.user.is_authenticated and self._needs_template():
            return ChooseTemplate.as_view()(request, *args, **kwargs)
        if request.GET.get("provider") in providers.with_forms():
            return NewCluster.as_view()(request, *args, **kwargs)
        return super().dispatch(request, *args, **kwargs)

    def _needs_template(self) -> bool:
        if self.request.method != "GET":
            return False
        is_chosen = self.request.GET.get("provider") == FROM_TEMPLATE
        return is_chosen or not self.user.is_staff or Cluster(tenant=self.scope.tenant).tenant_requires_templates

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        cluster = self.subject()
        suggested = SUGGESTED_POOLS if self._templates else []
        pools = [self._subform("pool", cluster, str(index), initial=pool) for index, pool in enumerate(suggested)]
        return self._render(self.make_form(cluster), {"pool": pools, "host": []})

    def redraw(self) -> HttpResponse:
        cluster = self.subject()
        form = self.make_form(cluster)
        rows = {
            kind: [self._subform(kind, cluster, number) for number in self._row_numbers(kind)[:MAX_ROWS]]
            for kind in ("pool", "host")
        }
        for restored in (form, *rows["pool"], *rows["host"]):
            restore_input(restored, self.request.POST)
        return self._render(form, rows)

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        if self.subject().tenant_requires_templates:
            raise PermissionDenied("This tenant makes every cluster from a template.")
        numbers = {kind: self._row_numbers(kind) for kind in ("pool", "host")}
        form = self.make_form(self.subject(), request.POST)
        with writes.tenant_lock(form.instance):
            # Rows are validated against a saved cluster. With a placeholder, their errors show beside the cluster's.
            cluster = form.commit() if form.is_valid() else self._save_placeholder()
            rows = {
                kind: [self._subform(kind, cluster, number, data=request.POST) for number in row_numbers[:MAX_ROWS]]
                for kind, row_numbers in numbers.items()
            }
            forms = [*rows["pool"], *rows["host"]]
            saved = [row.commit() for row in forms if row.is_valid()]
            if any(len(row_numbers) > MAX_ROWS for row_numbers in numbers.values()):
                message = f"Start with at most {MAX_ROWS} pools and {MAX_ROWS} hosts, and add the rest later."
                form.add_error(None, message)
            elif len(saved) == len(forms) and (missing := _missing_roles(saved)):
                form.add_error(None, f"A cluster needs at least one node with the {missing}.")
            if not form.errors and len(saved) == len(forms):
                return redirect(cluster)
            transaction.set_rollback(True)
        form.instance = self.subject()
        return self._render(form, rows)

    def _row_numbers(self, kind: str) -> list[str]:
        matches = (re.fullmatch(rf"{kind}-([0-9]{{1,6}})", row) for row in self.request.POST.getlist(kind))
        return list(dict.fromkeys(match[1] for match in matches if match))

    def _save_placeholder(self) -> Cluster:
        cluster = self.subject()
        cluster.name = f"draft-{uuid.uuid4().hex}"
        return writes.save(self.user, cluster)

    @cached_property
    def _templates(self) -> list[NodeTemplate]:
        rows = lookup.choices(self.user, NodeTemplate, self.scope.tenant)
        usable = (template for template in rows if self.user.is_superuser or not template.superuser_only)
        return sorted(usable, key=lambda template: template.state == "Unavailable")

    def _subform(self, kind: str, cluster: Cluster, number: str, data: Any = None, initial: Any = None) -> ResourceForm:
        options = {"actor": self.user, "prefix": f"{kind}-{number}"}
        if kind == "host":
            return OwnHostForm(data, instance=Node(cluster=cluster, tenant=cluster.tenant, custom_config={}), **options)
        initial = {"template": next((template.name for template in self._templates), None), **(initial or {})}
        return NodePoolForm(data, instance=NodePool(cluster=cluster, tenant=cluster.tenant), initial=initial, **options)

    def _render(self, form: ResourceForm, rows: dict[str, list[ResourceForm]]) -> HttpResponse:
        blank = self.subject()
        selected = {pool["template"].value() for pool in rows["pool"]}
        return self.show(
            form,
            more_title="Release, networking and labels",
            pools=rows["pool"],
            hosts=rows["host"],
            blank_pool=self._subform("pool", blank, NEW_ROW),
            blank_host=self._subform("host", blank, NEW_ROW),
            has_templates=bool(self._templates),
            unavailable=[row for row in self._templates if row.state == "Unavailable" and row.name in selected],
        )


def _missing_roles(rows: list[NodePool | Node]) -> str:
    """A cluster with no rows is fine, since it waits for its nodes. Rows that lack a needed role are a mistake."""
    missing = missing_roles([row for row in rows if isinstance(row, Node) or row.quantity]) if rows else []
    return " and one with the ".join(f"{role} role" for role in missing)
