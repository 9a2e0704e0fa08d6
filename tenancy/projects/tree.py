"""Which projects of a tree a page shows. However large the tree, that is a bounded number, in two queries."""

import uuid
from collections import defaultdict, deque
from dataclasses import dataclass

from django.core.paginator import Page, Paginator

from console.core.models import ResourceQuerySet
from tenancy.models import Project

from . import usage

MAX_ROWS = 60
TOPS_PER_PAGE = 40
MAX_CLUSTERS = 3


@dataclass(frozen=True)
class Branch:
    project: Project
    depth: int
    #: How many sub-projects it has that are not shown.
    folded: int

    @property
    def indents(self) -> range:
        return range(self.depth)

    @property
    def clusters(self) -> list[tuple[str, list[usage.Usage | None]]]:
        """The first few, each with its CPU, memory and pods."""
        shown = []
        for cluster, usages in list(usage.of_project(self.project).items())[:MAX_CLUSTERS]:
            by_title = {each.title: each for each in usages}
            shown.append((cluster, [by_title.get(title) for title in usage.TITLES.values()]))
        return shown

    @property
    def more_clusters(self) -> int:
        return max(0, len(self.project.clusters) - MAX_CLUSTERS)


@dataclass(frozen=True)
class Tree:
    branches: list[Branch]
    #: Of the projects at the top.
    page: Page[uuid.UUID]


def grow(rows: ResourceQuerySet[Project], page_number: object = 1) -> Tree:
    """Opens the tree level by level, for as long as there is room. A row whose parent is not in `rows` is a top."""
    parents = dict(rows.order_by("name", "pk").values_list("pk", "parent_project"))
    children: dict[uuid.UUID | None, list[uuid.UUID]] = defaultdict(list)
    for uid, parent in parents.items():
        children[parent if parent in parents else None].append(uid)
    page = Paginator(children[None], TOPS_PER_PAGE).get_page(str(page_number))
    shown, waiting = set(page), deque(page)
    while waiting:
        below = children[waiting.popleft()]
        if len(shown) + len(below) <= MAX_ROWS:
            shown.update(below)
            waiting.extend(below)
    projects = Project.objects.select_related("tenant").in_bulk(shown)
    branches, stack = [], [(uid, 0) for uid in reversed(page.object_list)]
    while stack:
        uid, depth = stack.pop()
        opened = [child for child in children[uid] if child in shown]
        if uid in projects:  # it may have gone between the two queries
            branches.append(Branch(projects[uid], depth, len(children[uid]) - len(opened)))
        stack += [(child, depth + 1) for child in reversed(opened)]
    return Tree(branches, page)
