"""What a plug-in is told: a template's settings, with its credential's on top."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self
from urllib.parse import urlsplit

from console.core.net import addresses
from console.core.outcomes import Failed

from . import sandbox, store
from .flags import Setting

# docker-machine's own flags, which drivers read too.
SHARED = {"swarm": False, "swarm-master": False, "swarm-host": "", "swarm-discovery": "", "engine-install-url": ""}
ADDRESS_NAME = re.compile(r"(host|hostname|addr|address|endpoint|server|vcenter|url|uri|api|proxy|fqdn|\bip)(e?s)?$")
URL = re.compile(r"[a-z][a-z0-9+]*://\S+", re.IGNORECASE)
LITERAL = re.compile(r"(localhost|[0-9]+(\.[0-9]+){3}|\[[0-9a-f:.]+\])(:[0-9]+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Arguments:
    settings: tuple[Setting, ...]
    config: dict[str, Any] = field(repr=False)
    credential: dict[str, Any] = field(repr=False)

    def with_credential(self, credential: dict[str, Any]) -> Self:
        return replace(self, credential=credential)

    @property
    def files(self) -> dict[str, str]:
        """Settings lose their last line end, which ssh needs after a key."""
        given = {each.key: value for each, value in self._given() if _is_content(each, value)}
        return {key: f"{text}\n" if "\n" in text else text for key, text in given.items()}

    @property
    def flags(self) -> dict[str, Any]:
        values = {each.flag.name: each.flag.default for each in self.settings}
        for each, value in self._given():
            values[each.flag.name] = f"{sandbox.STORE}/{store.GIVEN}/{each.key}" if _is_content(each, value) else value
        return SHARED | {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}

    @property
    def secrets(self) -> list[str]:
        return [text for each, value in self._given() if each.is_secret for text in _texts(value)]

    async def check_addresses(self, trusted: bool) -> None:
        """The plug-in dials for itself, so this is all that can be checked: what its settings plainly name."""
        for each, value in self._given():
            for host in [] if _is_content(each, value) else _hosts(each, value):
                try:
                    await addresses.resolve(host, 0, trusted=trusted)
                except addresses.NameNotFound:
                    continue  # it may be no address at all; if it is one, the plug-in will say so
                except addresses.AddressRefused as refusal:
                    raise Failed("AddressRefused", f"{each.key}: {refusal}") from None

    def _given(self) -> Iterator[tuple[Setting, Any]]:
        values = self.config | self.credential
        return ((each, values[each.key]) for each in self.settings if values.get(each.key, "") != "")


def _is_content(setting: Setting, value: Any) -> bool:
    """Some flags take a path or a URL."""
    return setting.is_file and not ("url" in setting.flag.usage.lower() and URL.fullmatch(value))


def _texts(value: Any) -> list[str]:
    return value if isinstance(value, list) else [value] if isinstance(value, str) else []


def _hosts(setting: Setting, value: Any) -> Iterator[str]:
    is_address = ADDRESS_NAME.search("-".join(setting.flag.words).lower())
    for word in re.findall(r"[^\s,]+", " ".join(_texts(value))):
        if is_address and re.fullmatch(r"[0-9a-fA-F.]*(:[0-9a-fA-F.]*){2,}", word):
            yield word  # IPv6, without brackets
        elif is_address or (not setting.is_secret and (URL.fullmatch(word) or LITERAL.fullmatch(word))):
            with suppress(ValueError):
                if host := urlsplit(word if URL.fullmatch(word) else f"//{word}").hostname:
                    yield host
