"""Explains a pod's refusal that comes from the namespace's container defaults."""

import re

from clusters.models import Cluster
from tenancy.models import Namespace
from tenancy.values import amounts

ABOVE_LIMIT = re.compile(r"must be less than or equal to (cpu|memory|ephemeral-storage) limit of ([0-9.]+[KMGTkm]?i?)")


def about_defaults(cluster: Cluster, namespace: str, text: str) -> str:
    if not (found := ABOVE_LIMIT.search(text)):
        return ""
    name, limit = found.groups()
    record = Namespace.objects.filter(cluster=cluster, namespace=namespace, detached=False).first()
    default = record and record.effective_defaults()["limits"].get(name)
    if not (default and amounts.QUANTITY.fullmatch(limit) and amounts.parse(default) == amounts.parse(limit)):
        return ""
    return (
        f"A container that names no {name} limit gets this namespace's default of {default}. "
        "Give it a limit of its own, or raise the container defaults of the namespace or its project in Moorage."
    )
