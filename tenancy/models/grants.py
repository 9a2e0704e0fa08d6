"""What stands behind one person's kubeconfigs for one namespace."""

import uuid

from django.db import models
from django.db.models import Q

from clusters.models import Grant, Holder
from console.core.models import User, Verb

from .namespaces import Namespace
from .projects import ProjectPart, reach


def account_name(holder: Holder) -> str:
    return f"kubeconfig-{holder.key.hex}"


class NamespaceGrant(ProjectPart, Grant):
    """A certificate cannot be revoked, so it names a grant, and has rights only while the grant is bound."""

    plural = "namespacegrants"
    grants_access = True
    shown_with = (*ProjectPart.shown_with, "namespace", "user")

    namespace = models.ForeignKey(Namespace, on_delete=models.CASCADE, related_name="grants", editable=False)
    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+", editable=False)
    #: New for each grant, so that a revoked certificate never comes back to life. An emigration hands it on.
    key = models.UUIDField(default=uuid.uuid4, editable=False)
    has_service_account = models.BooleanField("service account", default=False, editable=False)
    last_issued_at = models.DateTimeField("last download", null=True, editable=False)
    expires_at = models.DateTimeField("last to expire", null=True, editable=False)

    class Meta(ProjectPart.Meta):
        verbose_name = "kubeconfig"
        constraints = [*ProjectPart.Meta.constraints, models.UniqueConstraint("namespace", "user", name="one_grant")]

    @classmethod
    def granted(cls, user: User, verb: Verb) -> Q:
        return super().granted(user, verb) | (Q(user=user) & reach(user, "project__lineage", "view"))

    @staticmethod
    def validate_name(name: str) -> None:
        """Moorage makes it, from two names that are checked already."""

    @property
    def delete_verb(self) -> str:
        return "Revoke"

    @property
    def deletion_warning(self) -> str:
        return f"Every direct kubeconfig that {self.user} has downloaded for this namespace stops working, for good."

    @property
    def own_holder(self) -> Holder:
        return Holder(self.user.name, self.key)

    @property
    def identity(self) -> str:
        return next(iter(self.holders), self.own_holder).identity

    @property
    def account_names(self) -> list[str]:
        return list(map(account_name, self.holders)) if self.has_service_account else []

    def binding_mark(self, holder: Holder) -> str:
        return account_name(holder) if self.has_service_account else holder.key.hex
