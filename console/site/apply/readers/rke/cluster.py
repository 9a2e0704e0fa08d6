"""The cluster that a cluster.yml describes."""

import math
import re
from collections.abc import Iterable
from typing import Any

from clusters.models import Cluster
from clusters.values.rke import UNITS
from console.core.formats import yaml
from console.core.formats.outline import Item
from console.core.values import names
from console.core.values.problems import Problem
from console.site.apply.documents import Document, Options, Place, as_name
from console.site.apply.naming import RespeltDocument
from nodes.binaries import releases

from .keys import API, BACKUPS, CONFIG, SERVICE_KEYS, SERVICES
from .walk import Values

DEFAULT_NAME = "local"
#: RKE's, for a file that gives only one of the two.
SNAPSHOT_HOURS = {"creation": 12.0, "retention": 72.0}
HOURS = {"h": 1, "m": 1 / 60, "s": 1 / 3600}


class ClusterDocument(RespeltDocument):
    def __init__(self, data: dict[str, Any], source: Item) -> None:
        super().__init__(Cluster, data, source)
        #: The names of the file's nodes.
        self.listed = set[str]()

    def put(self, path: str, value: Any, place: Place) -> None:
        *parents, key = path.split(".")
        mapping = self.data["spec"]
        for parent in parents:
            mapping = mapping.setdefault(parent, {})
        mapping[key], self.places[f"spec.{path}"] = value, place

    def part(self, model: Any, name: str, spec: dict[str, Any], place: Place) -> Document:
        metadata = {"name": name, "namespace": self.name}
        data = {"metadata": metadata, "spec": {"tenantID": self.tenant_name, **spec}}
        return Document(model, data, Item(None, place.line or self.source.line), {"": place})

    def remarks(self, obj: Any) -> Iterable[Problem]:
        """RKE would remove them."""
        own = obj.nodes.filter(custom_config__isnull=False, deleted_at=None).exclude(name__in=self.listed)
        for name in own.values_list("name", flat=True) if self.listed else ():
            yield Problem("nodes", f"The node '{name}' is not in the file, and stays. Delete it from its page.")


def name_of(values: Values, options: Options) -> str:
    typed = options.name or values.text("cluster_name") or DEFAULT_NAME
    if options.name or names.is_dns_label(typed) or not (name := as_name(typed)):
        return typed
    values.warn("cluster_name", f"The cluster is named '{name}': a name has lower-case letters, digits and hyphens.")
    return name


def fill(document: ClusterDocument, values: Values, options: Options) -> None:
    document.data["spec"][CONFIG] = {}
    _version(document, values, options)
    _old_snapshots(document, values)
    for path, target in values.targets.items():
        if not (target.endswith(".image") and "hyperkube" in values.text(path)):
            document.put(target, values.plain(path), values.place(path))
        else:
            unit = UNITS[target.split(".")[-2]]
            values.warn(path, f"A hyperkube image is not used: it is no longer made, so {unit} runs from the release.")
    for service, key in SERVICE_KEYS.items():
        _arguments(document, values, f"services.{service}", f"{SERVICES}.{key}.extraArgs")
    if (path := "services.kube-api.audit_log.configuration.policy") in values:
        policy = values.items[path].plain(flags=True)
        document.put(
            f"{API}.auditLog.policy", policy if isinstance(policy, str) else yaml.dump(policy), values.place(path)
        )
    _registries(document, values)


def _version(document: ClusterDocument, values: Values, options: Options) -> None:
    if not (typed := options.kubernetes_version or values.text("kubernetes_version")):
        return
    place = values.place("kubernetes_version", options.kubernetes_version and "kubernetesVersion")
    version = typed
    if found := re.fullmatch(r"v?(([0-9]+\.[0-9]+)(?:\.[0-9]+)?)(?:-rancher[-.0-9]*)?", typed, re.I):
        version = found[1]
        if not releases.resolve(version) and (offered := releases.resolve(found[2])):
            version = found[2]
            values.notes.warnings.append(
                place.says(f"{typed} is not offered, so the {version} release is used: {offered}.")
            )
    document.put("kubernetesVersion", version, place)


def _old_snapshots(document: ClusterDocument, values: Values) -> None:
    """The first way to set them, in which retention is a time. `backup_config` wins over it."""
    etcd, hours = "services.etcd", dict(SNAPSHOT_HOURS)
    given = [key for key in ("snapshot", *hours) if f"{etcd}.{key}" in values]
    if any(path.startswith(f"{etcd}.backup_config.") for path in values.targets):
        for key in given:
            values.warn(f"{etcd}.{key}", "This has no effect beside `backup_config`.")
        return
    for key in given:
        path, text = f"{etcd}.{key}", values.text(f"{etcd}.{key}").lower()
        if key == "snapshot":
            document.put(f"{BACKUPS}.enabled", text, values.place(path))
        elif re.fullmatch(r"([0-9]{1,6}(\.[0-9]+)?[hms]){1,3}", text):
            hours[key] = sum(float(number) * HOURS[unit] for number, unit in re.findall(r"([0-9.]+)(.)", text))
        else:
            values.refuse(path, "Enter a time such as 12h or 90m.")
    if set(given) & set(hours):
        interval = max(1, round(hours["creation"]))
        if not math.isclose(interval, hours["creation"]):
            values.warn(f"{etcd}.creation", f"Snapshots are whole hours apart, so this becomes {interval}h.")
        kept = max(1, math.ceil(hours["retention"] / interval))
        document.put(f"{BACKUPS}.intervalHours", str(interval), values.place(f"{etcd}.creation"))
        document.put(f"{BACKUPS}.retention", str(kept), values.place(f"{etcd}.retention"))


def _arguments(document: ClusterDocument, values: Values, service: str, target: str) -> None:
    """Adds the keys that are only another way to give a flag."""
    stated = values.plain(f"{service}.extra_args") or {}
    flags, place = dict[str, Any](), values.place(f"{service}.extra_args")
    if ports := values.text(f"{service}.service_node_port_range"):
        flags["service-node-port-range"] = ports
        if not re.fullmatch(r"[0-9]{1,5}-[0-9]{1,5}", ports):
            values.refuse(f"{service}.service_node_port_range", "Enter a range of ports, such as 30000-32767.")
    if not isinstance(lists := values.plain(path := f"{service}.extra_args_array") or {}, dict):
        values.refuse(path, "Expected flags, each with a list of values.")
    for flag, given in lists.items() if isinstance(lists, dict) else ():
        if isinstance(given, list) and len(given) > 1:
            values.warn(path, f"--{flag[:80]} is left out: a flag is given once. Try its values with commas between.")
        elif given:
            flags[flag] = given[0] if isinstance(given, list) else given
    if isinstance(stated, list) and flags:
        return values.refuse(f"{service}.extra_args", "Expected flags with values, such as `v: 2`.")
    if not isinstance(stated, dict):
        return
    flags |= stated
    if (always := values.text(path := f"{service}.always_pull_images").lower()) in ("true", "yes", "on"):
        plugins = str(flags.get("enable-admission-plugins") or "NodeRestriction").split(",")
        flags["enable-admission-plugins"] = ",".join(dict.fromkeys([*plugins, "AlwaysPullImages"]))
    elif always not in ("", "false", "no", "off"):
        values.refuse(path, "Enter true or false.")
    if flags:
        document.put(target, flags, place)


def _registries(document: ClusterDocument, values: Values) -> None:
    logins: list[dict[str, str]] = []
    for entry in values.entries.get("private_registries", ()):
        login = {key: values.text(f"{entry}.{key}") for key in ("url", "user", "password")}
        if not (login["user"] or login["password"]):
            values.warn(entry, "This has no effect: a registry that needs no login needs no entry.")
            continue
        for key in login:
            document.places[f"spec.{CONFIG}.privateRegistries.{len(logins)}.{key}"] = values.place(f"{entry}.{key}")
        logins.append(login | {"url": login["url"] or "docker.io"})
    if logins:
        document.put(f"{CONFIG}.privateRegistries", logins, values.place("private_registries"))
