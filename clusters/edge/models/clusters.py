"""A cluster's place in its tenant's mesh."""

import hashlib
import re
from datetime import timedelta
from itertools import chain
from typing import Self

from django.core.exceptions import PermissionDenied
from django.db import models
from django.db.models import Q
from django.utils import timezone

from clusters.edge import endpoints, overlaps, survey, values
from clusters.edge.endpoints import TunnelEndpoint
from clusters.models import Cluster
from console.core.models import Change, Reconciled, ResourceQuerySet, TenantResource
from console.core.values.problems import no_such
from console.core.values.secrets import SecretField

#: Whether it has an endpoint that peers can use; whether its member calls; whether its hosts are set up.
DESCRIBED, REPORTING, LINKED = "Described", "Reporting", "Linked"
UP, CONNECTING, DOWN = "Up", "Connecting", "Down"
TOKEN_LIFETIME = timedelta(hours=12)
MAX_OVERLAPS_NAMED = 5


class EdgeCluster(TenantResource, Reconciled):
    plural = "edgeclusters"
    path_to_cluster = "cluster__"
    spec_fields = ("cluster", "cidrs", "endpoints", "token")
    fixed_fields = ("cluster",)
    derived_fields = ("token_digest", "token_expires_at")
    shown_with = ("tenant", "cluster__tenant")
    reserved_for_superusers = Q(cluster__superuser_only=True)

    cluster = models.OneToOneField(
        Cluster, null=True, blank=True, on_delete=models.CASCADE, related_name="edge_cluster"
    )
    cidrs = models.JSONField("ranges", default=list, blank=True)
    endpoints = models.JSONField(default=list, blank=True)
    #: Kept after it is used, so that applying the same file again does not bring it back to life.
    token = SecretField("join token")

    token_digest = models.CharField(max_length=64, default="", editable=False)
    #: None once the token is used or revoked.
    token_expires_at = models.DateTimeField(null=True, editable=False)
    #: When a FabEdge member last took a client certificate. None again once all are revoked.
    enrolled_at = models.DateTimeField(null=True, editable=False)
    #: To the minute.
    reported_at = models.DateTimeField("last report", null=True, editable=False)
    #: Why the member's last report was refused, if it was.
    refusal = models.TextField(default="", editable=False)
    #: Those of a managed cluster's nodes, which no other cluster's range may cover.
    needed_addresses = models.JSONField(default=list, editable=False)
    #: Each is {own, peer, state, message, since}.
    tunnels = models.JSONField(default=list, editable=False)
    #: The installers' notes.
    installed = models.JSONField(default=dict, editable=False)

    class Meta(TenantResource.Meta):
        verbose_name = "edge cluster"
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="edgecluster_name")]

    @classmethod
    def mesh_of(cls, tenant_uid: object) -> ResourceQuerySet[Self]:
        """Without the columns that only an edge cluster's own run needs."""
        return cls.objects.filter(tenant=str(tenant_uid), deleted_at=None).defer("token", "installed")

    @staticmethod
    def digest_of(token: str) -> str:
        return hashlib.sha256(token.encode()).hexdigest()

    def admit(self, change: Change) -> None:
        if not change.is_sound("name", "cluster"):
            return
        if self.cluster and not change.old:
            self._admit_cluster(self.cluster, change)
        self._admit_token(change)
        old_cidrs, old_endpoints = (change.old.cidrs, change.old.endpoints) if change.old else ([], [])
        with change.collecting():
            self.cidrs = values.listed(values.as_range, self.cidrs, "cidrs")
        if self.endpoints != old_endpoints:
            with change.collecting():
                self.endpoints = endpoints.parse(self.endpoints, self.name, "endpoints")
        if change.problems:
            return
        is_news = (self.cidrs, self.endpoints) != (old_cidrs, old_endpoints)
        if self.is_filled_in:
            # What the cluster has is a fact, so a later overlap is shown as a condition and not refused.
            is_news = not self.is_built_here and self.cidrs != old_cidrs and bool(self.cidrs)
            self._fill_in(change, old_cidrs, old_endpoints)
        if (is_news or not change.old) and not change.problems:
            for overlap in self.overlaps()[:MAX_OVERLAPS_NAMED]:
                change.refuse(self._field_at_fault(overlap.own.field), str(overlap))

    def compute_phase(self) -> str:
        reporting, described, linked = (self.condition(type) for type in (REPORTING, DESCRIBED, LINKED))
        states = {tunnel["state"] for tunnel in self.tunnels}
        if reporting.reason == "Silent":
            return "Silent"
        if False in (reporting.status, described.status, linked.status) or DOWN in states:
            return "Degraded"
        if not described.status:
            return "Waiting" if described.reason else "Pending"
        if not self.is_built_here:
            return "Active"
        return CONNECTING if CONNECTING in states else "Ready" if linked.status else "Pending"

    def claims(self) -> list[overlaps.Claim]:
        return list(overlaps.claims(self.name, self.cidrs, self.ends, self.needed_addresses))

    def overlaps(self) -> list[overlaps.Overlap]:
        others = self.mesh_of(self.tenant_id).exclude(pk=self.pk)
        return overlaps.between(self.claims(), chain.from_iterable(other.claims() for other in others))

    @property
    def ends(self) -> list[TunnelEndpoint]:
        return [TunnelEndpoint.of(each) for each in self.endpoints]

    @property
    def is_built_here(self) -> bool:
        """By the engine, which then also sets up its tunnels."""
        return bool(self.cluster and self.cluster.uses_engine)

    @property
    def is_filled_in(self) -> bool:
        """A member that runs in a managed cluster knows better than Moorage does."""
        return bool(self.cluster_id) and not self.enrolled_at

    @property
    def has_live_token(self) -> bool:
        return bool(self.token_expires_at and self.token_expires_at > timezone.now())

    @property
    def is_only_a_record(self) -> bool:
        return not self.cluster or bool(self.cluster.custody)

    @property
    def delete_verb(self) -> str:
        return "Unlink" if self.cluster_id else "Delete"

    @property
    def deletion_warning(self) -> str:
        return "Its tunnels are cut, and its certificates are revoked. The cluster itself keeps running."

    @property
    def note(self) -> str:
        conditions = (self.condition(type) for type in (REPORTING, DESCRIBED, LINKED))
        return super().note or next((each.message for each in conditions if each.message and not each.status), "")

    def _admit_cluster(self, cluster: Cluster, change: Change) -> None:
        if cluster.tenant_id != self.tenant_id or cluster.deleted_at:
            change.refuse("cluster", no_such(cluster.noun(), cluster.name))
        elif cluster.superuser_only and not change.by_superuser:
            raise PermissionDenied(f"Only a superuser can link the cluster '{cluster}'.")
        elif other := EdgeCluster.objects.filter(cluster=cluster).first():
            change.refuse("cluster", f"This cluster is in the mesh already, as '{other}'.")

    def _admit_token(self, change: Change) -> None:
        if not self.token or (change.old and change.old.token == self.token):
            return
        self.token_digest, self.token_expires_at = self.digest_of(self.token), timezone.now() + TOKEN_LIFETIME
        namesakes = EdgeCluster.objects.filter(tenant=self.tenant_id, token_digest=self.token_digest)
        if self.is_built_here:
            change.refuse("token", "Moorage sets up this cluster's tunnels itself, so no member joins for it.")
        elif not re.fullmatch(r"[!-~]{20,4096}", self.token):
            change.refuse("token", "Use 20 to 4,096 ASCII characters with no spaces, or have Moorage make a token.")
        elif namesakes.exclude(pk=self.pk).exists():
            change.refuse("token", "Another edge cluster has this token. Each needs its own.")

    def _fill_in(self, change: Change, old_cidrs: list[str], old_endpoints: list[dict[str, object]]) -> None:
        assert self.cluster
        found = survey.of(self.cluster, self.name, self.cidrs)
        for name, old in (("cidrs", old_cidrs), ("endpoints", old_endpoints)):
            if getattr(self, name) not in ([], old, getattr(found, name)):
                change.refuse(name, f"Moorage fills this in from the cluster '{self.cluster}'. Leave it out.")
        self.cidrs, self.endpoints, self.needed_addresses = found.cidrs, found.endpoints, found.needed_addresses

    def _field_at_fault(self, field: str) -> str:
        was_stated = not self.is_filled_in or (field == "cidrs" and not self.is_built_here)
        return field if was_stated else "cluster"
