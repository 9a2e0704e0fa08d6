"""How the keys of a cluster.yml are described."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Value:
    """Is honoured."""

    #: Its path in the spec, where it goes there as it is.
    target: str = ""
    #: Where it stands in the newest spelling, from its own mapping, if that is elsewhere.
    now: str = ""
    #: Whether it may hold what looks like a template's blank.
    is_free_text: bool = False


@dataclass(frozen=True)
class Ignored:
    why: str
    #: Values that ask for what Moorage does anyway. RKE writes false and 0 for what is unset.
    quiet: tuple[str, ...] = ("false", "0")


@dataclass(frozen=True)
class Unsupported:
    """Leaving it out would make a cluster that is not the one meant."""

    why: str


@dataclass(frozen=True)
class Section:
    keys: dict[str, "Rule"] = field(default_factory=dict)
    is_list: bool = False
    now: str = ""

    def find(self, key: str) -> str:
        """`kube-api`, `kube_api` and `kubeAPI` are one."""
        return next((name for name in self.keys if _bare(name) == _bare(key)), "")

    def homes(self, key: str, path: str = "") -> Iterator[str]:
        """The mappings that take this key."""
        if self.find(key):
            yield path
        for name, rule in self.keys.items():
            if isinstance(rule, Section) and not rule.now:
                yield from rule.homes(key, joined(path, name))


Rule = Value | Ignored | Unsupported | Section


def joined(*parts: object) -> str:
    return ".".join(str(part) for part in parts if part != "")


def _bare(key: str) -> str:
    return re.sub("[-_]", "", key.lower())
