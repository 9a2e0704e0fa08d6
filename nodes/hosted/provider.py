"""What GKE and AKS share as sources of clusters, admission above all."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar, Generic

from django.db.models import QuerySet

from clusters.models import Cluster
from clusters.providers.foreign import Foreign
from console.core.forms.settings import shown
from console.core.models import Change, User
from console.core.reconcile.run import Run
from console.core.values import nested
from console.core.values.problems import no_such
from nodes.models import CloudCredential

from . import lifecycle, versions
from .driver import HostedDriver
from .values import Config, Notes, Seen, Step, Wanted


class HostedProvider(Foreign, Generic[Config]):
    owns_cluster = True
    column: ClassVar[str]
    schema: type[Config]
    driver: ClassVar[HostedDriver]
    #: What the cloud takes as a cluster's name, as a pattern and in words.
    name_rule: ClassVar[tuple[str, str]]

    @abstractmethod
    def place(self, wanted: Wanted[Config]) -> str:
        """As in "the cluster c in the project p"."""

    @abstractmethod
    def creation(self, wanted: Wanted[Config]) -> Step: ...

    @abstractmethod
    def plan(self, wanted: Wanted[Config], seen: Seen, notes: Notes) -> Iterator[Step]:
        """Only the first step is taken before the cluster is looked at again."""

    @abstractmethod
    def admit_own(self, wanted: Wanted[Config], before: Wanted[Config] | None, notes: Notes, change: Change) -> None:
        """The rules of this cloud alone."""

    def wanted(self, cluster: Cluster) -> Wanted[Config]:
        config = nested.parse(self.schema, getattr(cluster, self.column) or {}, self.column)
        return Wanted(config, config.cluster_name or cluster.name, cluster.kubernetes_version, cluster.uid.hex)

    def owns(self, cluster: Cluster) -> bool:
        return not (getattr(cluster, self.column) or {}).get("attach")

    def facts(self, cluster: Cluster) -> list[tuple[str, str]]:
        left_out = ("attach", "initialNodeCount", "initialClusterVersion")
        flat = {key: value for key, value in getattr(cluster, self.column).items() if key not in left_out}
        flat = {key: value for key, value in flat.items() if not isinstance(value, dict | list)}
        origin = "Created by Moorage" if self.owns(cluster) else "Attached"
        notes = Notes.model_validate(cluster.hosted_state)
        pools = ", ".join(f"{name} at {version}" for name, version in notes.pool_versions.items())
        return [("Origin", origin), *shown(self.schema, flat, ()), *[("Pools", pools)] * bool(pools)]

    def reconcile(self, cluster: Cluster, run: Run) -> float:
        return lifecycle.reconcile(cluster, run)

    def credentials(self, user: User | None) -> QuerySet[CloudCredential]:
        rows = CloudCredential.objects.for_user(user) if user else CloudCredential.objects.all()
        return rows.filter(deleted_at=None)

    def fixed_keys(self, cluster: Cluster) -> tuple[str, ...]:
        notes = Notes.model_validate(cluster.hosted_state)
        if not notes.started:
            return ()
        return self.schema.PLACE if notes.creation_failed else (*self.schema.PLACE, *self.schema.AT_CREATION)

    def admit(self, cluster: Cluster, change: Change) -> None:
        self.refuse_engine_fields(cluster, change)
        try:
            cluster.kubernetes_version = versions.tidy(cluster.kubernetes_version)
        except ValueError as error:
            change.refuse("kubernetes_version", str(error))
        old: Cluster | None = change.old
        wanted, before = self.wanted(cluster), self.wanted(old) if old else None
        notes = Notes.model_validate(old.hosted_state if old else {})
        setattr(cluster, self.column, wanted.config.stored())
        self._admit_credential(cluster, wanted.config.cloud_credential_name, change)
        pattern, rule = self.name_rule
        if wanted.name and not re.fullmatch(pattern, wanted.name, re.ASCII):
            change.refuse(f"{self.column}.clusterName", f"{self.title} does not take this name. Give one of {rule}.")
        if old and before:
            self._refuse_fixed(wanted, before, self.fixed_keys(old), change)
        if change.is_sound("kubernetes_version"):
            is_new = not before or wanted.version != before.version
            if is_new and (obstacle := versions.obstacle(notes.version, wanted.version)):
                change.refuse("kubernetes_version", obstacle)
            self.admit_own(wanted, before, notes, change)
        if not before or wanted.config.stored() != before.config.stored():
            cluster.hosted_trusted = change.by_superuser and (not old or old.hosted_trusted)

    def _admit_credential(self, cluster: Cluster, name: str, change: Change) -> None:
        field, driver = f"{self.column}.cloudCredentialName", self.driver.name
        found = self.credentials(change.actor).filter(tenant=cluster.tenant_id, name=name).first()
        if not found:
            change.refuse(field, no_such(CloudCredential.noun(), name))
        elif not (found.driver.builtin and found.driver.name == driver):
            change.refuse(field, f"{self.title} needs a credential of the built-in driver '{driver}'.")
        elif not (change.old or found.driver.active):
            change.refuse(field, f"The driver '{driver}' is inactive.")
        else:
            cluster.credential = found

    def _refuse_fixed(self, new: Wanted[Config], old: Wanted[Config], keys: tuple[str, ...], change: Change) -> None:
        if keys and old.config.attach and not new.config.attach:
            change.refuse(f"{self.column}.attach", "An attached cluster stays attached.")
        now, before = (each.config.stored() | {"clusterName": each.name} for each in (new, old))
        for key in keys:
            is_dropped_to_attach = new.config.attach and key in self.schema.AT_CREATION
            if now.get(key) != before.get(key) and not is_dropped_to_attach:
                change.refuse(f"{self.column}.{key}", f"This cannot be changed once {self.title} has the cluster.")
