"""The Create cluster page, with a tab for each provider that has a form."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.http import urlencode

from clusters.models import Cluster, providers
from console.core import kinds
from console.core.forms import ResourceForm
from console.core.pages.writing import CreatePage


class NewCluster(CreatePage):
    def setup(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        super().setup(request, *args, **kwargs)
        self.kind = kinds.of(Cluster)
        self.provider = providers.with_forms().get(request.GET.get("provider", "")) or providers.named(Cluster.ENGINE)

    def subject(self) -> Cluster:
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
        return super().show(form, heading="Create a cluster", lead=self.provider.lead, modes=modes, **context)
