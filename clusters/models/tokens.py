"""The token in a kubeconfig that goes through the console's kubectl proxy."""

from datetime import datetime

from django.conf import settings
from django.db import models
from django.db.models import Q

from console.core.models import NOTHING, Bearer, Change, Token
from console.core.values import names
from console.core.values.problems import Conflict, no_such

from . import sharing
from .clusters import Cluster


class KubectlToken(Bearer):
    """Is valid only for one cluster's proxy, with whatever rights its user has at the time."""

    PREFIX, NAME_PREFIX = "moorage-kubectl_", "kubectl"
    ROUTE = "/k8s/clusters/"

    plural = "kubectltokens"
    spec_fields = ("description", "ttl_days", "cluster_name", "namespace")
    fixed_fields = ("ttl_days", "cluster_name", "namespace")
    request_related = (*Bearer.request_related, "cluster__tenant", "issued_with")
    display_related = (*Bearer.display_related, "issued_with")

    cluster = models.ForeignKey(Cluster, on_delete=models.CASCADE, related_name="+", editable=False)
    # Members cannot see the cluster itself, so they name it as their project's limits do.
    cluster_name = models.CharField("cluster", max_length=253)
    namespace = models.CharField(
        max_length=253,
        blank=True,
        validators=[names.validate_dns_label],
        help_text="The one that kubectl starts in. It does not limit the token.",
    )
    #: The API token that requested this one. This one expires with it.
    issued_with = models.ForeignKey(Token, null=True, on_delete=models.CASCADE, related_name="+", editable=False)

    @classmethod
    def in_phase(cls, phase: str) -> Q:
        valid_issuers = Token.objects.filter(Token.in_phase("Active"))
        is_valid = super().in_phase("Active") & (Q(issued_with=None) | Q(issued_with__in=valid_issuers))
        return {"active": is_valid, "expired": ~is_valid}.get(phase.lower(), NOTHING)

    def fill_defaults(self, change: Change) -> None:
        super().fill_defaults(change)
        if change.actor and change.actor.limits.token_uid and not change.old:
            self.issued_with = Token.objects.filter(pk=change.actor.limits.token_uid).first()
            if self.issued_with is None:
                raise Conflict("The token of this request was revoked just now.")

    def admit(self, change: Change) -> None:
        if change.old or not change.is_valid("cluster_name"):
            return
        cluster = Cluster.objects.filter(tenant=self.tenant, name=self.cluster_name, deleted_at=None).first()
        if not (cluster and sharing.can_access(self.user, cluster)):
            return change.refuse("cluster_name", no_such("cluster", self.cluster_name))
        if cluster.custody:
            raise Conflict("This console no longer manages the cluster.")
        if not settings.MOORAGE.tls.url:
            raise Conflict(
                "kubectl sends a token only over TLS, which the console does not serve. Set MOORAGE_TLS_PORT."
            )
        self.cluster = cluster
        if not (
            self.namespace or cluster.is_accessible_to(self.user, "change") or sharing.reads_all_of(self.user, cluster)
        ):
            self.namespace = min(sharing.namespaces(self.user, cluster), default="")

    @property
    def expires_at(self) -> datetime:
        own = super().expires_at
        return min(own, self.issued_with.expires_at) if self.issued_with else own

    @property
    def rights(self) -> str:
        return "Its user's, on this cluster alone"

    @property
    def deletion_warning(self) -> str:
        return "Its kubeconfig stops working, and the watches and sessions that it has open end."

    @property
    def server(self) -> str:
        return f"{settings.MOORAGE.tls.url}{self.ROUTE}{self.cluster_name}"
