"""Reads how a host's containerd is set up, from the difference between its settings and its defaults."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from nodes.engine.components.runtime import REGISTRIES, REGISTRIES_KEY
from nodes.values.runtime import options, registries
from nodes.values.runtime.options import CRI, CRI_IMAGES, CRI_RUNTIME, Key
from nodes.values.runtime.settings import SNAPSHOTTER, SOCKET, InheritedRuntime
from nodes.values.takeover import Report

from .survey import DOCKER, Survey, document, environment_of

#: The keys of containerd 2's plug-in for images that a file of version 2 has elsewhere.
IMAGE_KEYS = {
    **{name: (name,) for name in ("registry", "image_decryption", "max_concurrent_downloads", "stats_collect_period")},
    **{name: (name,) for name in ("image_pull_progress_timeout", "image_pull_with_sync_fs")},
    **{
        name: ("containerd", name)
        for name in ("snapshotter", "discard_unpacked_layers", "disable_snapshot_annotations")
    },
}
PAUSE, SNAPSHOTTER_KEY = (*CRI, "sandbox_image"), (*CRI, "containerd", "snapshotter")
#: Moorage writes these itself, from what it knows of the host.
REPLACED = (("version",), ("imports",), ("grpc", "address"), PAUSE, SNAPSHOTTER_KEY, (*CRI, "restrict_oom_score_adj"))
HOSTS_FOLDER = "/etc/containerd/certs.d"
KNOWN_FLAGS = ("--config", "-c")


@dataclass
class FoundRuntime:
    inherited: InheritedRuntime = field(default_factory=InheritedRuntime)
    pause_image: str = ""
    socket: str = SOCKET
    #: The user and the password of each registry.
    logins: dict[str, tuple[str, str]] = field(default_factory=dict, repr=False)


def read(survey: Survey, report: Report, host: str, *, moves_from_docker: bool) -> FoundRuntime:
    try:
        effective, default = (
            dict(_leaves(tomllib.loads(survey[f"containerd.{key}"]))) for key in ("effective", "default")
        )
    except tomllib.TOMLDecodeError:
        effective = default = {}
    if not effective:
        report.block("containerd does not run as a systemd unit.", "Install it, and start it.", host)
        return FoundRuntime()
    _check_unit(survey, report, host)
    changed = {
        key: value for key, value in effective.items() if default.get(key) != value and (value or key in default)
    }
    runtime = FoundRuntime(pause_image=effective.get(PAUSE, ""), socket=effective.get(("grpc", "address")) or SOCKET)
    runtime.logins = _take_logins(changed, report, host)
    if disabled := changed.pop(("disabled_plugins",), None):
        changed |= {("disabled_plugins",): rest} if (rest := [name for name in disabled if "cri" not in name]) else {}
    is_folder_in_use = effective.get(("version",), 0) > 2 and survey.has(HOSTS_FOLDER)
    if is_folder_in_use and not any(map(options.is_about_registries, changed)):  # containerd 2 reads it by default
        changed[REGISTRIES_KEY] = HOSTS_FOLDER
    kept = {key: value for key, value in changed.items() if key not in REPLACED and key[-1] != "SystemdCgroup"}
    if any(options.is_about_registries(key) and value != REGISTRIES for key, value in kept.items()):
        report.keep("containerd's own registry settings. Add the console's registry to them if you use it.", host)
    mirrors, insecure = _of_docker(survey, report, host) if moves_from_docker else ((), ())
    runtime.inherited = InheritedRuntime(
        options=tuple(sorted(kept.items())),
        snapshotter=effective.get(SNAPSHOTTER_KEY) or SNAPSHOTTER,
        mirrors=mirrors,
        insecure=insecure,
    )
    return runtime


def _leaves(table: dict[str, Any], prefix: Key = ()) -> Iterator[tuple[Key, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _leaves(value, (*prefix, name))
        else:
            yield _in_version_2((*prefix, name)), value


def _in_version_2(key: Key) -> Key:
    """Moorage writes version 2, and containerd would not merge the two spellings of one table."""
    if key[:2] == CRI_RUNTIME:
        return (*CRI, *key[2:])
    if key == (*CRI_IMAGES, "pinned_images", "sandbox"):
        return PAUSE
    return (*CRI, *IMAGE_KEYS[key[2]], *key[3:]) if key[:2] == CRI_IMAGES and key[2] in IMAGE_KEYS else key


def _check_unit(survey: Survey, report: Report, host: str) -> None:
    if survey["containerd.kill_mode"] != "process":
        report.block("Restarting containerd would end its containers.", "Give its unit KillMode=process.", host)
    for word in survey.facts.get("containerd.words", "").split("\0")[1:]:
        if word.startswith("-") and word.partition("=")[0] not in KNOWN_FLAGS:
            report.block(f"containerd is started with {word.partition('=')[0]}.", "Put that in its config.toml.", host)


def _take_logins(changed: dict[Key, Any], report: Report, host: str) -> dict[str, tuple[str, str]]:
    """Move the passwords out, since only `privateRegistries` is stored encrypted."""
    found: dict[str, dict[str, Any]] = {}
    for key in [key for key in changed if key[2:3] == ("registry",) and ("auth" in key[4:6] or key[3] == "auths")]:
        found.setdefault(urlsplit(key[4]).netloc or key[4], {})[key[-1]] = changed.pop(key)
    logins = {}
    for name, values in found.items():
        if values.keys() == {"username", "password"}:
            logins[name] = values["username"], values["password"]
        else:
            remedy = "Give it a username and a password in config.toml, or use imagePullSecrets."
            report.block(f"containerd signs in to {name} in a way that Moorage cannot keep.", remedy, host)
    return logins


def _of_docker(survey: Survey, report: Report, host: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    settings = document(survey["docker"])
    docker, found = survey.process(DOCKER), []
    for flag, key, clean in (
        ("registry-mirror", "registry-mirrors", registries.mirror),
        ("insecure-registry", "insecure-registries", registries.insecure_registry),
    ):
        from_flags = [value for name, value in (docker.pairs if docker else ()) if name == flag]
        try:
            found.append(tuple(map(clean, [*(settings.get(key) or ()), *from_flags])))
        except ValueError as error:
            report.block(f"Docker's {key} cannot be given to containerd.", str(error), host)
            found.append(())
    if survey.has("/etc/docker/certs.d"):
        remedy = "Add them to the host's own trusted authorities, and move that folder away."
        report.block("Docker has certificates in /etc/docker/certs.d, which containerd does not read.", remedy, host)
    variables = {name.lower() for name in environment_of(survey.facts.get("containerd.environment", ""))}
    uses_proxy = settings.get("proxies") or (docker and "https_proxy" in map(str.lower, docker.environment))
    if uses_proxy and "https_proxy" not in variables:
        remedy = "Give containerd's unit the same HTTPS_PROXY and NO_PROXY."
        report.block("Docker pulls images through a proxy, and containerd would not.", remedy, host)
    return found[0], found[1]
