"""Which nodes a pool adds, and which it lets go. Pure."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

# Leaves room for the number in a host name of 63.
MAX_PREFIX_LENGTH = 58


@dataclass(frozen=True)
class Member:
    name: str
    is_ready: bool
    created_at: datetime
    #: Made from an earlier template, and its replacement is approved.
    is_replaced: bool = False


@dataclass(frozen=True)
class Plan:
    create: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()


def hostnames(prefix: str) -> Iterator[str]:
    """Digits at the end of the prefix give the first number and its width."""
    stem = prefix.rstrip("0123456789")
    digits = prefix[len(stem) :]
    return (f"{stem}{number:0{len(digits)}}" for number in itertools.count(int(digits or 1)))


def natural_sort_key(name: str) -> list[str | int]:
    """Sorts web9 before web10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]


def plan(
    prefix: str, quantity: int, members: Sequence[Member], taken: Collection[str], *, leaving: int = 0, surge: int = 1
) -> Plan:
    """`taken` holds every node name in the cluster. Unready nodes go first, and then the newest.

    The machines, counting those that are leaving, never come to more than quantity plus surge.
    """
    by_worth = sorted(
        members, key=lambda member: (not member.is_ready, member.created_at, natural_sort_key(member.name))
    )
    fresh, old = ([member for member in by_worth if member.is_replaced is wanted] for wanted in (False, True))
    # An old node stands in until a fresh one is ready.
    standing_in = max(0, quantity - sum(member.is_ready for member in fresh))
    remove = [*fresh[quantity:], *old[standing_in:]]
    room = quantity + surge - len(members) - leaving
    free = (name for name in hostnames(prefix) if name not in taken)
    create = itertools.islice(free, max(0, min(quantity - len(fresh), room)))
    return Plan(tuple(create), tuple(member.name for member in reversed(remove)))
