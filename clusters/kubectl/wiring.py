from typing import Any

from console.core import deletion
from console.core.live import publish

from ..models import Cluster, KubectlToken
from . import binding


def _on_revoked(obj: KubectlToken, **_: Any) -> None:
    publish.access_changed(obj.user)


def connect() -> None:
    deletion.dropping.connect(_on_revoked, sender=KubectlToken)
    deletion.add_finalizer(Cluster, deletion.Finalizer("Closing the proxy", binding.remove, lambda cluster: []))
