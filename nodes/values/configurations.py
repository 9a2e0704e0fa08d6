"""The applied configuration: the version and settings that each part of each host runs, stored in `Cluster.setups`."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from .releases.origin import Origin

Part = Literal["etcd", "control", "node", "addons"]
#: The parts of a host, in the order in which a plan changes them.
HOST_PARTS: tuple[Part, ...] = ("etcd", "control", "node")
#: The last part is the whole cluster's: DNS, the policy controller and the default add-ons.
PARTS: tuple[Part, ...] = (*HOST_PARTS, "addons")
#: What each revision of Moorage's own settings changed. A new entry reaches built clusters only by an approved plan.
CONFIG_REVISIONS = (
    "the audit log, and API servers that stop quickly",
    "watches that work on etcd 3.4, kube-proxy's extraArgs, and extraArgs that add to Moorage's own lists",
    "hardened services, CPU and memory reserved for the system, node ports on every address, and DNS on port 53",
)
#: The first revision that changes how workloads behave. No upgrade brings it along without an approval of its own.
HARDENED = 3


class AppliedConfig(BaseModel, frozen=True):
    version: str
    #: etcd's version. Empty for the version that the cluster was built with.
    etcd: str = ""
    #: The config revision: how many entries of CONFIG_REVISIONS are included.
    edition: int = 0
    #: `rkeConfig`, without the settings that only the console acts on.
    config: dict[str, Any]
    logins: dict[str, tuple[str, str]] = Field(default_factory=dict, repr=False)
    #: The source and the components. None for those that the cluster was built with.
    origin: Origin | None = None
    #: The contents of the services' files, by service and name.
    files: dict[str, dict[str, str]] | None = Field(None, repr=False)
    #: The kubelet settings of each pool that has some, by its name.
    pools: dict[str, dict[str, Any]] | None = None

    @property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(self.model_dump(exclude_none=True), sort_keys=True).encode()).hexdigest()

    def origin_or(self, first: Origin) -> Origin:
        origin = self.origin or first
        return replace(origin, etcd=self.etcd or origin.etcd)


def in_use(stored: str, *parts: Part) -> list[AppliedConfig]:
    """Return the configurations that these parts run, from `Cluster.setups`, which is empty before the build."""
    return AppliedConfigs.model_validate_json(stored).in_use(*parts) if stored else []


class AppliedConfigs(BaseModel):
    #: Each configuration by its key. The other fields refer to these keys.
    known: dict[str, AppliedConfig]
    #: Each part's default, which a new node gets.
    usual: dict[Part, str]
    #: Each part's overrides, by node uid.
    own: dict[Part, dict[str, str]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _add_missing_part(self) -> Self:
        self.usual.setdefault("addons", self.usual["node"])
        return self

    @classmethod
    def uniform(cls, config: AppliedConfig) -> Self:
        return cls(known={config.key: config}, usual=dict.fromkeys(PARTS, config.key))

    def key_of(self, part: Part, uid: str) -> str:
        return self.own.get(part, {}).get(uid, self.usual[part])

    def of(self, part: Part, uid: str = "") -> AppliedConfig:
        return self.known[self.key_of(part, uid)]

    def in_use(self, *parts: Part) -> list[AppliedConfig]:
        keys = (key for part in parts for key in (self.usual[part], *self.own.get(part, {}).values()))
        return [self.known[key] for key in dict.fromkeys(keys)]

    def assign(self, part: Part, uids: Iterable[str], config: AppliedConfig) -> None:
        self.known[config.key] = config
        self.own[part] = self.own.get(part, {}) | dict.fromkeys(uids, config.key)

    def set_default(self, part: Part, config: AppliedConfig, present: Iterable[str]) -> None:
        """Change the part's default. The nodes in `present` keep their current configuration."""
        self.own[part] = {uid: self.key_of(part, uid) for uid in present}
        self.known[config.key], self.usual[part] = config, config.key

    def stored(self, present: Iterable[str], kept: Iterable[str] = ()) -> str:
        """Return JSON, without the configurations that no present node uses, unless their keys are in `kept`."""
        uids = set(present)
        own = {
            part: {uid: key for uid, key in keys.items() if uid in uids and key != self.usual[part]}
            for part, keys in self.own.items()
        }
        needed = {*kept, *self.usual.values(), *(key for keys in own.values() for key in keys.values())}
        known = {key: config for key, config in self.known.items() if key in needed}
        overrides = {part: keys for part, keys in own.items() if keys}
        return AppliedConfigs(known=known, usual=self.usual, own=overrides).model_dump_json()
