"""The EdgeCluster model: a cluster's entry in its tenant's mesh."""

import hashlib
import re
from datetime import timedelta
from itertools import chain
from typing import Self

from django.core.exceptions import PermissionDenied
from django.db import models
from django.db.models import Q
from django.utils import timezone

from clusters.edge.values import addresses, endpoints, overlaps
from clusters.edge.values.derived import derive
from clusters.edge.values.endpoints import TunnelEndpoint
from clusters.models import Cluster
from console.core.models import Change, Reconciled, ResourceQuerySet, TenantResource
from console.core.resource.queue import wake_all
from console.core.values.problems import no_such
from console.core.values.secrets import SecretField

# Condition types.
DESCRIBED = "Described"  # it has an endpoint that peers can use
REPORTING = "Reporting"  # its FabEdge member calls the host API
LINKED = "Linked"  # its hosts are set up for their tunnels
# The states of a tunnel.
UP, CONNECTING, DOWN = "Up", "Connecting", "Down"
TOKEN_LIFETIME = timedelta(hours=12)
MAX_OVERLAPS_NAMED = 5


class EdgeCluster(TenantResource, Reconciled):
    plural = "edgeclusters"
    path_to_cluster = "cluster__"
    spec_fields = ("cluster", "cidrs", "endpoints", "token")
    fixed_fields = ("cluster",)
    derived_fields = ("token_digest", "token_expires_at")
    display_related = ("tenant", "cluster__tenant")
    reserved_for_superusers = Q(cluster__superuser_only=True)

    cluster = models.OneToOneField(
        Cluster, null=True, blank=True, on_delete=models.CASCADE, related_name="edge_cluster"
    )
    cidrs = models.JSONField("ranges", default=list, blank=True)
    endpoints = models.JSONField(default=list, blank=True)
    #: Kept after it is used, so that applying the same file again does not make it valid again.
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
    #: The addresses that a managed cluster's nodes need, which no other cluster's range may cover.
    needed_addresses = models.JSONField(default=list, editable=False)
    #: Each is {own, peer, state, message, since}.
    tunnels = models.JSONField(default=list, editable=False)
    #: The state that the installers in `links` store between runs.
    installed = models.JSONField(default=dict, editable=False)

    class Meta(TenantResource.Meta):
        verbose_name = "edge cluster"
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="edgecluster_name")]

    @classmethod
    def in_mesh(cls, tenant_uid: object) -> ResourceQuerySet[Self]:
        """Return a tenant's edge clusters, deferring the columns that only their own reconciler needs."""
        return cls.objects.filter(tenant=str(tenant_uid), deleted_at=None).defer("token", "installed")

    @classmethod
    def wake_linked(cls, tenant_uid: object) -> None:
        """Wake the entries of managed clusters. FabEdge members need no wake, since they poll every ten seconds."""
        wake_all(cls.objects.filter(tenant_id=str(tenant_uid), cluster__isnull=False))

    @staticmethod
    def digest_of(token: str) -> str:
        return hashlib.sha256(token.encode()).hexdigest()

    def admit(self, change: Change) -> None:
        if not change.is_valid("name", "cluster"):
            return
        if self.cluster and not change.old:
            self._admit_cluster(self.cluster, change)
        self._admit_token(change)
        old_cidrs, old_endpoints = (change.old.cidrs, change.old.endpoints) if change.old else ([], [])
        with change.collecting():
            self.cidrs = addresses.parse_field(addresses.parse_range, self.cidrs, "cidrs")
        if self.endpoints != old_endpoints:
            with change.collecting():
                self.endpoints = endpoints.parse(self.endpoints, self.name, "endpoints")
        if change.problems:
            return
        must_check = (self.cidrs, self.endpoints) != (old_cidrs, old_endpoints)
        if self.is_derived:
            # Derived values cannot be refused, so an overlap that arises later becomes a condition.
            must_check = not self.uses_engine and self.cidrs != old_cidrs and bool(self.cidrs)
            self._derive(change, old_cidrs, old_endpoints)
        if (must_check or not change.old) and not change.problems:
            for overlap in self.overlaps()[:MAX_OVERLAPS_NAMED]:
                change.refuse(self._field_to_blame(overlap.own.field), str(overlap))

    def compute_phase(self) -> str:
        reporting, described, linked = (self.condition(type) for type in (REPORTING, DESCRIBED, LINKED))
        states = {tunnel["state"] for tunnel in self.tunnels}
        if reporting.reason == "Silent":
            return "Silent"
        if False in (reporting.status, described.status, linked.status) or DOWN in states:
            return "Degraded"
        if not described.status:
            return "Waiting" if described.reason else "Pending"
        if not self.uses_engine:
            return "Active"
        if CONNECTING in states:
            return CONNECTING
        return "Ready" if linked.status else "Pending"

    def claims(self) -> list[overlaps.Claim]:
        return list(overlaps.claims(self.name, self.cidrs, self.tunnel_endpoints, self.needed_addresses))

    def overlaps(self) -> list[overlaps.Overlap]:
        others = self.in_mesh(self.tenant_id).exclude(pk=self.pk)
        return overlaps.between(self.claims(), chain.from_iterable(other.claims() for other in others))

    @property
    def tunnel_endpoints(self) -> list[TunnelEndpoint]:
        return [TunnelEndpoint.of(stored) for stored in self.endpoints]

    @property
    def uses_engine(self) -> bool:
        """Whether the engine builds the cluster, and so also sets up its tunnels."""
        return bool(self.cluster and self.cluster.uses_engine)

    @property
    def is_derived(self) -> bool:
        """Whether the endpoints come from the cluster's nodes. An enrolled member's reports take precedence."""
        return bool(self.cluster_id) and not self.enrolled_at

    @property
    def has_valid_token(self) -> bool:
        return bool(self.token_expires_at and self.token_expires_at > timezone.now())

    @property
    def is_unmanaged(self) -> bool:
        return not self.cluster or bool(self.cluster.custody)

    @property
    def delete_verb(self) -> str:
        return "Unlink" if self.cluster_id else "Delete"

    @property
    def deletion_warning(self) -> str:
        return "Its tunnels are cut, and its certificates are revoked. The cluster itself keeps running."

    @property
    def status_message(self) -> str:
        conditions = map(self.condition, (REPORTING, DESCRIBED, LINKED))
        problems = (condition.message for condition in conditions if condition.message and not condition.status)
        return super().status_message or next(problems, "")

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
        same_token = EdgeCluster.objects.filter(tenant=self.tenant_id, token_digest=self.token_digest)
        if self.uses_engine:
            change.refuse("token", "Moorage sets up this cluster's tunnels itself, so no member joins for it.")
        elif not re.fullmatch(r"[!-~]{20,4096}", self.token):
            change.refuse("token", "Use 20 to 4,096 ASCII characters with no spaces, or have Moorage generate one.")
        elif same_token.exclude(pk=self.pk).exists():
            change.refuse("token", "Another edge cluster has this token. Each needs its own.")

    def _derive(self, change: Change, old_cidrs: list[str], old_endpoints: list[dict[str, object]]) -> None:
        assert self.cluster
        derived = derive(self.cluster, self.name, self.cidrs)
        for name, old in (("cidrs", old_cidrs), ("endpoints", old_endpoints)):
            if getattr(self, name) not in ([], old, getattr(derived, name)):
                change.refuse(name, f"Moorage fills this in from the cluster '{self.cluster}'. Leave it out.")
        self.cidrs, self.endpoints, self.needed_addresses = derived.cidrs, derived.endpoints, derived.needed_addresses

    def _field_to_blame(self, field: str) -> str:
        was_entered = not self.is_derived or (field == "cidrs" and not self.uses_engine)
        return field if was_entered else "cluster"
