"""etcd's members as etcdctl reports them, and a node's stored membership state."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any
from urllib.parse import urlsplit

# Defragmenting blocks a member briefly, which is not worth it for less than this.
MIN_BYTES_TO_FREE = 32 << 20
#: etcd's own default for --quota-backend-bytes, and the share of it at which a database is raised.
DEFAULT_QUOTA_BYTES = 2 << 30
NEARLY_FULL = 0.8
#: By minor version, the first patch in which a defragmentation cannot corrupt the data (etcd-io/etcd#20271).
SAFE_TO_DEFRAGMENT = {(3, 4): 38, (3, 5): 23, (3, 6): 5}


@dataclass(frozen=True)
class Member:
    #: In hexadecimal, as etcdctl takes it.
    id: str
    #: Empty until the member has first started.
    name: str
    address: str
    is_learner: bool = False
    #: True if the member responds and has a leader.
    is_healthy: bool = False
    is_leader: bool = False
    version: str = ""
    size: int = 0
    size_in_use: int = 0
    alarms: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.name or self.address

    @property
    def status(self) -> str:
        if self.is_leader:
            return "Leader"
        if self.is_learner:
            return "Learner"
        return "Follower" if self.is_healthy else "Down"

    @property
    def needs_defragmenting(self) -> bool:
        free = self.size - self.size_in_use
        return free > max(MIN_BYTES_TO_FREE, self.size_in_use) and self._is_safe_to_defragment

    @property
    def _is_safe_to_defragment(self) -> bool:
        match = re.match(r"(\d+)\.(\d+)\.(\d+)", self.version)
        if not match:
            return False
        major, minor, patch = map(int, match.groups())
        return (major, minor) >= min(SAFE_TO_DEFRAGMENT) and patch >= SAFE_TO_DEFRAGMENT.get((major, minor), 0)


@dataclass(frozen=True)
class Members:
    all: tuple[Member, ...] = ()

    @classmethod
    def read(cls, listing: dict[str, Any], statuses: list[dict[str, Any]]) -> "Members":
        """Parse the JSON output of `etcdctl member list` and `etcdctl endpoint status`."""
        by_id = {row["Status"]["header"]["member_id"]: row["Status"] for row in statuses}
        return cls(tuple(_member(entry, by_id.get(entry["ID"], {})) for entry in listing["members"]))

    @classmethod
    def unlisted(cls, names: Mapping[str, str], statuses: list[dict[str, Any]]) -> "Members":
        """Make do with the members' names by address, where etcd cannot list them. A silent one has no ID."""
        by_address = {urlsplit(row["Endpoint"]).hostname: row["Status"] for row in statuses}
        members = []
        for address, name in names.items():
            status = by_address.get(address, {})
            entry = {"ID": status.get("header", {}).get("member_id", 0), "name": name, "peerURLs": [f"//{address}"]}
            members.append(_member(entry, status))
        return cls(tuple(members))

    @property
    def voters(self) -> list[Member]:
        return [member for member in self.all if not member.is_learner]

    @property
    def down(self) -> list[Member]:
        return [member for member in self.voters if not member.is_healthy]

    @property
    def leader(self) -> Member | None:
        return next((member for member in self.all if member.is_leader), None)

    @property
    def has_quorum(self) -> bool:
        return len(self.down) * 2 < len(self.voters)

    @property
    def spare(self) -> int:
        """How many more members can fail before the quorum is lost."""
        return max(0, (len(self.voters) - 1) // 2 - len(self.down))

    def at(self, address: str) -> Member | None:
        return next((member for member in self.all if member.address == address), None)

    def without(self, *gone: Member) -> "Members":
        return Members(tuple(member for member in self.all if member not in gone))

    def may_restart(self, member: Member) -> bool:
        """Whether the member may be stopped briefly now. Clusters of one or two never have a spare, so they may too."""
        return not (member.is_healthy and self.down and not self.spare)


def _member(entry: dict[str, Any], status: dict[str, Any]) -> Member:
    return Member(
        id=f"{entry['ID']:x}" if entry["ID"] else "",
        name=entry.get("name", ""),
        address=str(urlsplit(entry["peerURLs"][0]).hostname),
        is_learner=entry.get("isLearner", False),
        is_healthy=bool(status.get("leader")),
        is_leader=bool(entry["ID"]) and status.get("leader") == entry["ID"],
        version=status.get("version", ""),
        size=status.get("dbSize", 0),
        size_in_use=status.get("dbSizeInUse", 0),
        alarms=tuple(sorted(set(re.findall(r"alarm:(\w+)", " ".join(status.get("errors", ())))))),
    )


class MemberState(StrEnum):
    """A node's membership of etcd and the control plane, stored in `Node.standing`."""

    #: Not a member yet. A worker always stays in this state.
    WAITING = ""
    JOINING = "Joining"
    #: A working member, which the other hosts and the console rely on.
    SERVING = "Serving"
    #: The member still runs, while the other hosts are pointed away from it.
    RETIRING = "Retiring"
    LEFT = "Left"

    @property
    def has_yet_to_join(self) -> bool:
        return self in (MemberState.WAITING, MemberState.JOINING)

    @property
    def may_be_in_etcd(self) -> bool:
        return self not in (MemberState.WAITING, MemberState.LEFT)
