"""One host's containerd settings, and the validation of its environment and labels."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import BaseModel

from console.core.values import names
from nodes.ssh.settings import DOCKER_SOCKETS

from .options import Key, parse

SOCKET = "/run/containerd/containerd.sock"
SNAPSHOTTER = "overlayfs"
DOCKER_STORAGE_DRIVERS = {"overlay": SNAPSHOTTER, "overlay2": SNAPSHOTTER, "vfs": "native", "devicemapper": "devmapper"}


@dataclass(frozen=True)
class Runtime:
    options: Mapping[Key, Any] = field(default_factory=dict)
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    labels: Mapping[str, str] = field(default_factory=dict)
    snapshotter: str = SNAPSHOTTER
    mirrors: tuple[str, ...] = ()
    insecure: tuple[str, ...] = ()
    socket: str = SOCKET
    #: Whether the node's template installs or pins a containerd, which then runs in place of the release's.
    is_hosts_own: bool = False

    @classmethod
    def of(cls, snapshot: Mapping[str, Any], custom_config: Mapping[str, Any]) -> "Runtime":
        driver = snapshot.get("engineStorageDriver") or SNAPSHOTTER
        socket = custom_config.get("dockerSocket")
        return cls(
            options=parse(dict(sorted(snapshot.get("engineOpt", {}).items()))),
            environment=dict(sorted(snapshot.get("engineEnv", {}).items())),
            labels=dict(sorted(snapshot.get("engineLabel", {}).items())),
            snapshotter=DOCKER_STORAGE_DRIVERS.get(driver, driver),
            mirrors=tuple(snapshot.get("engineRegistryMirror", ())),
            insecure=tuple(snapshot.get("engineInsecureRegistry", ())),
            socket=SOCKET if not socket or socket in (*DOCKER_SOCKETS, f"/var{SOCKET}") else socket,
            is_hosts_own=bool(snapshot.get("engineInstallURL") or snapshot.get("dockerVersion")),
        )


class InheritedRuntime(BaseModel, frozen=True):
    """How a host's containerd was set up when it was taken over. The field names are stored keys."""

    options: tuple[tuple[Key, Any], ...] = ()
    snapshotter: str = SNAPSHOTTER
    mirrors: tuple[str, ...] = ()
    insecure: tuple[str, ...] = ()
    #: Whether it runs its own containerd, in a cluster whose other hosts run the release's.
    is_hosts_own: bool = False

    def applied_to(self, runtime: Runtime) -> Runtime:
        fields: dict[str, Any] = {**dict(self), "options": dict(self.options)}
        return replace(runtime, **fields)


def check_environment(pairs: Mapping[str, str]) -> None:
    """No message repeats a value, which may hold a proxy's password."""
    for name, value in pairs.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.A):
            shown = name.partition("=")[0][:80]
            raise ValueError(f"'{shown}' is not a variable's name. Use letters, digits and _, with the value apart.")
        if name == "NOTIFY_SOCKET":
            raise ValueError("NOTIFY_SOCKET is set by systemd. Leave it out.")
        if not value.isprintable():
            raise ValueError(f"The value of {name[:80]} must be one line of text.")


def check_labels(pairs: Mapping[str, str]) -> None:
    for key, value in pairs.items():
        if not names.is_key(key) or key.startswith("containerd.io/"):
            raise ValueError(
                f"'{key[:80]}' is not a valid key. Use up to 63 letters, digits and - _ . "
                "with an optional prefix other than containerd.io/."
            )
        if not (value and value.isprintable()) or "," in value or len(value) > 253:
            raise ValueError(f"The value of '{key}' must be one line of 1 to 253 characters, with no comma.")
