"""Derives each pool's node template: an inventory template, or a copy of a named one with the file's changes."""

import hashlib
import re
from collections.abc import Iterable
from typing import Any

from console.core.formats.yaml_reader import Item
from console.core.resource import status
from console.core.resource.lookup import Scope
from console.core.values.problems import Invalid, Problem, no_such
from console.core.values.secrets import unpack
from console.site.apply.documents import Document, new_manifest, shared_serializer
from console.site.apply.readers.schema import Values
from nodes.inventory.settings import DRIVER as INVENTORY
from nodes.models import NodeTemplate

from .cluster import KubernetesDocument
from .keys import COMPUTE, NETWORK, PUBLIC_KEY
from .pools import Pool

#: This annotation names the cluster whose file created the template. No template without it is ever overwritten.
MADE_FOR = "moorage.io/made-for"
#: For each driver, the setting that each of the file's fields goes to.
SETTINGS = {
    INVENTORY: {
        "location": "location",
        **{field: f"tags.{field}" for field in ("virtualNetwork", "imageReference", "vmSize")},
    },
    "amazonec2": {"location": "region", "virtualNetwork": "vpcId", "imageReference": "ami", "vmSize": "instanceType"},
    "hetzner": {
        "location": "serverLocation",
        "virtualNetwork": "networkRange",
        "imageReference": "image",
        "vmSize": "serverType",
    },
    "local": {},
}


class TemplateDocument(Document):
    def __init__(self, cluster: KubernetesDocument, name: str, pool: Pool, changes: dict[str, str]) -> None:
        self.cluster, self.values, self.changes = cluster, cluster.values, changes
        position = self.values.position(pool.entry)
        metadata = {"name": name, "annotations": {MADE_FOR: cluster.name}}
        data = new_manifest(metadata, {"tenantID": cluster.tenant_name})
        super().__init__(NodeTemplate, data, Item(None, position.line or 0), {"": position})
        path = base_path(pool, self.values)
        self.base_name = self.values.text(path)
        self.description = f"For the pool {cluster.name}/{pool.name}. Applying its file makes this anew."
        self.positions["base"] = self.values.position(path or pool.entry)
        self.positions["spec.dockerVersion"] = self.values.position(f"{COMPUTE}.cri")
        self.runtime = _runtime_version(self.values)
        self.base: NodeTemplate | None = None

    def prepare(self, scope: Scope) -> None:
        self.base = scope.find([self.base_name]).get(self.base_name)

    def desired(self, current: Any) -> dict[str, Any]:
        if current and current.annotations.get(MADE_FOR) != self.cluster.name:
            message = f"The node template '{self.name}' is not this file's. Give the pool a `name`."
            raise Invalid(Problem("name", message))
        if self.base_name and not self.base:
            raise Invalid(Problem("base", no_such(NodeTemplate.noun(), self.base_name)))
        spec: dict[str, Any] = {**self.data["spec"], "driver": INVENTORY, "config": {}, "dockerVersion": ""}
        if self.base:
            spec = dict(shared_serializer(NodeTemplate).writable(self.base)["spec"])
            spec["config"] = self.base.config | unpack(self.base.secret_config)
            spec["engineEnv"] = self.base.engine_env | unpack(self.base.engine_secrets)
        spec |= {"displayName": "", "description": self.description, "config": self._changed_config(spec)}
        return self.data | {"spec": spec | {"dockerVersion": self.runtime or spec["dockerVersion"]}}

    def errors_after_save(self, obj: Any) -> Iterable[Problem]:
        """Keeps a copy of an untrusted template untrusted: applying the file does not vouch for its addresses."""
        if self.base and not self.base.trusted:
            status.write(obj, trusted=False)
        return ()

    def _changed_config(self, spec: dict[str, Any]) -> dict[str, Any]:
        driver, config = spec["driver"], dict(spec["config"])
        self.cluster.uses_inventory |= driver == INVENTORY
        targets = SETTINGS[driver] | {"keyData": "authorizedKey"} if driver in SETTINGS else {}
        for field, path in self.changes.items():
            text, target = self.values.text(path), targets.get(field)
            if target == "vpcId" and text.lower().startswith("subnet-"):
                target = "subnetId"
            if target:
                setting, _, tag = target.partition(".")
                config[setting] = {**config.get(setting, {}), tag: text} if tag else text
                self.positions[f"spec.config.{setting}"] = self.values.position(path)
            elif field != "location":  # the location still takes effect, as the cluster's label
                self.values.error(path, f"A template of the driver '{driver}' has no such setting. Leave this out.")
        return config


def for_pool(cluster: KubernetesDocument, pool: Pool, values: Values) -> tuple[str, Document | None]:
    """Returns the template's name, and its document unless an existing template can be used unchanged."""
    paths = [
        "location",
        f"{NETWORK}.virtualNetwork",
        f"{pool.entry}.imageReference",
        f"{pool.entry}.vmSize",
        PUBLIC_KEY,
    ]
    changes = {path.rpartition(".")[2]: path for path in paths if path in values}
    base = values.text(base_path(pool, values))
    if base and not (_runtime_version(values) or changes):
        return base, None
    name = f"{cluster.name}-{pool.name}"
    if len(name) > 63:
        name = f"{name[:56].rstrip('-')}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
    return name, TemplateDocument(cluster, name, pool, changes)


def base_path(pool: Pool, values: Values) -> str:
    return values.first_of(f"{pool.entry}.nodeTemplate", f"{COMPUTE}.nodeTemplate")


def _runtime_version(values: Values) -> str:
    cri = values.text(f"{COMPUTE}.cri")
    match = re.fullmatch(r"(?:containerd(?:(?:://|[ :@-])(\S+))?)?", cri, re.I)
    if match:
        return match[1] or ""
    values.error(f"{COMPUTE}.cri", f"Hosts run containerd, and not '{cri[:40]}'. Give containerd, or containerd://1.7.")
    return ""
