"""The base classes of the GKE and AKS providers and of their credential drivers."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from importlib import metadata
from typing import Any, ClassVar, Generic, cast

from django.db.models import QuerySet

from clusters.models import Cluster
from clusters.providers import versions
from clusters.providers.external import ExternalProvider, settings_stay_trusted
from clusters.providers.job import Job
from console.core.forms.settings import display_rows
from console.core.models import Change, User
from console.core.reconcile.run import Run
from console.core.values import nested
from console.core.values.problems import no_such
from nodes.drivers.base import Account, CredentialDriver
from nodes.models import CloudCredential
from nodes.models.credentials import account_of

from . import lifecycle
from .api import HostedApi
from .operations import Cloud, HostedJob
from .settings import parse_version
from .values import Config, DesiredCluster, ObservedCluster, State, Step


class HostedDriver(CredentialDriver):
    """A driver that creates no machines. It exists so that a cloud credential can be stored and tested."""

    #: The distribution that the cloud's extra installs.
    sdk: str
    api: type[HostedApi]

    def missing(self) -> str:
        try:
            metadata.distribution(self.sdk)
        except metadata.PackageNotFoundError:
            return f"This driver needs the Python package {self.sdk}. Install it: pip install {self.sdk}"
        return ""

    async def test(self, account: Account) -> str:
        async with self.api(account) as cloud:
            await cloud.sign_in(afresh=True)
        return f"It signs in as {account.credential.identity}. Its rights show once a cluster uses it."


class HostedProvider(ExternalProvider, Generic[Config]):
    """A managed Kubernetes service.

    A subclass sets the attributes below and implements the abstract methods, none of which may make a call. The shared
    life cycle in `lifecycle.py` sends the steps that they plan. List the subclass in `wiring.connect`.
    """

    owns_cluster = True
    #: The Cluster column that holds the settings, and their schema.
    column: ClassVar[str]
    schema: type[Config]
    driver: ClassVar[HostedDriver]
    #: The names that the cloud accepts for a cluster, as a pattern and in words.
    name_rule: ClassVar[tuple[str, str]]

    @abstractmethod
    def describe(self, desired: DesiredCluster[Config]) -> str:
        """Name the cluster for a message, as in "the cluster c in the project p"."""

    @abstractmethod
    def plan_creation(self, desired: DesiredCluster[Config]) -> Step:
        """Return the step that creates the cluster, tagged with `desired.owner`."""

    @abstractmethod
    def plan_changes(self, desired: DesiredCluster[Config], observed: ObservedCluster, state: State) -> Iterator[Step]:
        """Yield the steps that remain, in order. Only the first is sent before the cluster is observed again."""

    @abstractmethod
    def admit_cloud_rules(
        self, desired: DesiredCluster[Config], before: DesiredCluster[Config] | None, state: State, change: Change
    ) -> None:
        """Check the rules that only this cloud has. `before` is None for a new cluster."""

    @abstractmethod
    def lost_by_edit(self, old: Cluster, new: Cluster) -> list[str]:
        """List the machines that an edit destroys. The cloud chooses which, so they are counted by pool."""

    def desired(self, cluster: Cluster) -> DesiredCluster[Config]:
        config = nested.parse(self.schema, getattr(cluster, self.column) or {}, self.column)
        return DesiredCluster(config, config.cluster_name or cluster.name, cluster.kubernetes_version, cluster.uid.hex)

    def owns(self, cluster: Cluster) -> bool:
        return not (getattr(cluster, self.column) or {}).get("attach")

    def facts(self, cluster: Cluster) -> list[tuple[str, str]]:
        hidden = ("attach", "initialNodeCount", "initialClusterVersion")
        stored = getattr(cluster, self.column)
        flat = {key: value for key, value in stored.items() if key not in hidden and not isinstance(value, dict | list)}
        facts = [
            ("Origin", "Created by Moorage" if self.owns(cluster) else "Attached"),
            *display_rows(self.schema, flat, ()),
        ]
        if pools := State.of(cluster).pool_versions:
            facts.append(("Pools", ", ".join(f"{name} at {version}" for name, version in pools.items())))
        return facts

    def new_job(self, cluster: Cluster, run: Run) -> HostedJob:
        desired = self.desired(cluster)
        account = account_of(cluster.credential, cluster.tenant_id, cluster.hosted_trusted)
        cloud = Cloud(self.title, self.describe(desired), self.driver.api, account, run)
        return Job(cluster, run, desired, State.of(cluster), cloud)

    def reconcile(self, cluster: Cluster, run: Run) -> float:
        return lifecycle.reconcile(self.new_job(cluster, run), self.plan_creation, self.plan_changes)

    def credentials(self, user: User | None) -> QuerySet[CloudCredential]:
        rows = CloudCredential.objects.usable_by(user) if user else CloudCredential.objects.all()
        return rows.filter(deleted_at=None)

    def immutable_keys(self, cluster: Cluster) -> tuple[str, ...]:
        """Return the settings that can no longer change, because the cloud may have the cluster."""
        state = State.of(cluster)
        if not state.started:
            return ()
        return (
            self.schema.IDENTITY_KEYS
            if state.creation_failed
            else (*self.schema.IDENTITY_KEYS, *self.schema.CREATION_KEYS)
        )

    def admit(self, cluster: Cluster, change: Change) -> None:
        self.refuse_engine_fields(cluster, change)
        try:
            cluster.kubernetes_version = parse_version(cluster.kubernetes_version)
        except ValueError as invalid:
            change.refuse("kubernetes_version", str(invalid))
        old: Cluster | None = change.old
        desired = self.desired(cluster)
        before = self.desired(old) if old else None
        state = State.of(old) if old else State()
        setattr(cluster, self.column, desired.config.stored())
        self._admit_credential(cluster, desired, before, change)
        pattern, rule = self.name_rule
        if desired.name and not re.fullmatch(pattern, desired.name, re.ASCII):
            change.refuse(f"{self.column}.clusterName", f"{self.title} does not take this name. Give one of {rule}.")
        if old and before:
            self._refuse_immutable(desired, before, self.immutable_keys(old), change)
        if change.is_valid("kubernetes_version"):
            is_edited = not before or desired.version != before.version
            if is_edited and (error := versions.upgrade_error(state.version, desired.version)):
                change.refuse("kubernetes_version", error)
            self.admit_cloud_rules(desired, before, state, change)
        if not before or desired.config.stored() != before.config.stored():
            cluster.hosted_trusted = settings_stay_trusted(change)

    def _admit_credential(
        self, cluster: Cluster, desired: DesiredCluster[Config], before: DesiredCluster[Config] | None, change: Change
    ) -> None:
        """Someone who may not use the credential can keep it, but cannot point it at another cluster."""
        field, driver = f"{self.column}.cloudCredentialName", self.driver.name
        name = desired.config.cloud_credential_name
        keys = ("cloudCredentialName", "attach", *self.schema.IDENTITY_KEYS, *self.schema.CREATION_KEYS)
        is_kept = before and all(desired.config.stored().get(key) == before.config.stored().get(key) for key in keys)
        credential = (
            self.credentials(None if is_kept else change.actor).filter(tenant=cluster.tenant_id, name=name).first()
        )
        if not credential:
            change.refuse(field, no_such(CloudCredential.noun(), name))
        elif not (credential.driver.builtin and credential.driver.name == driver):
            change.refuse(field, f"{self.title} needs a credential of the built-in driver '{driver}'.")
        elif not (change.old or credential.driver.active):
            change.refuse(field, f"The driver '{driver}' is inactive.")
        else:
            cluster.credential = credential

    def _refuse_immutable(
        self, new: DesiredCluster[Config], old: DesiredCluster[Config], keys: tuple[str, ...], change: Change
    ) -> None:
        if keys and old.config.attach and not new.config.attach:
            change.refuse(f"{self.column}.attach", "An attached cluster stays attached.")
        now, before = (spec.config.stored() | {"clusterName": spec.name} for spec in (new, old))
        for key in keys:
            is_dropped_to_attach = new.config.attach and key in self.schema.CREATION_KEYS
            if now.get(key) != before.get(key) and not is_dropped_to_attach:
                change.refuse(f"{self.column}.{key}", f"This cannot be changed once {self.title} has the cluster.")


def started_provider(cluster: Cluster) -> HostedProvider[Any] | None:
    """Return the provider of a hosted cluster that may exist in its cloud, and None for any other cluster."""
    if cluster.provider_name in (Cluster.GKE, Cluster.AKS) and State.of(cluster).started:
        return cast(HostedProvider[Any], cluster.provider)
    return None
