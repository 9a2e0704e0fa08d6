"""Detects the format of each document in a YAML or JSON file, and hands it to that format's reader."""

from collections.abc import Iterator
from dataclasses import replace

from clusters.models import Cluster
from console.core.formats import yaml
from console.core.formats.yaml_reader import Item, Reader
from console.core.values.problems import Invalid, Problem
from console.site.apply.documents import Document, Options, Position, Report, new_manifest
from console.site.apply.naming import to_dns_label

from . import manifests, other_tools, rancher, rke, site, site_kubernetes
from .rke.cluster import ClusterDocument

MAX_BYTES = 5 * 1024 * 1024
MAX_OBJECTS = 5000
MAX_VALUES = 500_000
#: For each option's name in the API: its attribute of Options, and the files that it applies to.
OPTIONS = {
    "name": ("name", "a cluster.yml or a kubeconfig"),
    "kubernetesVersion": ("kubernetes_version", "a cluster.yml"),
    "sshCredential": ("ssh_credential", "a cluster.yml or the hosts of a site"),
    "context": ("context", "a kubeconfig"),
}


def read(content: bytes, options: Options, report: Report) -> list[Document]:
    """Raises Invalid if it cannot go on reading, and adds other errors to the report."""
    reader = Reader("", MAX_VALUES, MAX_OBJECTS)
    items = [item for document in reader.read(_decode(content)) for item in _flatten_lists(document)]
    report.errors += reader.duplicates
    _check_count(len(items))
    if not items:
        raise Invalid(Problem("", "The file holds no object."))
    documents = []
    used_options: set[str] = set()
    export = rancher.Export(report)
    for item in export.take_from(items):
        if not isinstance(item.value, dict):
            report.errors.append(Problem("", "Expected an object, a cluster.yml or a kubeconfig.", item.line))
        elif refusal := other_tools.refusal(item):
            report.errors.append(Problem("", refusal, item.line))
        elif item.get("contexts") and item.text("kind") in ("", "Config"):
            documents.append(_from_kubeconfig(item, options))
            used_options |= {"name", "context"}
        elif item.text("apiVersion").lower() == site.VERSION:
            read_site = site_kubernetes.read if item.text("kind").lower() == "kubernetes" else site.read
            documents += read_site(item, options, report)
            used_options |= {"sshCredential"}
        elif rke.is_cluster_file(item):
            documents += rke.from_file(item, options, report)
            used_options |= {"name", "kubernetesVersion", "sshCredential"}
        else:
            objects = manifests.read(item, options, report)
            documents += objects
            if any(isinstance(document, ClusterDocument) for document in objects):
                used_options |= {"kubernetesVersion", "sshCredential"}
        _check_count(len(documents))
    if teams := rancher.read(export, documents, options):
        if options.set_name:  # what it yields depends on what is here and in the clusters, and not only on the file
            raise Invalid(Problem("set", "A Rancher export is imported once, and cannot be a set."))
        documents = sorted([*documents, *teams], key=lambda document: document.source.line)
        _check_count(len(documents))
    for option, (attribute, files) in OPTIONS.items():
        if getattr(options, attribute) and option not in used_options:
            report.errors.append(Problem(option, f"This is only for {files}. Leave it out."))
    return site.merge_hosts(documents)


def _decode(content: bytes) -> str:
    if len(content) > MAX_BYTES:
        raise Invalid(Problem("", "The file is larger than 5 MiB."))
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Invalid(Problem("", "The file is not in UTF-8. Save it as UTF-8.", line)) from None


def _check_count(count: int) -> None:
    if count > MAX_OBJECTS:
        raise Invalid(Problem("", f"The file holds more than {MAX_OBJECTS:,} objects."))


def _flatten_lists(item: Item) -> Iterator[Item]:
    """Yields the items of a plain list, a Kubernetes List or a page of Moorage's API, or else the item itself."""
    kind, items = item.text("kind"), item.get("items")
    if isinstance(item.value, list):
        for inner in item.value:
            yield from _flatten_lists(inner)
    elif items and (kind.endswith("List") or not kind) and isinstance(items.value, list | None):
        # The items of a typed list, such as a ProjectList, may leave out their apiVersion and kind.
        item_type = {"apiVersion": item.text("apiVersion"), "kind": kind.removesuffix("List")}
        for inner in items.value or ():
            if isinstance(inner.value, dict) and item_type["kind"]:
                missing = {key: Item(text, inner.line) for key, text in item_type.items() if not inner.text(key)}
                inner = replace(inner, value=inner.value | missing)
            yield from _flatten_lists(inner)
    elif item.value is not None:
        yield item


def _from_kubeconfig(item: Item, options: Options) -> Document:
    contexts = item.get("contexts")
    entries = contexts.value if contexts and isinstance(contexts.value, list) else []
    context_name = options.context or item.text("current-context") or (entries[0].text("name") if entries else "")
    line = next((entry.line for entry in entries if entry.text("name") == context_name), item.line)
    name = options.name or to_dns_label(context_name.rpartition("/")[2]) or "imported"
    spec = {"importedConfig": {"kubeconfig": yaml.dump(item.plain(flags=True)), "context": options.context}}
    positions = {
        "": Position("", line),
        "metadata.name": Position("name", None),
        "spec.importedConfig.kubeconfig": Position("contexts", line),
        "spec.importedConfig.context": Position("context", item.line_of("contexts")),
    }
    return Document(Cluster, new_manifest({"name": name}, spec), item, positions, options.name or context_name)
