"""Each replica leaves its metrics in Valkey, so that any web process can show them all."""

from collections.abc import Iterable
from contextlib import suppress

from django.core.cache import cache
from prometheus_client import REGISTRY, Metric, disable_created_metrics
from redis import RedisError

LIFE_SECONDS = 15

disable_created_metrics()


def post(name: str) -> None:
    with suppress(RedisError):
        cache.set(f"report:{name}", list(REGISTRY.collect()), LIFE_SECONDS)


def read(names: Iterable[str]) -> dict[str, list[Metric]]:
    """Of those that have one."""
    try:
        found = cache.get_many([f"report:{name}" for name in names])
    except RedisError:
        return {}
    return {key.removeprefix("report:"): metrics for key, metrics in found.items()}


def totals(metrics: list[Metric]) -> dict[str, float]:
    """By name, over all labels."""
    return {metric.name: sum(sample.value for sample in metric.samples) for metric in metrics}
