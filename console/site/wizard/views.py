"""Makes a cluster with its pools and hosts from one form, all or nothing."""

import re
import uuid
from functools import cached_property
from typing import Any

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from clusters.models import Cluster, providers
from console.core.forms import ResourceForm
from console.core.forms.typed import restore_input
from console.core.resource import lookup, writes
from nodes.engine.reconciler import missing_roles
from nodes.forms.hosts import OwnHostForm
from nodes.forms.pools import NodePoolForm
from nodes.models import Node, NodePool, NodeTemplate

from .tabs import NewCluster

MAX_ROWS = 20
SUGGESTED_POOLS = [
    {"name": "control", "quantity": 1, "etcd": True, "control_plane": True},
    {"name": "worker", "quantity": 2, "worker": True},
]
NEW_ROW = "NEW"


class ClusterWizard(NewCluster):
    template_name = "site/wizard.html"

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if request.GET.get("provider") in providers.with_forms():
            return NewCluster.as_view()(request, *args, **kwargs)
        return super().dispatch(request, *args, **kwargs)

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        cluster = self.subject()
        suggested = SUGGESTED_POOLS if self._templates else []
        pools = [self._row("pool", cluster, str(number), initial=initial) for number, initial in enumerate(suggested)]
        return self._show(self.make_form(cluster), {"pool": pools, "host": []})

    def redraw(self) -> HttpResponse:
        cluster = self.subject()
        form = self.make_form(cluster)
        rows = {
            kind: [self._row(kind, cluster, number) for number in self._row_numbers(kind)[:MAX_ROWS]]
            for kind in ("pool", "host")
        }
        for each in (form, *rows["pool"], *rows["host"]):
            restore_input(each, self.request.POST)
        return self._show(form, rows)

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        numbers = {kind: self._row_numbers(kind) for kind in ("pool", "host")}
        form = self.make_form(self.subject(), request.POST)
        with writes.exclusively(form.instance):
            # Rows are checked against a stored cluster. A stand-in lets their errors show beside the cluster's.
            cluster = form.commit() if form.is_valid() else self._stand_in()
            rows = {
                kind: [self._row(kind, cluster, number, data=request.POST) for number in found[:MAX_ROWS]]
                for kind, found in numbers.items()
            }
            forms = [*rows["pool"], *rows["host"]]
            made = [row.commit() for row in forms if row.is_valid()]
            if any(len(found) > MAX_ROWS for found in numbers.values()):
                form.add_error(
                    None, f"Start with at most {MAX_ROWS} pools and {MAX_ROWS} hosts, and add the rest later."
                )
            elif len(made) == len(forms) and (missing := _missing_roles(made)):
                form.add_error(None, f"A cluster needs at least one node with the {missing}.")
            if not form.errors and len(made) == len(forms):
                return redirect(cluster)
            transaction.set_rollback(True)
        form.instance = self.subject()
        return self._show(form, rows)

    def _row_numbers(self, kind: str) -> list[str]:
        found = (re.fullmatch(rf"{kind}-([0-9]{{1,6}})", row) for row in self.request.POST.getlist(kind))
        return list(dict.fromkeys(match[1] for match in found if match))

    def _stand_in(self) -> Cluster:
        cluster = self.subject()
        cluster.name = f"draft-{uuid.uuid4().hex}"
        return writes.save(self.user, cluster)

    @cached_property
    def _templates(self) -> list[NodeTemplate]:
        rows = lookup.choices(self.user, NodeTemplate, self.scope.tenant)
        usable = (each for each in rows if self.user.is_superuser or not each.superuser_only)
        return sorted(usable, key=lambda each: each.state == "Unavailable")

    def _row(self, kind: str, cluster: Cluster, number: str, data: Any = None, initial: Any = None) -> ResourceForm:
        options = {"actor": self.user, "prefix": f"{kind}-{number}"}
        if kind == "host":
            return OwnHostForm(data, instance=Node(cluster=cluster, tenant=cluster.tenant, custom_config={}), **options)
        initial = {"template": next((template.name for template in self._templates), None), **(initial or {})}
        return NodePoolForm(data, instance=NodePool(cluster=cluster, tenant=cluster.tenant), initial=initial, **options)

    def _show(self, form: ResourceForm, rows: dict[str, list[ResourceForm]]) -> HttpResponse:
        blank, chosen = self.subject(), {pool["template"].value() for pool in rows["pool"]}
        return self.show(
            form,
            more_title="Networking and labels",
            pools=rows["pool"],
            hosts=rows["host"],
            blank_pool=self._row("pool", blank, NEW_ROW),
            blank_host=self._row("host", blank, NEW_ROW),
            has_templates=bool(self._templates),
            unavailable=[each for each in self._templates if each.state == "Unavailable" and each.name in chosen],
        )


def _missing_roles(rows: list[NodePool | Node]) -> str:
    """No rows at all is a cluster that waits for its nodes, but rows that could never start are a mistake."""
    missing = missing_roles([row for row in rows if isinstance(row, Node) or row.quantity]) if rows else []
    return " and one with the ".join(f"{role} role" for role in missing)
