"""Limit, allocated and consumed, for bars and for the report."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal

from console.core.formats.spreadsheets import escape_formula
from tenancy.models import Namespace, Project
from tenancy.values import amounts

TITLES = {"cpu": "CPU", "memory": "Memory", "pods": "Pods"}


@dataclass(frozen=True)
class Usage:
    """Of one resource on one cluster. With no limit, `limit` is None."""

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

    @property
    def exact(self) -> dict[str, str | None]:
        return {name: None if each is None else amounts.write(self.resource, each) for name, each in self._figures()}

    @property
    def shown(self) -> dict[str, str]:
        return {name: "" if each is None else amounts.readable(self.resource, each) for name, each in self._figures()}

    def percent(self, amount: int) -> float:
        whole = self.allocated if self.limit is None else self.limit
        return min(100, round(100 * amount / whole, 1)) if whole else 0

    def _figures(self) -> list[tuple[str, int | None]]:
        return [(name, getattr(self, name)) for name in ("limit", "allocated", "consumed", "free")]


def in_order(resources: Iterable[str]) -> list[str]:
    first = list(TITLES)
    return sorted(resources, key=lambda name: ([*first, amounts.key(name)].index(amounts.key(name)), name))


def of_project(project: Project) -> dict[str, list[Usage]]:
    """By cluster."""
    found = {}
    for cluster, hard in sorted(project.limits.items()):
        handed_out = project.allocated.get(cluster, {})
        limits, allocated, consumed = map(amounts.by_key, (hard, handed_out, project.consumed.get(cluster, {})))
        names = {key: key for key in consumed} | {amounts.key(name): name for name in (*handed_out, *hard)}
        keyed = ((name, amounts.key(name)) for name in in_order(names.values()))
        found[cluster] = [
            Usage(cluster, name, limits.get(key), allocated.get(key, 0), consumed.get(key, 0)) for name, key in keyed
        ]
    return found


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
    """Figures are plain numbers of cores, bytes or objects, so that a spreadsheet can add them."""
    text = io.StringIO()
    writer = csv.writer(text)
    labels = ("tenant", "project", "display_name", "parent", "cluster", "resource", "unit")
    writer.writerow((*labels, "limit", "allocated", "consumed", "free"))
    for project, usage in lines(projects):
        is_cpu = amounts.key(usage.resource) in ("cpu", "limits.cpu")
        unit = "cores" if is_cpu else "bytes" if amounts.is_bytes(usage.resource) else "count"
        words = (project.tenant.name, project.name, project.display_name, str(project.parent_project or ""))
        figures = (usage.limit, usage.allocated, usage.consumed, usage.free)
        writer.writerow((*map(escape_formula, (*words, usage.cluster, usage.resource, unit)), *map(_number, figures)))
    return text.getvalue()


def _number(amount: int | None) -> str:
    return "" if amount is None else f"{Decimal(amount).scaleb(-9).normalize():f}"
