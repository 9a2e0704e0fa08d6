"""Revokes kubectl tokens with the API token that issued them, and ends a revoked token's sessions."""

from typing import Any

from clusters.models import KubectlToken
from console.core.live import publish
from console.core.models import Token, User
from console.core.resource import deletion


def _on_revoked(obj: KubectlToken, **_: Any) -> None:
    publish.access_changed(obj.user)


def _on_issuer_revoked(obj: Token, actor: User | None, **_: Any) -> None:
    """Drops the tokens one by one, so that each is audited and its open sessions end."""
    for token in KubectlToken.objects.for_display().filter(issued_with=obj):
        deletion.drop(token, actor)


def connect() -> None:
    deletion.dropping.connect(_on_issuer_revoked, sender=Token)
    deletion.dropping.connect(_on_revoked, sender=KubectlToken)
