"""The token in a kubeconfig that goes through the console."""

import hashlib
import secrets
from datetime import datetime, timedelta

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from console.core import names
from console.core.models import NOTHING, Change, TenantResource, User, Verb
from console.core.problems import Conflict, no_such

from ..kubectl import rights
from .clusters import Cluster


class KubectlToken(TenantResource):
    """Opens one cluster's proxy and nothing else, with whatever rights its user has at the time."""

    PREFIX = "moorage-kubectl_"
    ROUTE = "/k8s/clusters/"

    plural = "kubectltokens"
    spec_fields = ("description", "ttl_days", "cluster_name", "namespace")
    fixed_fields = ("ttl_days", "cluster_name", "namespace")
    shown_with = ("tenant", "user")
    reserved_for_superusers = Q(user__is_superuser=True)

    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="kubectltokens", editable=False)
    description = models.CharField(max_length=200, blank=True, help_text="What will use this token.")
    ttl_days = models.IntegerField(
        "valid for (days)", default=90, validators=[MinValueValidator(1), MaxValueValidator(3650)]
    )
    digest = models.CharField(max_length=64, unique=True, editable=False)
    last_used_at = models.DateTimeField("last used", null=True, editable=False)

    cluster = models.ForeignKey(Cluster, on_delete=models.CASCADE, related_name="+", editable=False)
    # Members cannot see the cluster itself, so they name it as their project's limits do.
    cluster_name = models.CharField("cluster", max_length=253)
    namespace = models.CharField(
        max_length=253,
        blank=True,
        validators=[names.validate_dns_label],
        help_text="The one that kubectl starts in. It does not limit the token.",
    )

    #: Known only to the request that makes the token.
    secret = ""

    class Meta(TenantResource.Meta):
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="kubectltoken_name")]

    @classmethod
    def granted(cls, user: User, verb: Verb) -> Q:
        return super().granted(user, verb) | Q(user=user)

    @classmethod
    def may_be_created_by(cls, user: User) -> bool:
        return not user.limits.holds_back

    def limit_user(self) -> None:
        pass

    @classmethod
    def in_phase(cls, phase: str) -> Q:
        is_valid = Q(created_at__gt=timezone.now() - F("ttl_days") * timedelta(days=1))
        return {"active": is_valid, "expired": ~is_valid}.get(phase.lower(), NOTHING)

    @classmethod
    def find(cls, secret: str) -> "KubectlToken | None":
        rows = cls.objects.select_related("user__tenant", "cluster__tenant")
        return rows.filter(digest=hashlib.sha256(secret.encode()).hexdigest()).first()

    def fill_defaults(self, change: Change) -> None:
        if not self.digest:
            self.secret = self.PREFIX + secrets.token_urlsafe(32)
            self.digest = hashlib.sha256(self.secret.encode()).hexdigest()
        self.name = self.name or f"kubectl-{secrets.token_hex(4)}"
        if change.actor and not change.old:
            self.user = change.actor

    def admit(self, change: Change) -> None:
        if change.old or not change.is_sound("cluster_name"):
            return
        cluster = Cluster.objects.filter(tenant=self.tenant, name=self.cluster_name, deleted_at=None).first()
        if not (cluster and rights.may_enter(self.user, cluster)):
            return change.refuse("cluster_name", no_such("cluster", self.cluster_name))
        if cluster.custody:
            raise Conflict("This console no longer manages the cluster.")
        if not settings.MOORAGE.tls.url:
            raise Conflict(
                "kubectl sends a token only over TLS, which the console does not serve. Set MOORAGE_TLS_PORT."
            )
        self.cluster = cluster
        if not (self.namespace or cluster.is_open_to(self.user, "change")):
            self.namespace = min(rights.namespaces(self.user, cluster), default="")

    def compute_phase(self) -> str:
        return "Active" if self.expires_at > timezone.now() else "Expired"

    @property
    def delete_verb(self) -> str:
        return "Revoke"

    @property
    def expires_at(self) -> datetime:
        return self.created_at + timedelta(days=self.ttl_days)

    @property
    def deletion_warning(self) -> str:
        return "Its kubeconfig stops working, and the watches and sessions that it has open end."

    @property
    def server(self) -> str:
        return f"{settings.MOORAGE.tls.url}{self.ROUTE}{self.cluster_name}"
