"""Hints that the console adds to a cluster's refusal, when one of the console's own settings is the cause.

To add one, append a function to `sources` in the app's wiring. The kubectl proxy and the workload pages call it, with
the database at hand, and pass the cluster, the namespace and the refusal's text. It returns one line of ASCII without
quotes, since that goes into a Warning header, or "" if it has nothing to add.
"""

from collections.abc import Callable

from clusters.models import Cluster

sources: list[Callable[[Cluster, str, str], str]] = []


def for_refusal(cluster: Cluster, namespace: str, text: str) -> str:
    return " ".join(filter(None, (source(cluster, namespace, text) for source in sources)))
