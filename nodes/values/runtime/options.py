"""Parses and validates `engineOpt`: containerd's settings, as dotted TOML keys."""

import re
import tomllib
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

Key = tuple[str, ...]

CRI = ("plugins", "io.containerd.grpc.v1.cri")
#: containerd 2 moves most of that plug-in's settings to these two.
CRI_IMAGES = ("plugins", "io.containerd.cri.v1.images")
CRI_RUNTIME = ("plugins", "io.containerd.cri.v1.runtime")
RUNC_TYPE = "io.containerd.runc.v2"
MAX_DEPTH = 10

VALUES = ("root", "state", "temp", "oom_score", "plugin_dir", "disabled_plugins", "required_plugins")
TABLES = ("cgroup", "debug", "grpc", "metrics", "plugins", "proxy_plugins", "stream_processors", "timeouts", "ttrpc")
#: containerd wants this setting as a string, although it looks like a number.
PORT_AS_TEXT = "stream_server_port"
DOCKER_EQUIVALENTS = {
    "data-root": "root",
    "log-level": "debug.level",
    "max-concurrent-downloads": "plugins.cri.max_concurrent_downloads",
    "storage-driver": "engineStorageDriver",
    "registry-mirror": "engineRegistryMirror",
    "insecure-registry": "engineInsecureRegistry",
}
#: The keys that cannot be set, with everything below them, by the advice to give. `cri` is any CRI plug-in.
RESERVED = {
    "Moorage writes the whole file.": ("version", "imports"),
    "A host of your own can have another socket, by dockerSocket.": ("grpc.address",),
    "Set the cluster's pause image instead.": ("cri.sandbox_image", "cri.pinned_images.sandbox"),
    "Set engineStorageDriver instead.": ("cri.snapshotter", "cri.containerd.snapshotter"),
    "Set engineRegistryMirror instead.": ("cri.registry.mirrors",),
    "These settings are not kept secret. Use imagePullSecrets.": ("cri.registry.auths", "cri.registry.configs.*.auth"),
    "The pod network depends on it.": ("cri.cni.bin_dir*", "cri.cni.conf_*"),
    "It must fit the host and the kubelet.": (
        "cri.restrict_oom_score_adj",
        "cri.systemd_cgroup",
        "cri.disable_cgroup",
        "cri.containerd.runtimes.runc.runtime_type",
        "cri.containerd.runtimes.*.options.systemdcgroup",
    ),
}


def parse(options: Mapping[str, str]) -> dict[Key, Any]:
    """Return typed values by key. Raises ValueError with a message for the user."""
    parsed: dict[Key, Any] = {}
    for text, value in options.items():
        key = _key(text.strip())
        _require_allowed(key)
        if other := next((other for other in parsed if other[: len(key)] == key[: len(other)]), None):
            raise ValueError(f"{format_key(key)} and {format_key(other)} set the same thing. Keep one of them.")
        parsed[key] = _value(key, value.strip())
    if ".cri" in str(parsed.get(("disabled_plugins",), "")):
        raise ValueError("disabled_plugins cannot hold the CRI plug-in, which the kubelet talks to.")
    return parsed


def is_about_registries(key: Key) -> bool:
    """Whether the key configures registries inline. containerd refuses that together with hosts.toml files."""
    return key[2:3] == ("registry",) and key[3:4] != ("headers",)


def format_key(key: Key) -> str:
    return ".".join(part if re.fullmatch(r"[-\w]+", part, re.A) else f'"{part}"' for part in key)[:200]


def put(document: dict[str, Any], key: Key, value: Any) -> None:
    for part in key[:-1]:
        document = document.setdefault(part, {})
    document[key[-1]] = value


def get(document: Any, key: Key) -> Any:
    for part in key:
        document = document.get(part) if isinstance(document, dict) else None
    return document


def possible_keys(key: Key) -> list[Key]:
    """Return the keys under which a setting may appear once containerd 1 or 2 has read it."""
    if key[:2] != CRI:
        return [key]
    rest = key[2:]
    return [key, (*CRI_RUNTIME, *rest), (*CRI_IMAGES, *(rest[1:] if rest[0] == "containerd" else rest))]


def ignored(options: Mapping[Key, Any], effective: dict[str, Any], defaults: dict[str, Any]) -> list[str]:
    """Return the settings that had no effect, judging by `containerd config dump` and `containerd config default`."""

    def took_effect(key: Key, wanted: Any) -> bool:
        actual = get(effective, key)
        # containerd prints 60s as 1m0s, and fills in the tables of a list.
        is_reformatted = re.fullmatch(r"([0-9.]+[a-zµ]{1,2})+|\[\{.*", str(wanted)) and actual is not None
        return bool(actual == wanted or is_reformatted) and _is_known(key, effective, defaults)

    effective_keys = {key for key in options if any(took_effect(other, options[key]) for other in possible_keys(key))}
    return [format_key(key) for key in options if key not in effective_keys]


def _is_known(key: Key, effective: dict[str, Any], defaults: dict[str, Any]) -> bool:
    """The dump repeats unknown plug-ins, timeouts and runtime options, so those are checked against the defaults."""
    if key[0] in ("plugins", "timeouts") and get(defaults, key[:2]) is None:
        return False
    if key[2:4] == ("containerd", "runtimes") and key[5:6] == ("options",):
        is_runc = get(effective, (*key[:5], "runtime_type")) == RUNC_TYPE
        return not is_runc or key[-1] == "NoPivotRoot" or get(defaults, (*key[:4], "runc", *key[5:])) is not None
    return True


def _key(text: str) -> Key:
    # A plug-in's name has dots of its own, and its quotes are easily left out.
    quoted = re.sub(r"^plugins\.(io\.containerd\.[-\w.]+?\.v\d+\.[-\w]+)", r'plugins."\1"', text)
    quoted = re.sub(r"^timeouts\.(io\.containerd\.[-\w.]+)$", r'timeouts."\1"', quoted)
    part = r"""\s*(?:[-\w]+|"[^"\\]+"|'[^'"\\]+')\s*"""
    if not (text.isprintable() and re.fullmatch(rf"{part}(?:\.{part}){{0,{MAX_DEPTH - 1}}}", quoted, re.A)):
        raise ValueError(f"'{text[:80]}' is not a dotted TOML key, such as debug.level.")
    key = tuple(name.strip().strip("\"'") for name in re.findall(part, quoted, re.A))
    return (*CRI, *key[2:]) if key[:2] == ("plugins", "cri") else key


def _require_allowed(key: Key) -> None:
    parts = ("cri", *key[2:]) if key[:2] in (CRI, CRI_IMAGES, CRI_RUNTIME) else key
    min_depth = 3 if key[0] == "plugins" else 2
    if key[0] in TABLES and len(key) < min_depth:
        raise ValueError(f"{format_key(key)} is a table. Name a setting in it, as in debug.level.")
    for advice, patterns in RESERVED.items():
        for pattern in patterns:
            if all(fnmatchcase(part.lower(), wanted) for part, wanted in zip(parts, pattern.split("."), strict=False)):
                is_table = len(parts) <= pattern.count(".")
                cause = "is a table. Name a setting in it." if is_table else f"cannot be set. {advice}"
                raise ValueError(f"{format_key(key)} {cause}")
    if key[0] not in TABLES and not (len(key) == 1 and key[0] in VALUES):
        name = DOCKER_EQUIVALENTS.get(key[0].lstrip("-"))
        advice = f"That is Docker's name: use {name}." if name else "`containerd config default` lists them."
        raise ValueError(f"containerd has no setting {format_key(key)}. {advice}")


def _value(key: Key, text: str) -> Any:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if not text.isprintable():
        raise ValueError(f"The value of {format_key(key)} must be one line of text.")
    is_number = re.fullmatch(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?", text) and key[-1] != PORT_AS_TEXT
    if text.startswith("{"):
        raise ValueError(f"Give each setting in {format_key(key)} a dotted key of its own.")
    if not (is_number or text.startswith(("[", '"', "'"))) or re.fullmatch(r"\[[0-9a-fA-F:]+\]:[0-9]+", text):
        return text
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        raise ValueError(f'The value of {format_key(key)} is not TOML. A list looks like ["a", "b"].') from None
