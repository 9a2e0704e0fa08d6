"""The grants behind direct kubeconfigs. A certificate cannot be revoked, so its rights come from a binding."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from console.core.models import Resource, ResourceQuerySet, Token, User
from console.core.values import names

from .clusters import Cluster, ClusterPart


@dataclass(frozen=True)
class Holder:
    """The identity that a kubeconfig authenticates as. A key is never reused, so a revoked kubeconfig stays revoked."""

    user_name: str
    key: uuid.UUID

    @property
    def identity(self) -> str:
        return f"moorage:{self.user_name[:40]}:{self.key.hex[:12]}"


def valid_tokens(uids: Collection[uuid.UUID]) -> ResourceQuerySet[Token]:
    return Token.objects.filter(Token.in_phase("Active"), pk__in=uids)


class Grant(Resource):
    """Has a separate holder for each API token that requested a kubeconfig, so that those can end with their token."""

    token_uids = ArrayField(models.UUIDField(), default=list, editable=False)
    #: Whether a kubeconfig was requested without an API token, as from a page.
    without_token = models.BooleanField(default=True, editable=False)

    class Meta(Resource.Meta):
        abstract = True

    @classmethod
    def of_cluster(cls, cluster: Cluster) -> ResourceQuerySet[Any]:
        raise NotImplementedError

    @property
    def title(self) -> str:
        """Whose kubeconfigs these are, and what they reach."""
        raise NotImplementedError

    @property
    def own_holder(self) -> Holder:
        raise NotImplementedError

    def holder_for(self, token_uid: uuid.UUID | None) -> Holder:
        own = self.own_holder
        return Holder(own.user_name, uuid.uuid5(own.key, token_uid.hex)) if token_uid else own

    @property
    def holders(self) -> list[Holder]:
        of_tokens = list(map(self.holder_for, self.token_uids))
        return [self.own_holder, *of_tokens] if self.without_token else of_tokens

    def columns_with(self, token_uid: uuid.UUID | None) -> dict[str, object]:
        """Return the column values that add the holder for this token."""
        if token_uid is None:
            return {"without_token": True}
        return {"token_uids": list(dict.fromkeys([*self.token_uids, token_uid]))}

    @property
    def token_names(self) -> list[str]:
        return list(valid_tokens(self.token_uids).values_list("name", flat=True))


class AccessGrant(ClusterPart, Grant):
    """The binding behind one user's downloaded kubeconfigs. Deleting it invalidates them all."""

    PREFIX = "moorage-access-"

    plural = "accessgrants"
    grants_access = True

    user = models.ForeignKey(User, null=True, on_delete=models.SET_NULL, related_name="+", editable=False)
    last_issued_at = models.DateTimeField("last download", null=True, editable=False)

    @staticmethod
    def validate_name(name: str) -> None:
        if not names.is_account_name(name):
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
    def deletion_warning(self) -> str:
        return f"Every direct kubeconfig that {self.name} has downloaded for this cluster stops working, for good."

    @classmethod
    def of_cluster(cls, cluster: Cluster) -> ResourceQuerySet[Any]:
        return cls.objects.filter(cluster=cluster, deleted_at=None)

    @property
    def title(self) -> str:
        return f"{self.name} (the whole cluster)"

    @property
    def own_holder(self) -> Holder:
        return Holder(self.name, self.uid)


class Revocation(models.Model):
    """Access that a forced deletion left in a cluster. It is removed once the cluster is reachable."""

    cluster = models.ForeignKey(Cluster, on_delete=models.CASCADE, related_name="revocations")
    #: Selects the handler in `clusters.access.revocations`, which is called with the arguments.
    kind = models.CharField(max_length=32)
    arguments = models.JSONField()
    description = models.TextField()
    next_try_at = models.DateTimeField(default=timezone.now)
    #: Why the last try failed.
    failure = models.TextField(default="")

    def __str__(self) -> str:
        return self.description
