"""A namespace grant: the access behind one user's direct kubeconfigs for one namespace."""

import uuid
from typing import Any

from django.db import models
from django.db.models import Q

from clusters.models import Cluster, Grant, Holder
from console.core.models import ResourceQuerySet, User, Verb

from .namespaces import Namespace
from .projects import ProjectPart, reachable_by


def account_name(holder: Holder) -> str:
    return f"kubeconfig-{holder.key.hex}"


class NamespaceGrant(ProjectPart, Grant):
    """Kubernetes cannot revoke a certificate, so a certificate names a grant and works only while that is bound."""

    plural = "namespacegrants"
    grants_access = True
    display_related = (*ProjectPart.display_related, "namespace", "user")

    namespace = models.ForeignKey(Namespace, on_delete=models.CASCADE, related_name="grants", editable=False)
    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+", editable=False)
    #: Unique to the grant, so that a revoked certificate never works again. An emigration copies it.
    key = models.UUIDField(default=uuid.uuid4, editable=False)
    has_service_account = models.BooleanField("service account", default=False, editable=False)
    last_issued_at = models.DateTimeField("last download", null=True, editable=False)
    expires_at = models.DateTimeField("latest expiry", null=True, editable=False)

    class Meta(ProjectPart.Meta):
        verbose_name = "kubeconfig"
        constraints = [*ProjectPart.Meta.constraints, models.UniqueConstraint("namespace", "user", name="one_grant")]

    @classmethod
    def access_filter(cls, user: User, verb: Verb) -> Q:
        return super().access_filter(user, verb) | (Q(user=user) & reachable_by(user, "project__lineage", "view"))

    @classmethod
    def of_cluster(cls, cluster: Cluster) -> ResourceQuerySet[Any]:
        return cls.objects.filter(namespace__cluster=cluster, deleted_at=None).select_related("namespace", "user")

    @property
    def title(self) -> str:
        return f"{self.user} (the namespace {self.namespace.namespace})"

    @staticmethod
    def validate_name(name: str) -> None:
        """Accepts any name, because Moorage builds it from two names that are already validated."""

    @property
    def delete_verb(self) -> str:
        return "Revoke"

    @property
    def deletion_warning(self) -> str:
        return f"Every direct kubeconfig that {self.user} has downloaded for this namespace stops working permanently."

    @property
    def own_holder(self) -> Holder:
        return Holder(self.user.name, self.key)

    @property
    def identity(self) -> str:
        return next(iter(self.holders), self.own_holder).identity

    @property
    def account_names(self) -> list[str]:
        return list(map(account_name, self.holders)) if self.has_service_account else []

    def binding_id(self, holder: Holder) -> str:
        """Returns the entry that `Namespace.bound_grants` has once this holder is in the role bindings."""
        return account_name(holder) if self.has_service_account else holder.key.hex
