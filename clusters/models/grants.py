from django.db import models

from console.core import names
from console.core.models import User

from .clusters import ClusterPart


class AccessGrant(ClusterPart):
    """The binding behind one user's downloaded kubeconfigs. Deleting it makes them all useless."""

    PREFIX = "moorage-access-"

    plural = "accessgrants"

    user = models.ForeignKey(User, null=True, on_delete=models.SET_NULL, related_name="+", editable=False)
    last_issued_at = models.DateTimeField("last download", null=True, editable=False)

    @staticmethod
    def validate_name(name: str) -> None:
        names.validate_user_name(name)

    def compute_phase(self) -> str:
        return "Active" if self.condition("Bound").status else "Pending"

    @property
    def delete_verb(self) -> str:
        return "Revoke"

    @property
    def binding_name(self) -> str:
        return f"{self.PREFIX}{self.uid.hex[:12]}"

    @property
    def identity(self) -> str:
        """New for each grant, so that a revoked certificate never comes back to life."""
        return f"moorage:{self.name[:40]}:{self.uid.hex[:12]}"
