"""The interface that each source of clusters implements, and the registry of those providers."""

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
    """A source of clusters: the engine, an import, GKE, AKS or Cluster API.

    A Cluster's `provider_name` selects its provider. Only a takeover changes it. The provider validates the cluster's
    spec, creates and updates the cluster, and issues credentials for it. The rest works alike for every cluster,
    through the connection that the provider stores on the row with `Connection.columns()`.

    One instance serves all clusters and threads, so it must keep no state of its own. To add a provider, subclass this
    or `clusters.providers.external.ExternalProvider`, add its spec key to `Cluster.PROVIDERS` and to
    `clusters.api.ClusterSpec`, and call `register` from an `AppConfig.ready`. If deleting a cluster must remove
    something, add a Finalizer to `console.site.cluster_deletion.STEPS`.
    """

    #: Stored in `Cluster.provider_name`, so it can never change.
    name: ClassVar[str]
    #: The name that pages and messages show.
    title: ClassVar[str]
    #: What `owns` returns, unless that is overridden.
    owns_cluster: ClassVar[bool]
    #: A sentence or two, shown above its form on the Create cluster page.
    lead: ClassVar[str] = ""

    def owns(self, cluster: Cluster) -> bool:
        """Return whether deleting the record also destroys the cluster. If not, deletion only detaches it.

        This chooses the wording of the delete page, and whether access must be revoked inside the cluster first.
        """
        return self.owns_cluster

    def form(self) -> "type[ResourceForm] | None":
        """Return the form that creates and edits its clusters. A form also gives it a tab on the Create cluster page.

        The engine and imports return None, since they have pages of their own.
        """
        return None

    def facts(self, cluster: Cluster) -> list[tuple[str, str]]:
        """Return (title, value) pairs for the details on a cluster's page. It may read only the row."""
        return []

    def versions(self, cluster: Cluster) -> list[tuple[str, str]]:
        """Return the Kubernetes versions that the cluster's form can offer, newest first, each with its label."""
        return []

    def known_versions(self) -> list[str]:
        """Return the newest patch of each Kubernetes minor version that it knows of."""
        return []

    def release_sources(self) -> list[str]:
        """Return the names of the release sources that a form can offer."""
        return []

    @abstractmethod
    def admit(self, cluster: Cluster, change: Change) -> None:
        """Validate the provider's part of the spec, and fill in its defaults.

        Every write of a cluster calls this inside its transaction, with the tenant's lock held, so it must make no
        network call. `change.old` is None for a new cluster. Report problems with `change.refuse`, or raise Invalid.
        """

    def reconcile(self, cluster: Cluster, run: Run) -> float | None:
        """Move the cluster towards its spec. Return the seconds until the next run, or None to sleep until woken.

        A worker calls this after each write, and periodically, but not while the cluster is being deleted. It must be
        safe to repeat, make its network calls through `run.call`, and write status only through `run.write`. It sets
        the condition Provisioned, and stores the connection, once the API server is up. Raise `Wait`, `Retry` or
        `Failed` to end a run early. `clusters.providers.job.Job` helps where another system builds the cluster.
        """
        return None

    @abstractmethod
    async def add_subject(self, api: Api, holder: Holder) -> Subject:
        """Return the RBAC subject that the holder's kubeconfigs authenticate as, creating it in the cluster if needed.

        A grant's reconciler calls this on every run and binds the result to a role, so it must be safe to repeat.
        """

    async def remove_subject(self, api: Api, holder: Holder) -> None:
        """Delete whatever `add_subject` created, after a revocation. It must succeed if that is already gone."""
        return None

    @abstractmethod
    async def issue_credential(
        self, api: Api, cluster: Cluster, holder: Holder, duration: timedelta
    ) -> tuple[dict[str, str], datetime]:
        """Return the `user` section of a kubeconfig for the holder's subject, and the time at which it expires.

        The web process calls this when a user downloads a kubeconfig, after the subject is bound. The cluster may grant
        less than `duration`. The credential must not be stored or logged.
        """


_providers: dict[str, Provider] = {}


def register(provider: Provider) -> None:
    _providers[provider.name] = provider


def named(name: str) -> Provider:
    return _providers[name]


def with_forms() -> dict[str, Provider]:
    """Return the providers that have a tab of their own on the Create cluster page."""
    return {name: _providers[name] for name in sorted(_providers) if _providers[name].form()}


def connect() -> None:
    loop.register(Cluster, lambda cluster, run: cluster.provider.reconcile(cluster, run))
