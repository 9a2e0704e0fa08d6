"""Each replica stores its metrics in Valkey, so that any web process can show them all."""

from collections.abc import Iterable
from contextlib import suppress

from django.core.cache import cache
from prometheus_client import REGISTRY, Metric, disable_created_metrics
from redis import RedisError

TTL_SECONDS = 15

disable_created_metrics()


def post(name: str) -> None:
    with suppress(RedisError):
        cache.set(f"report:{name}", list(REGISTRY.collect()), TTL_SECONDS)


def read(names: Iterable[str]) -> dict[str, list[Metric]]:
    """Return the metrics of those replicas that have stored any."""
    try:
        cached = cache.get_many([f"report:{name}" for name in names])
    except RedisError:
        return {}
    return {key.removeprefix("report:"): metrics for key, metrics in cached.items()}


def totals(metrics: list[Metric]) -> dict[str, float]:
    """Sum each metric over all its labels."""
    return {metric.name: sum(sample.value for sample in metric.samples) for metric in metrics}
