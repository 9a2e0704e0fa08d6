"""The flag values that a plug-in gets: a template's settings, overridden by its credential's."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from console.core.net import addresses
from console.core.outcomes import Failed

from . import store
from .flags import Setting

# docker-machine's own flags, which drivers read too.
COMMON_FLAGS = {
    "swarm": False,
    "swarm-master": False,
    "swarm-host": "",
    "swarm-discovery": "",
    "engine-install-url": "",
}
ADDRESS_NAME = re.compile(r"(host|hostname|addr|address|endpoint|server|vcenter|url|uri|api|proxy|fqdn|\bip)(e?s)?$")
URL = re.compile(r"[a-z][a-z0-9+]*://\S+", re.IGNORECASE)
LITERAL = re.compile(r"(localhost|[0-9]+(\.[0-9]+){3}|\[[0-9a-f:.]+\])(:[0-9]+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Arguments:
    settings: tuple[Setting, ...]
    config: dict[str, Any] = field(repr=False)
    credential: dict[str, Any] = field(repr=False)

    @property
    def files(self) -> dict[str, str]:
        """The contents of the settings that are files. Validation strips the final newline, which ssh needs."""
        given = {setting.key: value for setting, value in self._given() if _is_content(setting, value)}
        return {key: f"{text}\n" if "\n" in text else text for key, text in given.items()}

    @property
    def flags(self) -> dict[str, Any]:
        values = {setting.flag.name: setting.flag.default for setting in self.settings}
        for setting, value in self._given():
            path = f"{store.MOUNT_POINT}/{store.SETTINGS_FOLDER}/{setting.key}"
            values[setting.flag.name] = path if _is_content(setting, value) else value
        lists = {name: list(value) for name, value in values.items() if isinstance(value, tuple)}
        return COMMON_FLAGS | values | lists

    @property
    def secrets(self) -> list[str]:
        return [text for setting, value in self._given() if setting.is_secret for text in _texts(value)]

    async def check_addresses(self, trusted: bool) -> None:
        """Checks the addresses that the settings name. The plug-in connects by itself, so no more can be checked."""
        for setting, value in self._given():
            for host in [] if _is_content(setting, value) else _hosts(setting, value):
                try:
                    await addresses.resolve(host, 0, trusted=trusted)
                except addresses.NameNotFound:
                    continue  # it may not be an address; if it is, the plug-in will report the error
                except addresses.AddressRefused as refusal:
                    raise Failed("AddressRefused", f"{setting.key}: {refusal}") from None

    def _given(self) -> Iterator[tuple[Setting, Any]]:
        values = self.config | self.credential
        return ((setting, values[setting.key]) for setting in self.settings if values.get(setting.key, "") != "")


def _is_content(setting: Setting, value: Any) -> bool:
    """Whether the value is a file's content. Some file flags also accept a URL."""
    return setting.is_file and not ("url" in setting.flag.usage.lower() and URL.fullmatch(value))


def _texts(value: Any) -> list[str]:
    if isinstance(value, str):
        return [value]
    return value if isinstance(value, list) else []


def _hosts(setting: Setting, value: Any) -> Iterator[str]:
    is_address = ADDRESS_NAME.search("-".join(setting.flag.words).lower())
    for word in re.findall(r"[^\s,]+", " ".join(_texts(value))):
        if is_address and re.fullmatch(r"[0-9a-fA-F.]*(:[0-9a-fA-F.]*){2,}", word):
            yield word  # IPv6, without brackets
        elif is_address or (not setting.is_secret and (URL.fullmatch(word) or LITERAL.fullmatch(word))):
            with suppress(ValueError):
                if host := urlsplit(word if URL.fullmatch(word) else f"//{word}").hostname:
                    yield host
