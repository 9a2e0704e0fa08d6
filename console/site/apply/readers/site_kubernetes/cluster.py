"""The parts of a Kubernetes document that are the same whether the engine or Cluster API builds the cluster."""

from collections.abc import Iterable
from typing import Any

from pydantic import TypeAdapter

from clusters.models import Cluster
from clusters.providers.clusterapi.settings import Manifest
from console.core.values.nested import merge_patch
from console.core.values.problems import Problem, no_such
from console.site.apply.documents import Document, Options, Position, new_manifest
from console.site.apply.readers.schema import Values
from console.site.apply.readers.site import Envelope
from nodes.inventory.models import Location

from .keys import MANIFEST, POOLS, VERSION


class KubernetesDocument(Document):
    def __init__(self, envelope: Envelope, values: Values) -> None:
        data = new_manifest(envelope.labelled_metadata, {"tenantID": envelope.tenant})
        super().__init__(Cluster, data, envelope.item, original_name=envelope.original_name)
        self.values = values
        self.location = values.text("location")
        self.pool_names: set[str] = set()
        #: Whether the location must be one of the inventory's, rather than a cloud's region.
        self.uses_inventory = False

    def copy_value(self, path: str, target: str) -> None:
        """Copies the value at `path`, if there is one, to `target` in the spec."""
        self.positions[f"spec.{target}"] = self.values.position(path)
        if path in self.values:
            self.set_spec(target, self.values.plain(path), self.values.position(path))

    def desired(self, current: Any) -> dict[str, Any]:
        """Merges with the stored settings, since the file can express only some of them."""
        spec, metadata = dict(self.data["spec"]), dict(self.data["metadata"])
        for key, column in {"rkeConfig": "rke_config", "clusterApiConfig": "cluster_api_config"}.items():
            if current and key in spec:
                spec[key] = merge_patch(getattr(current, column), spec[key])
        for key in ("labels", "annotations"):
            metadata[key] = merge_patch(getattr(current, key, {}), metadata.get(key) or {})
        return self.data | {"spec": spec, "metadata": metadata}

    def errors_after_save(self, obj: Any) -> Iterable[Problem]:
        position = self.values.position("location")
        known = Location.objects.filter(tenant=obj.tenant, name=self.location)
        if self.location and obj.group and obj.group.location.name != self.location:
            yield position.problem(f"The group '{obj.group}' is in the location '{obj.group.location}'.")
        elif self.location and self.uses_inventory and not known.exists():
            yield position.problem(no_such("location", self.location))

    def warnings_after_save(self, obj: Any) -> Iterable[Problem]:
        others = obj.nodepools.filter(deleted_at=None).exclude(name__in=self.pool_names)
        for name in others.values_list("name", flat=True):
            message = f"The pool '{name}' is not in the file, and stays. Delete it from its page."
            yield self.values.position(POOLS).problem(message)


def read(envelope: Envelope, values: Values, options: Options) -> KubernetesDocument:
    document = KubernetesDocument(envelope, values)
    document.positions |= {"": values.position("properties"), "metadata.name": envelope.position("name")}
    document.positions |= {"metadata": envelope.position("metadata"), "spec.tenantID": envelope.position("tenantID")}
    document.copy_value("group", "groupName")
    document.copy_value(VERSION, "kubernetesVersion")
    if options.kubernetes_version:
        document.set_spec("kubernetesVersion", options.kubernetes_version, Position("kubernetesVersion", None))
    if "." in envelope.version:
        message = f"This is the resource version. The Kubernetes version goes in {VERSION}."
        values.report.error(envelope.position("version"), message)
    document.positions |= envelope.label_positions
    return document


def read_manifest(values: Values) -> str:
    given = values.plain(MANIFEST)
    text = TypeAdapter(Manifest).validate_python(given) if isinstance(given, str) else ""
    if given and ":" not in text:
        values.error(MANIFEST, "Give the YAML as text, or in base64. This is neither: was it cut short?")
        return ""
    return text
