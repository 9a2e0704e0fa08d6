"""The overview's map of nodes by cluster and phase. Its size is bounded, and unhealthy nodes are hidden last."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db.models import Count, Q

from clusters.models import Cluster
from console.core.models import NOTHING, User
from console.core.pages.tags import tone
from console.site.queries import defer_slow
from nodes.models import Node
from nodes.values.pool_policy import natural_sort_key

MAX_CLUSTERS = 12
#: If a cluster has more nodes than this in one phase, the map shows only their count.
MAX_CELLS = 48
WORST_FIRST = ("bad", "idle", "off", "busy", "good")


@dataclass
class PhaseGroup:
    phase: str
    count: int
    url: str
    #: The name and URL of each node. Empty if there are more than MAX_CELLS.
    cells: list[tuple[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class NodeMap:
    totals: list[PhaseGroup]
    clusters: list[tuple[Cluster, int, list[PhaseGroup]]]
    #: How many clusters are not drawn, and the totals of their nodes.
    other_clusters: int
    others: list[PhaseGroup]

    def count(self, *phases: str) -> int:
        return sum(group.count for group in self.totals if not phases or group.phase in phases)


def for_user(user: User) -> NodeMap:
    nodes = Node.objects.for_user(user).order_by()
    totals = Counter(dict(nodes.values_list("phase").annotate(Count("phase"))))
    drawn, cluster_count = _most_urgent(nodes, totals)
    counts: dict[UUID, Counter[str]] = defaultdict(Counter)
    for uid, phase, count in nodes.filter(cluster__in=drawn).values_list("cluster", "phase").annotate(Count("phase")):
        counts[uid][phase] = count
    names = _node_names(nodes, counts)
    clusters = sorted(
        defer_slow(Cluster.objects.filter(pk__in=drawn)), key=lambda cluster: _urgency(counts[cluster.pk])
    )
    return NodeMap(
        _total_groups(totals),
        [
            (cluster, counts[cluster.pk].total(), _cluster_groups(cluster, counts[cluster.pk], names))
            for cluster in clusters
        ],
        cluster_count - len(drawn),
        _total_groups(totals - sum(counts.values(), Counter())),
    )


def _most_urgent(nodes: Any, phases: Collection[str]) -> tuple[list[UUID], int]:
    """Returns the clusters to draw, ranked like `_urgency`, and the number of clusters that have nodes."""
    counts = {}
    for level in WORST_FIRST:
        if matching := [phase for phase in phases if tone(phase) == level]:
            counts[level] = Count("phase", filter=Q(phase__in=matching))
    ranked = nodes.values("cluster").annotate(**counts).order_by(*(f"-{level}" for level in counts), "cluster_id")
    total = nodes.aggregate(count=Count("cluster", distinct=True))["count"]
    return [row["cluster"] for row in ranked[:MAX_CLUSTERS]], total


def _urgency(counts: Counter[str]) -> list[int]:
    return [-sum(count for phase, count in counts.items() if tone(phase) == level) for level in WORST_FIRST]


def _worst_first(counts: Counter[str]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda pair: (WORST_FIRST.index(tone(pair[0])), pair[0]))


def _total_groups(counts: Counter[str]) -> list[PhaseGroup]:
    return [PhaseGroup(phase, count, f"/nodes/?phase={phase}") for phase, count in _worst_first(counts)]


def _node_names(nodes: Any, counts: dict[UUID, Counter[str]]) -> dict[tuple[UUID, str], list[str]]:
    wanted = NOTHING
    for uid, phases in counts.items():
        wanted |= Q(cluster=uid, phase__in=[phase for phase, count in phases.items() if count <= MAX_CELLS])
    names = defaultdict(list)
    for uid, phase, name in nodes.filter(wanted).values_list("cluster", "phase", "name"):
        names[uid, phase].append(name)
    return names


def _cluster_groups(
    cluster: Cluster, counts: Counter[str], names: dict[tuple[UUID, str], list[str]]
) -> list[PhaseGroup]:
    groups = []
    for phase, count in _worst_first(counts):
        sorted_names = sorted(names[cluster.pk, phase], key=natural_sort_key)
        cells = [(name, cluster.url(f"{Node.plural}/{name}")) for name in sorted_names]
        groups.append(PhaseGroup(phase, count, cluster.url(Node.plural, phase=phase), cells))
    return groups
