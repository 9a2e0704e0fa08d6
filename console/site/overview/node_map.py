"""All nodes by cluster and state. Its size has a bound, and what is wrong is the last to be folded away."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db.models import Count, Q

from clusters.models import Cluster
from console.core.models import NOTHING, User
from console.core.pages.tags import tone
from console.site.summaries import briefly
from nodes.models import Node
from nodes.values.pool_policy import natural_sort_key

MAX_CLUSTERS = 12
#: More nodes than this in one state and one cluster are shown as their number.
MAX_CELLS = 48
WORST_FIRST = ("bad", "idle", "off", "busy", "good")


@dataclass
class Group:
    phase: str
    count: int
    url: str
    #: The name and the address of each node, or none where there are too many.
    cells: list[tuple[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class NodeMap:
    totals: list[Group]
    clusters: list[tuple[Cluster, int, list[Group]]]
    #: Of the clusters that are not drawn.
    other_clusters: int
    others: list[Group]

    def count(self, *phases: str) -> int:
        return sum(group.count for group in self.totals if not phases or group.phase in phases)


def of(user: User) -> NodeMap:
    nodes = Node.objects.for_user(user).order_by()
    totals = Counter(dict(nodes.values_list("phase").annotate(Count("phase"))))
    drawn, cluster_count = _most_urgent(nodes, totals)
    counts: dict[UUID, Counter[str]] = defaultdict(Counter)
    for uid, phase, count in nodes.filter(cluster__in=drawn).values_list("cluster", "phase").annotate(Count("phase")):
        counts[uid][phase] = count
    names = _names(nodes, counts)
    clusters = sorted(briefly(Cluster.objects.filter(pk__in=drawn)), key=lambda each: _urgency(counts[each.pk]))
    return NodeMap(
        _linked(totals),
        [(each, counts[each.pk].total(), _groups(each, counts[each.pk], names)) for each in clusters],
        cluster_count - len(drawn),
        _linked(totals - sum(counts.values(), Counter())),
    )


def _most_urgent(nodes: Any, phases: Collection[str]) -> tuple[list[UUID], int]:
    """In the order of `_urgency`, and how many clusters have nodes at all."""
    with_tone = {each: [phase for phase in phases if tone(phase) == each] for each in WORST_FIRST}
    urgency = {each: Count("phase", filter=Q(phase__in=among)) for each, among in with_tone.items() if among}
    ranked = nodes.values("cluster").annotate(**urgency).order_by(*(f"-{each}" for each in urgency), "cluster_id")
    count = nodes.aggregate(count=Count("cluster", distinct=True))["count"]
    return [each["cluster"] for each in ranked[:MAX_CLUSTERS]], count


def _urgency(counts: Counter[str]) -> list[int]:
    return [-sum(count for phase, count in counts.items() if tone(phase) == each) for each in WORST_FIRST]


def _in_order(counts: Counter[str]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda pair: (WORST_FIRST.index(tone(pair[0])), pair[0]))


def _linked(counts: Counter[str]) -> list[Group]:
    return [Group(phase, count, f"/nodes/?phase={phase}") for phase, count in _in_order(counts)]


def _names(nodes: Any, counts: dict[UUID, Counter[str]]) -> dict[tuple[UUID, str], list[str]]:
    wanted = NOTHING
    for uid, phases in counts.items():
        wanted |= Q(cluster=uid, phase__in=[phase for phase, count in phases.items() if count <= MAX_CELLS])
    names = defaultdict(list)
    for uid, phase, name in nodes.filter(wanted).values_list("cluster", "phase", "name"):
        names[uid, phase].append(name)
    return names


def _groups(cluster: Cluster, counts: Counter[str], names: dict[tuple[UUID, str], list[str]]) -> list[Group]:
    return [
        Group(
            phase,
            count,
            cluster.url(Node.plural, phase=phase),
            [
                (name, cluster.url(f"{Node.plural}/{name}"))
                for name in sorted(names[cluster.pk, phase], key=natural_sort_key)
            ],
        )
        for phase, count in _in_order(counts)
    ]
