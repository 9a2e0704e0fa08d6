"""Tells a page's reader that what it shows of a cluster may be out of date."""

from contextlib import suppress
from typing import Any

from django import template
from django.core.cache import cache
from redis import RedisError

from clusters.models import Cluster

register = template.Library()

NO_WATCHER = "No watcher is running, so no cluster is being followed. An operator must start moorage watch."


@register.inclusion_tag("clusters/stale.html")
def stale_notice(subject: Any = None) -> dict[str, Any]:
    """For a cluster, an object in one, or with no subject for all clusters."""
    cluster = subject if isinstance(subject, Cluster) else getattr(subject, "cluster", None)
    if subject is not None and not (isinstance(cluster, Cluster) and cluster.connection_digest):
        return {}
    with suppress(RedisError):
        if not cache.get("alive:watcher"):
            return {"causes": [NO_WATCHER]}
    return {"causes": cluster.stale_causes if cluster else []}
