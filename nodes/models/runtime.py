"""The container runtime: what a template sets, and what a node reports."""

import re
from collections.abc import Callable
from typing import Any

from django.db import models

from console.core.models import Change
from console.core.values.secrets import SecretField, pack, unpack
from nodes.values.runtime import options, passwords, registries, settings

#: Each column, and its key in the API and in a node's snapshot.
RUNTIME_KEYS = {
    "engine_opt": "engineOpt",
    "engine_env": "engineEnv",
    "engine_label": "engineLabel",
    "engine_storage_driver": "engineStorageDriver",
    "engine_registry_mirror": "engineRegistryMirror",
    "engine_insecure_registry": "engineInsecureRegistry",
}
MAX_ENTRIES, MAX_ENTRY_LENGTH = 100, 4000
#: Each key of DockerInfo that the kubelet keeps current, and its name in `nodeInfo`.
FROM_KUBELET = {
    "kernelVersion": "kernelVersion",
    "operatingSystem": "osImage",
    "osType": "operatingSystem",
    "architecture": "architecture",
}


class TemplateRuntime(models.Model):
    engine_opt = models.JSONField(
        "containerd settings",
        default=dict,
        blank=True,
        help_text="Dotted keys of its config.toml, such as debug.level or plugins.cri.max_concurrent_downloads.",
    )
    engine_env = models.JSONField(
        "containerd environment",
        default=dict,
        blank=True,
        help_text="Such as HTTPS_PROXY and NO_PROXY. A password is stored encrypted, and shown again as xxxxx.",
    )
    #: The real value of each variable that is masked in `engine_env`.
    engine_secrets = SecretField("containerd's passwords")
    engine_label = models.JSONField(
        "runtime labels", default=dict, blank=True, help_text="Set on containerd, and not on the Kubernetes node."
    )
    engine_storage_driver = models.CharField(
        "snapshotter", max_length=64, blank=True, help_text="Such as native, btrfs or zfs. By default, overlayfs."
    )
    engine_registry_mirror = models.JSONField(
        "registry mirrors",
        default=list,
        blank=True,
        help_text="One to a line, tried in order. A URL mirrors Docker Hub; quay.io=URL mirrors that registry.",
    )
    engine_insecure_registry = models.JSONField(
        "insecure registries",
        default=list,
        blank=True,
        help_text="One host:port to a line. Their certificates are not checked, and plain HTTP is allowed.",
    )

    class Meta:
        abstract = True

    def admit_runtime(self, change: Change) -> None:
        rules: dict[str, Callable[[Any], Any]] = {
            "engine_opt": lambda given: _clean_mapping(given, options.parse),
            "engine_env": self._split_environment,
            "engine_label": lambda given: _clean_mapping(given, settings.check_labels),
            "engine_storage_driver": _clean_snapshotter,
            "engine_registry_mirror": lambda given: _clean_list(given, registries.mirror),
            "engine_insecure_registry": lambda given: _clean_list(given, registries.insecure_registry),
        }
        for column, clean in rules.items():
            try:
                if change.is_valid(column):
                    setattr(self, column, clean(getattr(self, column)))
            except ValueError as error:
                change.refuse(column, str(error))
        if change.is_valid("engine_opt") and (self.engine_registry_mirror or self.engine_insecure_registry):
            for key in options.parse(self.engine_opt):
                if options.is_about_registries(key):
                    clash = "cannot be set beside registry mirrors or insecure registries. Keep one or the other."
                    change.refuse("engine_opt", f"{options.format_key(key)} {clash}")

    def _split_environment(self, given: Any) -> dict[str, str]:
        shown, secret = passwords.split(_clean_mapping(given, settings.check_environment), unpack(self.engine_secrets))
        self.engine_secrets = pack(secret)
        return shown


class NodeRuntime(models.Model):
    #: What containerd reported when the engine last configured it.
    runtime_info = models.JSONField(default=dict, editable=False)

    info: Any
    name: Any

    class Meta:
        abstract = True

    @property
    def runtime(self: Any) -> settings.Runtime:
        snapshot, secret = self.template_snapshot or {}, unpack(self.snapshot_secrets).get(passwords.KEY, {})
        unmasked = {**snapshot, passwords.KEY: {**snapshot.get(passwords.KEY, {}), **secret}}
        runtime = settings.Runtime.of(unmasked, self.custom_config or {})
        inherited = (self.facts or {}).get("runtime")
        return settings.InheritedRuntime.model_validate(inherited).applied_to(runtime) if inherited else runtime

    @property
    def docker_info(self) -> dict[str, Any] | None:
        if not (self.runtime_info or self.info):
            return None
        running = self.info.get("containerRuntimeVersion", "").rpartition("://")[2]
        version = running or self.runtime_info.get("serverVersion", "")
        return {
            "name": self.name,
            **self.runtime_info,
            **{key: self.info[kubelet_key] for key, kubelet_key in FROM_KUBELET.items() if kubelet_key in self.info},
            "serverVersion": version,
            "experimentalBuild": bool(re.search(r"[-~](alpha|beta|rc)", version)),
        }

    @property
    def runtime_name(self) -> str:
        return self.info.get("containerRuntimeVersion", "containerd").partition("://")[0]


def _clean_mapping(given: Any, check: Callable[[dict[str, str]], object]) -> dict[str, str]:
    if not isinstance(given or {}, dict):
        raise ValueError("Expected keys and values.")
    _require_within_limits([f"{key}{value}" for key, value in (given or {}).items()])
    pairs = {key.strip(): str(value).strip() for key, value in (given or {}).items()}
    check(pairs)
    return pairs


def _clean_list(given: Any, clean: Callable[[str], str]) -> list[str]:
    if not isinstance(given or [], list):
        raise ValueError("Expected a list.")
    lines = [str(line) for line in given or []]
    _require_within_limits(lines)
    return list(dict.fromkeys(clean(line) for line in lines if line.strip()))


def _require_within_limits(entries: list[str]) -> None:
    if len(entries) > MAX_ENTRIES or any(len(entry) > MAX_ENTRY_LENGTH for entry in entries):
        raise ValueError(f"At most {MAX_ENTRIES} entries of {MAX_ENTRY_LENGTH} characters each are allowed.")


def _clean_snapshotter(given: str) -> str:
    name = given.strip().lower()
    if not re.fullmatch(r"([a-z0-9][-a-z0-9_.]*)?", name):
        raise ValueError("Enter the name of a snapshotter, such as overlayfs or native.")
    return name
