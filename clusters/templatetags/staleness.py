"""The notice that a page's information about a cluster may be out of date."""

from contextlib import suppress
from typing import Any

from django import template
from django.core.cache import cache
from redis import RedisError

from clusters.models import Cluster

register = template.Library()

NO_WATCHER = "No watcher is running, so no cluster's status is updated. An operator must start moorage watch."


@register.inclusion_tag("clusters/stale.html")
def stale_notice(subject: Any = None) -> dict[str, Any]:
    """`subject` is a cluster, an object in a cluster, or None for a page about all clusters."""
    cluster = subject if isinstance(subject, Cluster) else getattr(subject, "cluster", None)
    if subject is not None and not (isinstance(cluster, Cluster) and cluster.connection_digest):
        return {}
    with suppress(RedisError):
        if not cache.get("alive:watcher"):
            return {"causes": [NO_WATCHER]}
    return {"causes": cluster.stale_causes if cluster else []}
