"""Chooses the next change to a cluster's etcd and control plane: one at a time, and never at the cost of quorum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from .members import Member, Members, MemberState

ROLES = {"etcd": "etcd", "control_plane": "control-plane"}
NO_QUORUM = "etcd has lost its quorum, so its members cannot change. Bring enough of them back."


@dataclass(frozen=True)
class ControlNode:
    """A node with the etcd or the control-plane role."""

    name: str
    address: str
    etcd: bool
    control_plane: bool
    standing: MemberState
    #: True if the kubelet is ready, and nothing has failed on the host.
    is_up: bool = True
    is_leaving: bool = False

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class MemberChange:
    verb: Literal["join", "retire", "leave", "evict", "wait", "blocked"]
    message: str
    node: ControlNode | None = None
    member: Member | None = None


def next_change(nodes: Sequence[ControlNode], members: Members, planned: Mapping[str, int]) -> MemberChange | None:
    """Return the next change, or None if there is none. `planned` is how many nodes should end up with each role."""
    claimed = {node.address: node for node in nodes if node.etcd and node.standing.may_be_in_etcd}
    strays = [member for member in members.all if _is_stray(member, claimed.get(member.address))]
    leaving = [node for node in nodes if node.is_leaving and node.standing.may_be_in_etcd]
    joining = [node for node in nodes if not node.is_leaving and node.is_up and node.standing.has_yet_to_join]
    if not (strays or leaving or joining):
        return None
    if not members.has_quorum:
        return MemberChange("blocked", NO_QUORUM)
    # Dead members go first, since etcd adds no learner while one is down. Working ones wait for their replacements.
    working = [node for node in leaving if node.standing is MemberState.SERVING and _is_working(node, members)]
    candidates = [
        *(_eviction(member, members) for member in strays),
        *(_leave(node, nodes, members) for node in leaving if node not in working),
        *(_join(node, members) for node in sorted(joining, key=lambda node: node.standing is MemberState.WAITING)),
        *(_wait_for_others(node, nodes, planned) or _leave(node, nodes, members) for node in working),
    ]
    stalled = [change for change in candidates if change.verb in ("blocked", "wait")]
    return next((change for change in candidates if change not in stalled), None) or stalled[0]


def why_cannot_leave(going: Sequence[ControlNode], nodes: Sequence[ControlNode], members: Members) -> str:
    """Return why these nodes cannot leave now, or an empty string if they can."""
    gone = [member for node in going if node.etcd and (member := members.at(node.address))]
    if any(member.is_healthy for member in gone) and (cause := _loses_quorum(members, *gone)):
        return cause
    others = [
        node for node in nodes if node.control_plane and node.standing is MemberState.SERVING and node not in going
    ]
    if any(node.control_plane and node.is_up for node in going) and others and not any(node.is_up for node in others):
        return f"No API server would be left, since {_subject(others)} down. Bring that back first."
    return ""


def _is_stray(member: Member, node: ControlNode | None) -> bool:
    """A stray is left over from a forced deletion, or is a failed learner that occupies etcd's only learner slot."""
    return node is None or (member.is_learner and not node.is_up and not node.is_leaving)


def _is_working(node: ControlNode, members: Members) -> bool:
    if not node.etcd:
        return node.is_up
    member = members.at(node.address)
    return bool(member and member.is_healthy)


def _eviction(member: Member, members: Members) -> MemberChange:
    if cause := _loses_quorum(members, member):
        return MemberChange("blocked", cause)
    return MemberChange("evict", f"Removing {member} from etcd.", member=member)


def _join(node: ControlNode, members: Members) -> MemberChange:
    if node.etcd and members.down and not members.at(node.address):
        remedy = "Bring that back, or delete its node."
        return MemberChange("blocked", f"{node} cannot join etcd while {_subject(members.down)} down. {remedy}")
    return MemberChange("join", f"{node} is joining {describe_roles(node)}.", node)


def _wait_for_others(
    node: ControlNode, nodes: Sequence[ControlNode], planned: Mapping[str, int]
) -> MemberChange | None:
    for role in ROLES:
        serving = sum(getattr(other, role) and other.standing is MemberState.SERVING for other in nodes)
        if getattr(node, role) and serving <= planned[role]:
            return MemberChange("wait", f"{node} stays until another {ROLES[role]} node has joined.")
    return None


def _leave(node: ControlNode, nodes: Sequence[ControlNode], members: Members) -> MemberChange:
    if cause := why_cannot_leave([node], nodes, members):
        return MemberChange("blocked", f"{node} cannot leave. {cause}")
    if node.standing is not MemberState.SERVING:
        member = members.at(node.address) if node.etcd else None
        return MemberChange("leave", f"{node} is leaving {describe_roles(node)}.", node, member)
    if last := _wait_for_others(node, nodes, dict.fromkeys(ROLES, 1)):
        return last
    return MemberChange("retire", f"Pointing the other hosts away from {node}.", node)


def _loses_quorum(members: Members, *gone: Member) -> str:
    rest = members.without(*gone)
    if rest.has_quorum or not rest.voters:  # the last member waits for a replacement instead
        return ""
    return f"etcd would lose its quorum, since {_subject(rest.down)} down. Bring that back, or delete its node first."


def describe_roles(node: ControlNode) -> str:
    if node.etcd and node.control_plane:
        return "etcd and the control plane"
    return "etcd" if node.etcd else "the control plane"


def _subject(down: Sequence[object]) -> str:
    return f"{', '.join(map(str, down))} {'is' if len(down) == 1 else 'are'}"
