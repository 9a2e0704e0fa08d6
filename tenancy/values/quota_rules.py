"""What fits in a project's limits. Pure."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from . import amounts
from .amounts import Hard

#: By cluster. A cluster with no entries is open without limit; one that is absent is closed.
Limits = dict[str, Hard]


@dataclass(frozen=True)
class Share:
    """What a sub-project, a namespace or an emigration holds of a project's limits."""

    holder: str
    limits: Limits


@dataclass(frozen=True)
class Misfit:
    cluster: str
    #: Empty where the cluster as a whole is at fault.
    resource: str
    message: str


def total(parts: Iterable[Mapping[str, Mapping[str, str]]]) -> dict[str, Counter[str]]:
    sums: dict[str, Counter[str]] = {}
    for part in parts:
        for cluster, hard in part.items():
            counter = sums.setdefault(cluster, Counter())
            for key, amount in amounts.by_key(hard).items():
                counter[key] += amount
    return sums


def written_total(parts: Iterable[Limits]) -> Limits:
    return {
        cluster: {key: amounts.write(key, amount) for key, amount in sums.items()}
        for cluster, sums in total(parts).items()
    }


def free(limits: Limits, shares: Iterable[Share]) -> Limits:
    taken = total(share.limits for share in shares)
    return {
        cluster: {
            name: amounts.write(name, amounts.parse(text) - taken.get(cluster, Counter())[amounts.key(name)])
            for name, text in hard.items()
        }
        for cluster, hard in limits.items()
    }


def misfits_within(asked: Limits, project: str, limits: Limits, others: Iterable[Share]) -> Iterator[Misfit]:
    """Why a share does not fit beside the others in a project."""
    room = free(limits, others)
    for cluster, hard in asked.items():
        if cluster not in limits:
            has = f"It has {', '.join(sorted(limits))}." if limits else "It has none yet."
            yield Misfit(cluster, "", f"The project '{project}' has no cluster named '{cluster[:253]}'. {has}")
            continue
        given = {amounts.key(name): name for name in hard}
        for limited, left in room[cluster].items():
            limit = f"The project '{project}' limits {limited} on {cluster} to {limits[cluster][limited]}"
            if (name := given.get(amounts.key(limited))) is None:
                yield Misfit(cluster, limited, f"{limit}, so this needs a limit too. {left} is free.")
            elif amounts.parse(hard[name]) > amounts.parse(left):
                yield Misfit(cluster, name, f"{limit}: {hard[name]} was asked, and {left} is free.")


def misfits_around(limits: Limits, shares: list[Share]) -> Iterator[Misfit]:
    """Why a project's new limits would not hold what it has handed out."""
    for cluster, taken in total(share.limits for share in shares).items():
        holders = [share for share in shares if cluster in share.limits]
        if cluster not in limits:
            yield Misfit(cluster, "", f"The cluster {cluster} is in use by {_named(holders)}.")
            continue
        for name, text in limits[cluster].items():
            key = amounts.key(name)
            if without := [share for share in holders if key not in map(amounts.key, share.limits[cluster])]:
                yield Misfit(cluster, name, f"First limit {name} on {cluster} for {_named(without)}.")
            elif amounts.parse(text) < taken[key]:
                allocated = f"{amounts.write(name, taken[key])} is allocated to {_named(holders)}"
                yield Misfit(cluster, name, f"{text} was asked for {name} on {cluster}, but {allocated}.")


def _named(shares: list[Share], most: int = 3) -> str:
    more = f" and {len(shares) - most} more" if len(shares) > most else ""
    return ", ".join(sorted(share.holder for share in shares)[:most]) + more
