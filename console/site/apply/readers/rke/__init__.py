"""Reads RKE's cluster.yml, in each of its spellings, as a cluster with its nodes and add-ons."""

from console.core.api.serializers import API_VERSION
from console.core.formats.outline import Item
from console.site.apply.documents import Document, Notes, Options

from . import add_ons, cluster, nodes
from .keys import TOP
from .walk import Values, walk


def is_cluster_file(item: Item) -> bool:
    keys = item.value if isinstance(item.value, dict) else {}
    return not any(map(item.get, ("apiVersion", "kind", "metadata", "spec"))) and any(map(TOP.find, keys))


def from_file(item: Item, options: Options, notes: Notes) -> list[Document]:
    values = walk(item, TOP, "", notes)
    data = {"apiVersion": API_VERSION, "metadata": {"name": cluster.name_of(values, options)}, "spec": {}}
    document = cluster.ClusterDocument(data, item)
    document.typed_name = options.name or values.text("cluster_name")
    document.places |= {"": values.place(""), "metadata.name": values.place("cluster_name", options.name and "name")}
    nodes.require_roles(values)
    return _translated(document, values, options)


def from_manifest(stated: Document, key: str, options: Options, notes: Notes) -> list[Document]:
    """For an object whose `spec` holds such a config."""
    spec = stated.source.get("spec")
    item = spec and spec.get(key)
    assert item
    del stated.data["spec"][key]
    values = walk(item, TOP, f"spec.{key}", notes)
    if "cluster_name" in values:
        values.warn("cluster_name", "This has no effect: the cluster's name is metadata.name.")
    document = cluster.ClusterDocument(stated.data, stated.source)
    document.places["spec.rkeConfig"] = values.place("")
    return _translated(document, values, options)


def is_translated(document: Document) -> bool:
    return isinstance(document, cluster.ClusterDocument)


def _translated(document: cluster.ClusterDocument, values: Values, options: Options) -> list[Document]:
    cluster.fill(document, values, options)
    hosts = nodes.of(document, values, options)
    document.listed = {each.name for each in hosts}
    return [document, *hosts, *add_ons.of(document, values, options)]
