"""Decides which nodes a pool adds and removes."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

# Leaves room for the number in a host name of 63 characters.
MAX_PREFIX_LENGTH = 58


@dataclass(frozen=True)
class Member:
    name: str
    is_ready: bool
    created_at: datetime
    #: Whether it was made from an earlier template, and its replacement is approved.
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


def keep_order(node: Any) -> tuple[object, ...]:
    """Sort key for a Member or a Node. The last in this order is the first to be removed."""
    return not node.is_ready, node.created_at, natural_sort_key(node.name)


def plan(
    prefix: str, quantity: int, members: Sequence[Member], taken: Collection[str], *, leaving: int = 0, surge: int = 1
) -> Plan:
    """Plan the next changes. Unready nodes are removed first, and then the newest.

    `taken` holds every node name in the cluster. The pool never has more machines than `quantity` plus `surge`,
    counting the `leaving` ones that are being deleted.
    """
    members = sorted(members, key=keep_order)
    current = [member for member in members if not member.is_replaced]
    outdated = [member for member in members if member.is_replaced]
    # An outdated node stays until a new one is ready.
    still_needed = max(0, quantity - sum(member.is_ready for member in current))
    remove = [*current[quantity:], *outdated[still_needed:]]
    room = quantity + surge - len(members) - leaving
    free = (name for name in hostnames(prefix) if name not in taken)
    create = itertools.islice(free, max(0, min(quantity - len(current), room)))
    return Plan(tuple(create), tuple(member.name for member in reversed(remove)))
