"""Where clusters come from. A higher layer, such as the engine, registers its own provider."""

from abc import ABC, abstractmethod
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, ClassVar

from lightkube.models.rbac_v1 import Subject

from clusters.kube.client import Api
from console.core.models import Change
from console.core.reconcile import loop
from console.core.reconcile.run import Run

from . import Cluster, Holder

if TYPE_CHECKING:
    from console.core.forms import ResourceForm


class Provider(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    owns_cluster: ClassVar[bool]
    #: A sentence or two above its form.
    lead: ClassVar[str] = ""

    def owns(self, cluster: Cluster) -> bool:
        """Whether deleting the record ends the cluster itself."""
        return self.owns_cluster

    def form(self) -> "type[ResourceForm] | None":
        """For a provider that brings its own."""
        return None

    def facts(self, cluster: Cluster) -> list[tuple[str, str]]:
        """Titles and values, for the cluster's page."""
        return []

    def versions(self) -> list[str]:
        """The Kubernetes versions on offer, newest first."""
        return []

    @abstractmethod
    def admit(self, cluster: Cluster, change: Change) -> None:
        """Check the provider's part of the spec, and fill in its defaults."""

    def reconcile(self, cluster: Cluster, run: Run) -> float | None:
        return None

    @abstractmethod
    async def add_subject(self, api: Api, holder: Holder) -> Subject:
        """Make, if it needs making, the identity that a user's kubeconfigs sign in as."""

    async def remove_subject(self, api: Api, holder: Holder) -> None:
        return None

    @abstractmethod
    async def issue_credential(
        self, api: Api, cluster: Cluster, holder: Holder, duration: timedelta
    ) -> tuple[dict[str, str], datetime]:
        """The `user` part of a kubeconfig for that identity, and when it really ends."""


_providers: dict[str, Provider] = {}


def register(provider: Provider) -> None:
    _providers[provider.name] = provider


def named(name: str) -> Provider:
    return _providers[name]


def with_forms() -> dict[str, Provider]:
    """Those that pages offer beside the engine and imports."""
    return {name: _providers[name] for name in sorted(_providers) if _providers[name].form()}


def connect() -> None:
    loop.register(Cluster, lambda cluster, run: cluster.provider.reconcile(cluster, run))
