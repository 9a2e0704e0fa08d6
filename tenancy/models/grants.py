"""What stands behind one person's kubeconfigs for one namespace."""

import uuid

from django.db import models
from django.db.models import Q

from console.core.models import User, Verb

from .namespaces import Namespace
from .projects import ProjectPart, reach


class NamespaceGrant(ProjectPart):
    """A certificate cannot be revoked, so it names a grant, and has rights only while the grant is bound."""

    plural = "namespacegrants"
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
        return f"Every kubeconfig that {self.user} has downloaded for this namespace stops working, for good."

    @property
    def identity(self) -> str:
        return f"moorage:{self.user.name[:40]}:{self.key.hex[:12]}"

    @property
    def account_name(self) -> str:
        return f"kubeconfig-{self.key.hex}"

    @property
    def binding_mark(self) -> str:
        return self.account_name if self.has_service_account else self.key.hex
