"""Reads the cluster's own name and settings from a cluster.yml."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from clusters.models import Cluster
from clusters.values.rke import UNITS
from console.core.formats import yaml
from console.core.values import names
from console.core.values.problems import Problem
from console.site.apply.documents import Document, Options, Position
from console.site.apply.naming import to_dns_label
from console.site.apply.readers.schema import Values
from nodes.releases import sources

from .keys import API, BACKUPS, CONFIG, SERVICE_KEYS, SERVICES

DEFAULT_NAME = "local"
#: RKE's defaults, for a file that gives only one of the two.
SNAPSHOT_HOURS = {"creation": 12.0, "retention": 72.0}
HOURS_PER_UNIT = {"h": 1, "m": 1 / 60, "s": 1 / 3600}


@dataclass(eq=False)
class ClusterDocument(Document):
    node_names: set[str] = field(default_factory=set)

    def desired(self, current: Any) -> dict[str, Any]:
        """The file lists real hosts, so a new cluster need not wait for its build to get a version."""
        spec = self.data["spec"]
        if current or not self.node_names:
            return self.data
        offer, named = sources.offer_for(Cluster()), self.text("spec", "kubernetesVersion")
        return {**self.data, "spec": {**spec, "kubernetesVersion": offer.resolve(named) or named}}

    def warnings_after_save(self, obj: Any) -> Iterable[Problem]:
        """Warns of nodes that are no longer in the file. RKE would remove them, but apply must be told to."""
        if not self.node_names:
            return
        unlisted = obj.nodes.filter(custom_config__isnull=False, deleted_at=None).exclude(name__in=self.node_names)
        for name in unlisted.values_list("name", flat=True):
            yield Problem("nodes", f"The node '{name}' is not in the file, and stays. Delete it from its page.")


def read_name(values: Values) -> str:
    original = values.text("cluster_name") or DEFAULT_NAME
    name = to_dns_label(original)
    if names.is_dns_label(original) or not name:
        return original
    values.warn("cluster_name", f"The cluster is named '{name}': a name has lower-case letters, digits and hyphens.")
    return name


def fill_spec(document: Document, values: Values, options: Options) -> None:
    document.data["spec"][CONFIG] = {}
    _fill_version(document, values, options)
    _fill_legacy_snapshots(document, values)
    for path, target in values.targets.items():
        if target.endswith(".image") and "hyperkube" in values.text(path):
            unit = UNITS[target.split(".")[-2]]
            values.warn(path, f"A hyperkube image is not used: it is no longer made, so {unit} runs from the release.")
        else:
            document.set_spec(target, values.plain(path), values.position(path))
    for service, key in SERVICE_KEYS.items():
        _fill_flags(document, values, f"services.{service}", f"{SERVICES}.{key}.extraArgs")
    path = "services.kube-api.audit_log.configuration.policy"
    if path in values:
        policy = values.items[path].plain(flags=True)
        text = policy if isinstance(policy, str) else yaml.dump(policy)
        document.set_spec(f"{API}.auditLog.policy", text, values.position(path))
    _fill_registries(document, values)


def _fill_version(document: Document, values: Values, options: Options) -> None:
    version = requested = options.kubernetes_version or values.text("kubernetes_version")
    if not requested:
        return
    position = values.position("kubernetes_version")
    if options.kubernetes_version:
        position = Position("kubernetesVersion", None)
    if match := re.fullmatch(r"v?(([0-9]+\.[0-9]+)(?:\.[0-9]+)?)(?:-rancher[-.0-9]*)?", requested, re.I):
        version, minor = match.groups()
        offer = sources.offer_for(Cluster())
        offered = offer.resolve(minor)
        if offered and not offer.resolve(version):
            version = minor
            values.report.warn(position, f"{requested} is not offered, so the {minor} release is used: {offered}.")
    document.set_spec("kubernetesVersion", version, position)


def _fill_legacy_snapshots(document: Document, values: Values) -> None:
    """Translates RKE's first snapshot settings, in which retention is a duration. `backup_config` overrides them."""
    etcd = "services.etcd"
    hours = dict(SNAPSHOT_HOURS)
    given = [key for key in ("snapshot", *hours) if f"{etcd}.{key}" in values]
    if any(path.startswith(f"{etcd}.backup_config.") for path in values.targets):
        for key in given:
            values.warn(f"{etcd}.{key}", "This has no effect beside `backup_config`.")
        return
    for key in given:
        path = f"{etcd}.{key}"
        text = values.text(path).lower()
        if key == "snapshot":
            document.set_spec(f"{BACKUPS}.enabled", text, values.position(path))
        elif re.fullmatch(r"([0-9]{1,6}(\.[0-9]+)?[hms]){1,3}", text):
            hours[key] = sum(float(number) * HOURS_PER_UNIT[unit] for number, unit in re.findall(r"([0-9.]+)(.)", text))
        else:
            values.error(path, "Enter a time such as 12h or 90m.")
    if set(given) & set(hours):
        interval = max(1, round(hours["creation"]))
        if not math.isclose(interval, hours["creation"]):
            values.warn(f"{etcd}.creation", f"Snapshots are whole hours apart, so this becomes {interval}h.")
        count = max(1, math.ceil(hours["retention"] / interval))
        document.set_spec(f"{BACKUPS}.intervalHours", str(interval), values.position(f"{etcd}.creation"))
        document.set_spec(f"{BACKUPS}.retention", str(count), values.position(f"{etcd}.retention"))


def _fill_flags(document: Document, values: Values, service: str, target: str) -> None:
    """Merges `extra_args` with the keys that are only another way to set a flag."""
    extra_args = values.plain(f"{service}.extra_args") or {}
    flags: dict[str, Any] = {}
    if ports := values.text(f"{service}.service_node_port_range"):
        flags["service-node-port-range"] = ports
        if not re.fullmatch(r"[0-9]{1,5}-[0-9]{1,5}", ports):
            values.error(f"{service}.service_node_port_range", "Enter a range of ports, such as 30000-32767.")
    flags |= _array_flags(values, f"{service}.extra_args_array")
    if not isinstance(extra_args, dict):  # it has been copied to the spec, whose own validation checks it
        if isinstance(extra_args, list) and flags:
            values.error(f"{service}.extra_args", "Expected flags with values, such as `v: 2`.")
        return
    flags |= extra_args
    always_pull = values.text(f"{service}.always_pull_images").lower()
    if always_pull in ("true", "yes", "on"):
        plugins = str(flags.get("enable-admission-plugins") or "NodeRestriction").split(",")
        flags["enable-admission-plugins"] = ",".join(dict.fromkeys([*plugins, "AlwaysPullImages"]))
    elif always_pull not in ("", "false", "no", "off"):
        values.error(f"{service}.always_pull_images", "Enter true or false.")
    if flags:
        document.set_spec(target, flags, values.position(f"{service}.extra_args"))


def _array_flags(values: Values, path: str) -> Iterator[tuple[str, Any]]:
    arrays = values.plain(path) or {}
    if not isinstance(arrays, dict):
        values.error(path, "Expected flags, each with a list of values.")
        return
    for flag, value in arrays.items():
        if isinstance(value, list) and len(value) > 1:
            values.warn(path, f"--{flag[:80]} is left out: a flag is given once. Try its values with commas between.")
        elif value:
            yield flag, value[0] if isinstance(value, list) else value


def _fill_registries(document: Document, values: Values) -> None:
    logins: list[dict[str, str]] = []
    for entry in values.entries.get("private_registries", ()):
        login = {key: values.text(f"{entry}.{key}") for key in ("url", "user", "password")}
        if not (login["user"] or login["password"]):
            values.warn(entry, "This has no effect: a registry that needs no login needs no entry.")
            continue
        for key in login:
            path = f"spec.{CONFIG}.privateRegistries.{len(logins)}.{key}"
            document.positions[path] = values.position(f"{entry}.{key}")
        logins.append(login | {"url": login["url"] or "docker.io"})
    if logins:
        document.set_spec(f"{CONFIG}.privateRegistries", logins, values.position("private_registries"))
