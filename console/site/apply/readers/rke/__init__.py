"""Reads RKE's cluster.yml, in all its historical spellings, as a cluster with its nodes and add-ons."""

from clusters.models import Cluster
from console.core.formats.yaml_reader import Item
from console.site.apply.documents import Document, Options, Position, Report, new_manifest
from console.site.apply.readers.schema import Values, walk

from . import add_ons, cluster, nodes
from .cluster import ClusterDocument
from .keys import TOP


def is_cluster_file(item: Item) -> bool:
    keys = item.value if isinstance(item.value, dict) else {}
    return not any(map(item.get, ("apiVersion", "kind", "metadata", "spec"))) and any(map(TOP.find, keys))


def from_file(item: Item, options: Options, report: Report) -> list[Document]:
    values = walk(item, TOP, "", report)
    data = new_manifest({"name": options.name or cluster.read_name(values)}, {})
    name_position = Position("name", None) if options.name else values.position("cluster_name")
    positions = {"": values.position(""), "metadata.name": name_position}
    document = ClusterDocument(Cluster, data, item, positions, options.name or values.text("cluster_name"))
    nodes.check_roles(values)
    return _translate(document, values, options)


def from_manifest(manifest: Document, key: str, options: Options, report: Report) -> list[Document]:
    """Reads a Cluster manifest that has the contents of a cluster.yml under `spec.KEY`."""
    spec = manifest.source.get("spec")
    item = spec.get(key) if spec else None
    assert item
    del manifest.data["spec"][key]
    values = walk(item, TOP, f"spec.{key}", report)
    if "cluster_name" in values:
        values.warn("cluster_name", "This has no effect: the cluster's name is metadata.name.")
    document = ClusterDocument(Cluster, manifest.data, manifest.source, {"spec.rkeConfig": values.position("")})
    return _translate(document, values, options)


def _translate(document: ClusterDocument, values: Values, options: Options) -> list[Document]:
    cluster.fill_spec(document, values, options)
    node_documents = list(nodes.read(document, values, options))
    document.node_names = {node.name for node in node_documents}
    return [document, *node_documents, *add_ons.read(document, values, options)]
