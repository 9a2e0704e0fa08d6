"""The Component type, and helpers that write systemd units and kubeconfigs."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from clusters.pki.certificates import Request
from nodes.binaries.releases import AnyPackage, Binary
from nodes.binaries.upstream import Image
from nodes.engine.topology.layout import API_NAME, API_PORT, Layout
from nodes.host_paths import CONFIG, PKI, Authority, authority_path

#: Holds the ownership epoch, which says which console manages the host when the API server cannot be asked.
EPOCH_FILE = f"{CONFIG}/tenure"
UNITS = "/etc/systemd/system"
#: For TLS 1.2: only those with forward secrecy and authenticated encryption.
CIPHERS = tuple(
    f"TLS_ECDHE_{key}_WITH_{cipher}"
    for cipher in ("AES_128_GCM_SHA256", "AES_256_GCM_SHA384", "CHACHA20_POLY1305")
    for key in ("ECDSA", "RSA")
)
RESTARTS = ("Restart=always", "RestartSec=2")
# Go waits 45 s by default before giving up on a silent API server, which is about when its node is declared lost.
QUICK_FAILOVER = "Environment=HTTP2_READ_IDLE_TIMEOUT_SECONDS=5 HTTP2_PING_TIMEOUT_SECONDS=5"


@dataclass(frozen=True)
class Component:
    """One systemd unit with everything that it reads. The unit is restarted exactly when its digest changes."""

    unit: str
    files: Mapping[str, str] = field(repr=False)
    #: The requests by path, without .crt or .key. They are issued on install, so only the host has their keys.
    certificates: Mapping[str, tuple[Authority, Request]] = field(default_factory=dict)
    binaries: tuple[Binary, ...] = ()
    #: A script that must succeed once the unit has started.
    check: str = ""
    #: A script that runs before each restart. It is not part of the digest.
    preparation: str = ""
    #: True if the unit is reloaded rather than restarted. It also needs a reload to pick up new certificates.
    reloads: bool = False
    #: The images that the console brings once the unit has started. Its files name them, so they are not in the digest.
    images: tuple[Image, ...] = ()

    @property
    def packages(self) -> tuple[AnyPackage, ...]:
        return (*(binary.package for binary in self.binaries), *self.images)

    @property
    def digest(self) -> str:
        return digest_of(dict(self.files), self.certificates, self.binaries, self.check)


def digest_of(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()


def quote(word: str) -> str:
    """Quote a word so that systemd reads it as exactly one argument, whatever it contains."""
    if re.fullmatch(r"[-\w=/.,:@]+", word, re.A):
        return word
    return json.dumps(word, ensure_ascii=False).replace("%", "%%").replace("$", "$$")


def environment_file(variables: Mapping[str, str]) -> str:
    """Return a file that systemd and the shell read alike. Unlike a unit file, only root can read it."""
    escaped = {name: re.sub(r'["\\`$]', r"\\\g<0>", value) for name, value in variables.items()}
    return "".join(f'{name}="{value}"\n' for name, value in escaped.items())


def service(
    layout: Layout,
    unit: str,
    binary: Binary,
    flags: Mapping[str, object],
    *settings: str,
    after: str = "",
    merged: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """Return a unit's files. `extraArgs` override `flags`. `merged` includes the user's values, and overrides both."""
    extra = layout.config.services.of_unit(unit)
    files = {}
    merged = merged or {}
    given = {name: value for name, value in (extra.extra_args or {}).items() if name.replace("_", "-") not in merged}
    words = [binary.target, *(f"--{name}={value}" for name, value in {**flags, **given, **merged}.items())]
    if extra.extra_env:
        files[f"{CONFIG}/{unit}.env"] = environment_file(dict(entry.split("=", 1) for entry in extra.extra_env))
        settings = (*settings, f"EnvironmentFile={CONFIG}/{unit}.env")
    order = [f"{key}=network-online.target {after}".strip() for key in ("Wants", "After")]
    start = "ExecStart=" + " \\\n  ".join(map(quote, words))
    return files | unit_file(unit, unit, order, start, *RESTARTS, "LimitNOFILE=65536", *settings)


def flags_of(component: Component) -> dict[str, str]:
    """Read back the flags of a unit that `service` wrote, with hyphens for underscores as its program reads them."""
    start = component.files[f"{UNITS}/{component.unit}.service"].partition("ExecStart=")[2].replace(" \\\n  ", "\0")
    words = start.partition("\n")[0].split("\0")[1:]
    plain = (json.loads(word).replace("%%", "%").replace("$$", "$") if word[0] == '"' else word for word in words)
    return {name[2:].replace("_", "-"): value for name, _, value in (word.partition("=") for word in plain)}


def unit_file(unit: str, title: str, order: Iterable[str], *settings: str) -> dict[str, str]:
    head = ("[Unit]", f"Description={title}, installed by Moorage", *order, "StartLimitIntervalSec=0")
    lines = (*head, "", "[Service]", *settings, "", "[Install]", "WantedBy=multi-user.target", "")
    return {f"{UNITS}/{unit}.service": "\n".join(lines)}


def authority_file(layout: Layout, name: Authority) -> dict[str, str]:
    return {authority_path(name): layout.keys.trusted(name)}


def kubeconfig_path(unit: str) -> str:
    return f"{CONFIG}/{unit}.kubeconfig"


def kubeconfig_file(layout: Layout, unit: str, server: str = API_NAME) -> dict[str, str]:
    cluster = {"server": f"https://{server}:{API_PORT}", "certificate-authority": authority_path("kubernetes")}
    user = {"client-certificate": f"{PKI}/{unit}.crt", "client-key": f"{PKI}/{unit}.key"}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": unit,
        "clusters": [{"name": unit, "cluster": cluster}],
        "users": [{"name": unit, "user": user}],
        "contexts": [{"name": unit, "context": {"cluster": unit, "user": unit}}],
    }
    return {kubeconfig_path(unit): as_json(config), **authority_file(layout, "kubernetes")}


def as_json(value: object) -> str:
    return json.dumps(value, indent=2) + "\n"
