"""Which version and settings each part of each host runs. The spec says what is wanted; this says what is so."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

Part = Literal["etcd", "control", "node"]
#: In the order in which they change.
PARTS: tuple[Part, ...] = ("etcd", "control", "node")
#: What each edition of Moorage's own settings brought. One that is added here reaches built clusters by a plan.
CONFIG_REVISIONS = (
    "the audit log, and API servers that stop quickly",
    "watches that work on etcd 3.4, kube-proxy's extraArgs, and extraArgs that add to Moorage's own lists",
)


class AppliedConfig(BaseModel, frozen=True):
    version: str
    #: Empty for the one that the cluster was built with.
    etcd: str = ""
    #: How many of EDITIONS it has.
    edition: int = 0
    #: `rkeConfig`, as far as it reaches hosts.
    config: dict[str, Any]
    logins: dict[str, tuple[str, str]] = Field(default_factory=dict, repr=False)

    @property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(self.model_dump(), sort_keys=True).encode()).hexdigest()


class AppliedConfigs(BaseModel):
    known: dict[str, AppliedConfig]
    #: What a new node gets.
    usual: dict[Part, str]
    #: By node uid, for those that differ from it.
    own: dict[Part, dict[str, str]] = Field(default_factory=dict)

    @classmethod
    def uniform(cls, setup: AppliedConfig) -> Self:
        return cls(known={setup.key: setup}, usual=dict.fromkeys(PARTS, setup.key))

    def key_of(self, part: Part, uid: str) -> str:
        return self.own.get(part, {}).get(uid, self.usual[part])

    def of(self, part: Part, uid: str = "") -> AppliedConfig:
        return self.known[self.key_of(part, uid)]

    def in_use(self, *parts: Part) -> list[AppliedConfig]:
        keys = (key for part in parts for key in (self.usual[part], *self.own.get(part, {}).values()))
        return [self.known[key] for key in dict.fromkeys(keys)]

    def give(self, part: Part, uids: Iterable[str], setup: AppliedConfig) -> None:
        self.known[setup.key] = setup
        self.own[part] = self.own.get(part, {}) | dict.fromkeys(uids, setup.key)

    def make_usual(self, part: Part, setup: AppliedConfig, present: Iterable[str]) -> None:
        """The nodes that are present keep what they have."""
        self.own[part] = {uid: self.key_of(part, uid) for uid in present}
        self.known[setup.key], self.usual[part] = setup, setup.key

    def stored(self, present: Iterable[str], kept: Iterable[str] = ()) -> str:
        """Without the setups that no node has, other than those `kept`."""
        uids = set(present)
        own = {
            part: {uid: key for uid, key in keys.items() if uid in uids and key != self.usual[part]}
            for part, keys in self.own.items()
        }
        needed = {*kept, *self.usual.values(), *(key for keys in own.values() for key in keys.values())}
        known = {key: setup for key, setup in self.known.items() if key in needed}
        return AppliedConfigs(
            known=known, usual=self.usual, own={part: own[part] for part in own if own[part]}
        ).model_dump_json()
