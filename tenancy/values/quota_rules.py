"""The rules for what fits within a project's limits, as pure functions."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from . import amounts
from .amounts import Hard

#: Limits by cluster. A cluster with no entries is unlimited, and one that is absent cannot be used.
Limits = dict[str, Hard]
#: Amounts by cluster and resource.
Sums = dict[str, Counter[str]]


@dataclass(frozen=True)
class Share:
    """The part of a project's limits that one sub-project, namespace or emigration holds."""

    holder: str
    limits: Limits


@dataclass(frozen=True)
class Violation:
    cluster: str
    #: Empty if the violation concerns the cluster as a whole.
    resource: str
    message: str


def total(parts: Iterable[Mapping[str, Mapping[str, str]]]) -> Sums:
    sums: Sums = {}
    for part in parts:
        add(sums, part)
    return sums


def add(sums: Sums, part: Mapping[str, Mapping[str, str]]) -> None:
    for cluster, hard in part.items():
        if cluster not in sums:
            sums[cluster] = Counter()
        for key, amount in amounts.by_key(hard).items():
            sums[cluster][key] += amount


def formatted_total(parts: Iterable[Limits]) -> Limits:
    return {
        cluster: {key: amounts.format_exact(key, amount) for key, amount in sums.items()}
        for cluster, sums in total(parts).items()
    }


def free(limits: Limits, shares: Iterable[Share]) -> Limits:
    return _remaining(limits, total(share.limits for share in shares))


def _remaining(limits: Limits, taken: Sums) -> Limits:
    return {
        cluster: {
            name: amounts.format_exact(name, amounts.parse(text) - taken.get(cluster, Counter())[amounts.key(name)])
            for name, text in hard.items()
        }
        for cluster, hard in limits.items()
    }


def share_violations(requested: Limits, project: str, limits: Limits, taken: Sums) -> Iterator[Violation]:
    """Reports why a requested share does not fit in a project beside what its other shares have taken."""
    available = _remaining(limits, taken)
    for cluster, hard in requested.items():
        if cluster not in limits:
            has = f"It has {', '.join(sorted(limits))}." if limits else "It has none yet."
            yield Violation(cluster, "", f"The project '{project}' has no cluster named '{cluster[:253]}'. {has}")
            continue
        given = {amounts.key(name): name for name in hard}
        for limited, left in available[cluster].items():
            limit = f"The project '{project}' limits {limited} on {cluster} to {limits[cluster][limited]}"
            name = given.get(amounts.key(limited))
            if name is None:
                yield Violation(cluster, limited, f"{limit}, so this needs a limit too. {left} is free.")
            elif amounts.parse(hard[name]) > amounts.parse(left):
                yield Violation(cluster, name, f"{limit}: {hard[name]} was asked, and {left} is free.")


def limit_violations(limits: Limits, shares: list[Share]) -> Iterator[Violation]:
    """Reports why a project's new limits would not cover the shares that it has already allocated."""
    for cluster, taken in total(share.limits for share in shares).items():
        holders = [share for share in shares if cluster in share.limits]
        if cluster not in limits:
            yield Violation(cluster, "", f"The cluster {cluster} is in use by {_holder_names(holders)}.")
            continue
        for name, text in limits[cluster].items():
            key = amounts.key(name)
            if unlimited := [share for share in holders if key not in map(amounts.key, share.limits[cluster])]:
                yield Violation(cluster, name, f"First limit {name} on {cluster} for {_holder_names(unlimited)}.")
            elif amounts.parse(text) < taken[key]:
                allocated = f"{amounts.format_exact(name, taken[key])} is allocated to {_holder_names(holders)}"
                yield Violation(cluster, name, f"{text} was asked for {name} on {cluster}, but {allocated}.")


def _holder_names(shares: list[Share], limit: int = 3) -> str:
    more = f" and {len(shares) - limit} more" if len(shares) > limit else ""
    return ", ".join(sorted(share.holder for share in shares)[:limit]) + more
