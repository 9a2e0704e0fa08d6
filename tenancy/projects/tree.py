"""Chooses the projects that a tree page shows: a bounded number, in two queries, however large the tree is."""

from collections import defaultdict, deque
from dataclasses import dataclass

from django.core.paginator import Page, Paginator
from django.db.models import TextField
from django.db.models.functions import Cast

from console.core.models import ResourceQuerySet
from tenancy.models import Project

from . import usage

MAX_ROWS = 60
ROOTS_PER_PAGE = 40
MAX_CLUSTERS = 3


@dataclass(frozen=True)
class Branch:
    project: Project
    depth: int
    #: The number of its sub-projects that are not shown.
    folded: int

    @property
    def indents(self) -> range:
        return range(self.depth)

    @property
    def clusters(self) -> list[tuple[str, list[usage.Usage | None]]]:
        """The project's first few clusters, each with its usage of CPU, memory and pods."""
        first = list(usage.of_project(self.project).items())[:MAX_CLUSTERS]
        return [(cluster, usage.pick(usages, *usage.TITLES.values())) for cluster, usages in first]

    @property
    def more_clusters(self) -> int:
        return max(0, len(self.project.clusters) - MAX_CLUSTERS)


@dataclass(frozen=True)
class Tree:
    branches: list[Branch]
    #: The page of root projects.
    page: Page[str]


def build(rows: ResourceQuerySet[Project], page_number: object = 1) -> Tree:
    """Expands the tree level by level, up to MAX_ROWS. A project whose parent is not in `rows` is shown as a root."""
    # As text, since thousands of UUID objects are slow to make and to hash.
    links = Cast("pk", TextField()), Cast("parent_project", TextField())
    parents = dict(rows.order_by("name", "pk").values_list(*links))
    children: dict[str | None, list[str]] = defaultdict(list)
    for uid, parent in parents.items():
        children[parent if parent in parents else None].append(uid)
    page = Paginator(children[None], ROOTS_PER_PAGE).get_page(str(page_number))
    shown, waiting = set(page), deque(page)
    while waiting:
        below = children[waiting.popleft()]
        if len(shown) + len(below) <= MAX_ROWS:
            shown.update(below)
            waiting.extend(below)
    projects = {str(project.pk): project for project in Project.objects.select_related("tenant").filter(pk__in=shown)}
    branches, stack = [], [(uid, 0) for uid in reversed(page.object_list)]
    while stack:
        uid, depth = stack.pop()
        expanded = [child for child in children[uid] if child in shown]
        if uid in projects:  # it may have been deleted between the two queries
            branches.append(Branch(projects[uid], depth, len(children[uid]) - len(expanded)))
        stack += [(child, depth + 1) for child in reversed(expanded)]
    return Tree(branches, page)
