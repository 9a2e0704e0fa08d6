"""What the console can add to a cluster's refusal, where one of its own settings is the cause."""

from collections.abc import Callable

from clusters.models import Cluster

#: Each takes a cluster, a namespace and a refusal's text. It gives one line of ASCII without quotes, or nothing.
sources: list[Callable[[Cluster, str, str], str]] = []


def for_refusal(cluster: Cluster, namespace: str, text: str) -> str:
    return " ".join(filter(None, (source(cluster, namespace, text) for source in sources)))
