"""The next change to a cluster's etcd and control plane, one at a time and never at the cost of quorum. Pure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from nodes.values.standing import Standing

from .members import Member, Members

ROLES = {"etcd": "etcd", "control_plane": "control-plane"}
NO_QUORUM = "etcd has lost its quorum, so its members cannot change. Bring enough of them back."


@dataclass(frozen=True)
class Seat:
    """A node with the etcd or the control-plane role."""

    name: str
    address: str
    etcd: bool
    control_plane: bool
    standing: Standing
    #: Its kubelet is ready, and nothing has failed on it.
    is_up: bool = True
    is_leaving: bool = False

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Move:
    verb: Literal["join", "retire", "leave", "evict", "wait", "blocked"]
    message: str
    seat: Seat | None = None
    member: Member | None = None


def next_move(seats: Sequence[Seat], members: Members, planned: Mapping[str, int]) -> Move | None:
    """`planned` says how many nodes should in the end hold each role."""
    claimed = {seat.address: seat for seat in seats if seat.etcd and seat.standing.may_be_in_etcd}
    strays = [member for member in members.all if _is_stray(member, claimed.get(member.address))]
    leavers = [seat for seat in seats if seat.is_leaving and seat.standing.may_be_in_etcd]
    joiners = [seat for seat in seats if not seat.is_leaving and seat.is_up and seat.standing.is_to_join]
    if not (strays or leavers or joiners):
        return None
    if not members.has_quorum:
        return Move("blocked", NO_QUORUM)
    # What is dead goes first, since etcd takes no learner while a member is down. What works waits for its successor.
    living = [seat for seat in leavers if seat.standing is Standing.SERVING and _works(seat, members)]
    options = [
        *(_eviction(member, members) for member in strays),
        *(_departure(seat, seats, members) for seat in leavers if seat not in living),
        *(_arrival(seat, members) for seat in sorted(joiners, key=lambda seat: seat.standing is Standing.WAITING)),
        *(_succession(seat, seats, planned) or _departure(seat, seats, members) for seat in living),
    ]
    stalled = [move for move in options if move.verb in ("blocked", "wait")]
    return next((move for move in options if move not in stalled), None) or stalled[0]


def obstacle(going: Sequence[Seat], seats: Sequence[Seat], members: Members) -> str:
    """Why these cannot leave while the cluster is as it is. Empty if they can."""
    gone = [member for seat in going if seat.etcd and (member := members.at(seat.address))]
    if any(member.is_healthy for member in gone) and (cause := _loses_quorum(members, *gone)):
        return cause
    others = [seat for seat in seats if seat.control_plane and seat.standing is Standing.SERVING and seat not in going]
    if any(seat.control_plane and seat.is_up for seat in going) and others and not any(seat.is_up for seat in others):
        return f"No API server would be left, since {_named(others)} down. Bring that back first."
    return ""


def _is_stray(member: Member, seat: Seat | None) -> bool:
    """Left by a forced deletion, or a learner that failed and holds the one place for learners."""
    return seat is None or (member.is_learner and not seat.is_up and not seat.is_leaving)


def _works(seat: Seat, members: Members) -> bool:
    return bool((member := members.at(seat.address)) and member.is_healthy) if seat.etcd else seat.is_up


def _eviction(member: Member, members: Members) -> Move:
    if cause := _loses_quorum(members, member):
        return Move("blocked", cause)
    return Move("evict", f"Removing {member} from etcd.", member=member)


def _arrival(seat: Seat, members: Members) -> Move:
    if seat.etcd and members.down and not members.at(seat.address):
        remedy = "Bring that back, or delete its node."
        return Move("blocked", f"{seat} cannot join etcd while {_named(members.down)} down. {remedy}")
    return Move("join", f"{seat} is joining {part_of(seat)}.", seat)


def _succession(seat: Seat, seats: Sequence[Seat], planned: Mapping[str, int]) -> Move | None:
    for role in ROLES:
        serving = sum(getattr(each, role) and each.standing is Standing.SERVING for each in seats)
        if getattr(seat, role) and serving <= planned[role]:
            return Move("wait", f"{seat} stays until another {ROLES[role]} node has joined.")
    return None


def _departure(seat: Seat, seats: Sequence[Seat], members: Members) -> Move:
    if cause := obstacle([seat], seats, members):
        return Move("blocked", f"{seat} cannot leave. {cause}")
    if seat.standing is not Standing.SERVING:
        member = members.at(seat.address) if seat.etcd else None
        return Move("leave", f"{seat} is leaving {part_of(seat)}.", seat, member)
    if last := _succession(seat, seats, dict.fromkeys(ROLES, 1)):
        return last
    return Move("retire", f"Pointing the other hosts away from {seat}.", seat)


def _loses_quorum(members: Members, *gone: Member) -> str:
    rest = members.without(*gone)
    if rest.has_quorum or not rest.voters:  # the last member waits for a successor instead
        return ""
    return f"etcd would lose its quorum, since {_named(rest.down)} down. Bring that back, or delete its node first."


def part_of(seat: Seat) -> str:
    return " and ".join(["etcd"] * seat.etcd + ["the control plane"] * seat.control_plane)


def _named(down: Sequence[object]) -> str:
    return f"{', '.join(map(str, down))} {'is' if len(down) == 1 else 'are'}"
