"""All nodes by cluster and state. Its size has a bound, and what is wrong is the last to be folded away."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db.models import Count, Q

from clusters.models import Cluster
from console.core.models import NOTHING, User
from console.core.pages.tags import tone
from nodes.models import Node
from nodes.pool_policy import natural

from .brief import briefly

MOST_CLUSTERS = 12
#: More nodes than this in one state and one cluster are shown as their number.
MOST_CELLS = 48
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
    counts: dict[UUID, Counter[str]] = defaultdict(Counter)
    for cluster_uid, phase, count in nodes.values_list("cluster", "phase").annotate(count=Count("*")):
        counts[cluster_uid][phase] = count
    ranked = sorted(counts, key=lambda uid: (_urgency(counts[uid]), uid))
    drawn, folded = ranked[:MOST_CLUSTERS], ranked[MOST_CLUSTERS:]
    names = _names(nodes, {uid: counts[uid] for uid in drawn})
    clusters = sorted(briefly(Cluster.objects.filter(pk__in=drawn)), key=lambda each: _urgency(counts[each.pk]))
    return NodeMap(
        _summed(counts, ranked),
        [(each, counts[each.pk].total(), _groups(each, counts[each.pk], names)) for each in clusters],
        len(folded),
        _summed(counts, folded),
    )


def _urgency(counts: Counter[str]) -> list[int]:
    urgency = dict.fromkeys(WORST_FIRST, 0)
    for phase, count in counts.items():
        urgency[tone(phase)] -= count
    return list(urgency.values())


def _in_order(counts: Counter[str]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda pair: (WORST_FIRST.index(tone(pair[0])), pair[0]))


def _summed(counts: dict[UUID, Counter[str]], clusters: list[UUID]) -> list[Group]:
    total: Counter[str] = Counter()
    for uid in clusters:
        total.update(counts[uid])
    return [Group(phase, count, f"/nodes/?phase={phase}") for phase, count in _in_order(total)]


def _names(nodes: Any, counts: dict[UUID, Counter[str]]) -> dict[tuple[UUID, str], list[str]]:
    wanted = NOTHING
    for uid, phases in counts.items():
        wanted |= Q(cluster=uid, phase__in=[phase for phase, count in phases.items() if count <= MOST_CELLS])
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
            [(name, cluster.url(f"{Node.plural}/{name}")) for name in sorted(names[cluster.pk, phase], key=natural)],
        )
        for phase, count in _in_order(counts)
    ]
