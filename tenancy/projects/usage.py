"""The limit, allocated and consumed amounts that usage bars and the usage report show."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from console.core.http.attachments import escape_formula
from tenancy.models import Namespace, Project
from tenancy.values import amounts

TITLES = {"cpu": "CPU", "memory": "Memory", "pods": "Pods"}


@dataclass(frozen=True)
class Usage:
    """The figures for one resource on one cluster. `limit` is None if the resource is unlimited."""

    cluster: str
    resource: str
    limit: int | None
    allocated: int
    consumed: int

    @property
    def free(self) -> int | None:
        return None if self.limit is None else self.limit - self.allocated

    @property
    def title(self) -> str:
        return TITLES.get(amounts.key(self.resource), self.resource)

    @cached_property
    def shown(self) -> dict[str, str]:
        """The four figures, rounded for display. A figure that does not apply is empty."""
        figures = {"limit": self.limit, "allocated": self.allocated, "consumed": self.consumed, "free": self.free}
        return {name: "" if n is None else amounts.format_rounded(self.resource, n) for name, n in figures.items()}

    def percent(self, amount: int) -> float:
        whole = self.allocated if self.limit is None else self.limit
        return min(100, round(100 * amount / whole, 1)) if whole else 0


def pick(usages: Iterable[Usage], *titles: str) -> list[Usage | None]:
    by_title = {usage.title: usage for usage in usages}
    return [by_title.get(title) for title in titles]


def in_order(resources: Iterable[str]) -> list[str]:
    """Sorts CPU, memory and pods first, and the rest by name."""
    ranks = {key: rank for rank, key in enumerate(TITLES)}
    return sorted(resources, key=lambda name: (ranks.get(amounts.key(name), len(ranks)), name))


def of_project(project: Project) -> dict[str, list[Usage]]:
    """Returns the project's usage by cluster."""
    by_cluster = {}
    for cluster, hard in sorted(project.limits.items()):
        allocations = project.allocated.get(cluster, {})
        limits, allocated, consumed = map(amounts.by_key, (hard, allocations, project.consumed.get(cluster, {})))
        names = {key: key for key in consumed} | {amounts.key(name): name for name in (*allocations, *hard)}
        keyed = ((name, amounts.key(name)) for name in in_order(names.values()))
        by_cluster[cluster] = [
            Usage(cluster, name, limits.get(key), allocated.get(key, 0), consumed.get(key, 0)) for name, key in keyed
        ]
    return by_cluster


def of_namespace(record: Namespace) -> list[Usage]:
    used, limits = amounts.by_key(record.used), amounts.by_key(record.hard)
    names = {amounts.key(name): name for name in (*record.used, *record.hard)}
    keyed = ((name, amounts.key(name)) for name in in_order(names.values()))
    return [Usage(record.cluster_name, name, limits.get(key), 0, used.get(key, 0)) for name, key in keyed]


def lines(projects: Iterable[Project]) -> Iterator[tuple[Project, Usage]]:
    for project in projects:
        for usages in of_project(project).values():
            yield from ((project, usage) for usage in usages)


def as_csv(projects: Iterable[Project]) -> str:
    """Writes figures as plain numbers of cores, bytes or objects, so that a spreadsheet can add them up."""
    text = io.StringIO()
    writer = csv.writer(text)
    headings = ("tenant", "project", "display_name", "parent", "cluster", "resource", "unit")
    writer.writerow((*headings, "limit", "allocated", "consumed", "free"))
    for project, usage in lines(projects):
        other_unit = "bytes" if amounts.is_bytes(usage.resource) else "count"
        unit = "cores" if amounts.is_cpu(usage.resource) else other_unit
        labels = (project.tenant.name, project.name, project.display_name, str(project.parent_project or ""))
        figures = (usage.limit, usage.allocated, usage.consumed, usage.free)
        writer.writerow((*map(escape_formula, (*labels, usage.cluster, usage.resource, unit)), *map(_number, figures)))
    return text.getvalue()


def _number(amount: int | None) -> str:
    return "" if amount is None else f"{Decimal(amount).scaleb(-9).normalize():f}"
