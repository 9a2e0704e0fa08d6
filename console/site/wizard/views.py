"""Makes a cluster and its pools from one form, all or nothing."""

import re
import uuid
from typing import Any

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from clusters.models import Cluster
from console.core import kinds, lookup, writes
from console.core.forms import ResourceForm
from console.core.pages.writing import CreatePage
from nodes.forms.pools import NodePoolForm
from nodes.models import NodePool, NodeTemplate

MOST_POOLS = 20
SUGGESTED_POOLS = [
    {"name": "control", "quantity": 1, "etcd": True, "control_plane": True},
    {"name": "worker", "quantity": 2, "worker": True},
]
NEW_ROW = "pool-NEW"


class ClusterWizard(CreatePage):
    template_name = "site/wizard.html"

    def setup(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        super().setup(request, *args, **kwargs)
        self.kind = kinds.of(Cluster)

    def subject(self) -> Cluster:
        cluster = super().subject()
        assert isinstance(cluster, Cluster)
        cluster.provider_name = Cluster.ENGINE
        return cluster

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        cluster = self.subject()
        suggested = SUGGESTED_POOLS if self._templates() else []
        pools = [self._pool_form(cluster, f"pool-{row}", initial=initial) for row, initial in enumerate(suggested)]
        return self._show(self.make_form(cluster), pools)

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        rows = [row for row in dict.fromkeys(request.POST.getlist("pool")) if re.fullmatch(r"pool-[0-9]{1,6}", row)]
        form = self.make_form(self.subject(), request.POST)
        with writes.exclusively(form.instance):
            # Pools are checked against a stored cluster. A stand-in lets their errors show beside the cluster's.
            cluster = form.commit() if form.is_valid() else self._stand_in()
            pools = [self._pool_form(cluster, row, data=request.POST) for row in rows[:MOST_POOLS]]
            made = [pool.commit() for pool in pools if pool.is_valid()]
            if len(rows) > MOST_POOLS:
                form.add_error(None, f"Start with at most {MOST_POOLS} pools, and add the rest afterwards.")
            elif len(made) == len(pools) and (missing := _missing_roles(made)):
                form.add_error(None, f"A cluster needs at least one node with the {missing}.")
            if not form.errors and len(made) == len(pools):
                return redirect(cluster)
            transaction.set_rollback(True)
        form.instance = self.subject()
        return self._show(form, pools)

    def _stand_in(self) -> Cluster:
        cluster = self.subject()
        cluster.name = f"draft-{uuid.uuid4().hex}"
        return writes.save(self.user, cluster)

    def _templates(self) -> list[NodeTemplate]:
        rows = lookup.choices(self.user, NodeTemplate, self.scope.tenant)
        return [each for each in rows if self.user.is_superuser or not each.superuser_only]

    def _pool_form(self, cluster: Cluster, row: str, data: Any = None, initial: Any = None) -> ResourceForm:
        first = next((template.name for template in self._templates()), None)
        pool = NodePool(cluster=cluster, tenant=cluster.tenant)
        initial = {"template": first, **(initial or {})}
        return NodePoolForm(data, instance=pool, actor=self.user, prefix=row, initial=initial)

    def _show(self, form: ResourceForm, pools: list[ResourceForm]) -> HttpResponse:
        templates = self._templates()
        return self.show(
            form,
            heading="Create a cluster",
            more_title="Networking and labels",
            pools=pools,
            blank_pool=self._pool_form(self.subject(), NEW_ROW),
            has_templates=bool(templates),
            unavailable=[each for each in templates if each.state == "Unavailable"],
        )


def _missing_roles(pools: list[NodePool]) -> str:
    """No pools at all is a cluster that waits for them, but pools that could never start are a mistake."""
    filled = [pool for pool in pools if pool.quantity]
    roles = {"etcd": any(pool.etcd for pool in filled), "control plane": any(pool.control_plane for pool in filled)}
    missing = [role for role, is_covered in roles.items() if not is_covered]
    return " and one with the ".join(f"{role} role" for role in missing) if pools else ""
