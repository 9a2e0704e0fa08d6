"""The cluster that a Kubernetes document describes, whoever builds it."""

from collections.abc import Iterable
from typing import Any

from pydantic import TypeAdapter

from clusters.providers.clusterapi.settings import Manifest
from console.core.api.serializers import API_VERSION
from console.core.formats.outline import Item
from console.core.values.nested import merge_patch
from console.core.values.problems import Problem, no_such
from console.site.apply.documents import Options
from console.site.apply.naming import with_original
from console.site.apply.readers.rke.cluster import ClusterDocument
from console.site.apply.readers.rke.walk import Values
from console.site.apply.readers.site import Envelope, typed_name
from nodes.inventory.models import Location

from .keys import MANIFEST, POOLS, VERSION


class KubernetesDocument(ClusterDocument):
    def __init__(self, data: dict[str, Any], source: Item, values: Values) -> None:
        super().__init__(data, source)
        self.values, self.location = values, values.text("location")
        #: Whether its location must be one of the inventory's, and not a cloud's.
        self.uses_inventory = False

    def take(self, path: str, target: str) -> None:
        """A value that goes into the spec as it is."""
        self.places[f"spec.{target}"] = self.values.place(path)
        if path in self.values:
            self.put(target, self.values.plain(path), self.values.place(path))

    def wanted(self, current: Any) -> dict[str, Any]:
        """The file can say only a part of a cluster's settings, and the rest stays."""
        spec, metadata = dict(self.data["spec"]), dict(self.data["metadata"])
        for key, column in {"rkeConfig": "rke_config", "clusterApiConfig": "cluster_api_config"}.items():
            if current and key in spec:
                spec[key] = merge_patch(getattr(current, column), spec[key])
        for key in ("labels", "annotations"):
            metadata[key] = merge_patch(getattr(current, key, {}), metadata.get(key) or {})
        return with_original(self.data | {"spec": spec, "metadata": metadata}, typed_name(self.source), current)

    def review(self, obj: Any) -> Iterable[Problem]:
        place, known = self.values.place("location"), Location.objects.filter(tenant=obj.tenant, name=self.location)
        if self.location and obj.group and obj.group.location.name != self.location:
            yield place.says(f"The group '{obj.group}' is in the location '{obj.group.location}'.")
        elif self.location and self.uses_inventory and not known.exists():
            yield place.says(no_such("location", self.location))

    def remarks(self, obj: Any) -> Iterable[Problem]:
        others = obj.nodepools.filter(deleted_at=None).exclude(name__in=self.listed)
        for name in others.values_list("name", flat=True):
            message = f"The pool '{name}' is not in the file, and stays. Delete it from its page."
            yield self.values.place(POOLS).says(message)


def of(envelope: Envelope, values: Values, options: Options) -> KubernetesDocument:
    data = {"apiVersion": API_VERSION, "metadata": envelope.labelled_metadata, "spec": {"tenantID": envelope.tenant}}
    document = KubernetesDocument(data, envelope.item, values)
    document.places |= {"": values.place("properties"), "metadata.name": envelope.place("name")}
    document.places |= {"metadata": envelope.place("metadata"), "spec.tenantID": envelope.place("tenantID")}
    document.take("group", "groupName")
    document.take(VERSION, "kubernetesVersion")
    if options.kubernetes_version:
        document.put("kubernetesVersion", options.kubernetes_version, values.place("", "kubernetesVersion"))
    if "." in envelope.version:
        message = f"This is the version of the record. That of Kubernetes goes in {VERSION}."
        values.notes.errors.append(envelope.place("version").says(message))
    document.places |= envelope.label_places
    return document


def manifest_of(values: Values) -> str:
    given = values.plain(MANIFEST)
    text = TypeAdapter(Manifest).validate_python(given) if isinstance(given, str) else ""
    if given and ":" not in text:
        values.refuse(MANIFEST, "Give the YAML as text, or in base64. This is neither: was it cut short?")
        return ""
    return text
