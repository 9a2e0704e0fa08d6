"""Tells apart what a file holds, and hands each document to its reader."""

from collections.abc import Iterator
from dataclasses import replace

from clusters.models import Cluster
from console.core.api.serializers import API_VERSION
from console.core.formats import yaml
from console.core.formats.outline import Item, Reader
from console.core.values.problems import Invalid, Problem
from console.site.apply.documents import Document, Notes, Options, Place, as_name
from console.site.apply.naming import RespeltDocument

from . import manifests, rke, site, site_kubernetes

MAX_BYTES, MAX_OBJECTS, MAX_VALUES = 5 * 1024 * 1024, 5000, 500_000
TOO_LARGE = "The file is larger than 5 MiB."
#: Which files each option is for, by its name in the API.
OPTIONS = {
    "name": ("name", "a cluster.yml or a kubeconfig"),
    "kubernetesVersion": ("kubernetes_version", "a cluster.yml"),
    "sshCredential": ("ssh_credential", "a cluster.yml or the hosts of a site"),
    "context": ("context", "a kubeconfig"),
}


def read(content: bytes, options: Options, notes: Notes) -> list[Document]:
    """Raises Invalid for what stops the reading. Other errors go into the notes."""
    reader = Reader("", MAX_VALUES, MAX_OBJECTS)
    items = [item for document in reader.read(_text(content)) for item in _unlisted(document)]
    notes.errors += reader.duplicates
    _limit(len(items))
    if not items:
        raise Invalid(Problem("", "The file holds no object."))
    documents, used = [], set[str]()
    for item in items:
        if not isinstance(item.value, dict):
            notes.errors.append(Problem("", "Expected an object, a cluster.yml or a kubeconfig.", item.line))
        elif item.get("contexts") and item.text("kind") in ("", "Config"):
            documents.append(_from_kubeconfig(item, options))
            used |= {"name", "context"}
        elif item.text("apiVersion").lower() == site.VERSION:
            is_kubernetes = item.text("kind").lower() == "kubernetes"
            documents += (site_kubernetes if is_kubernetes else site).read(item, options, notes)
            used |= {"sshCredential"}
        elif rke.is_cluster_file(item):
            documents += rke.from_file(item, options, notes)
            used |= {"name", "kubernetesVersion", "sshCredential"}
        else:
            documents += (found := manifests.read(item, options, notes))
            used |= {"kubernetesVersion", "sshCredential"} if any(map(rke.is_translated, found)) else set()
        _limit(len(documents))
    for option, (attribute, files) in OPTIONS.items():
        if getattr(options, attribute) and option not in used:
            notes.errors.append(Problem(option, f"This is only for {files}. Leave it out."))
    return site.joined(documents)


def _text(content: bytes) -> str:
    if len(content) > MAX_BYTES:
        raise Invalid(Problem("", TOO_LARGE))
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Invalid(Problem("", "The file is not in UTF-8. Save it as that.", line)) from None


def _limit(count: int) -> None:
    if count > MAX_OBJECTS:
        raise Invalid(Problem("", f"The file holds more than {MAX_OBJECTS:,} objects."))


def _unlisted(item: Item) -> Iterator[Item]:
    """A list stands for its items: a bare one, one of Kubernetes', or a page of this API's."""
    kind, items = item.text("kind"), item.get("items")
    if isinstance(item.value, list):
        yield from (each for inner in item.value for each in _unlisted(inner))
    elif items and (kind.endswith("List") or not kind) and isinstance(items.value, list | None):
        # The items of a typed list may leave their type to it.
        typed = {"apiVersion": item.text("apiVersion"), "kind": kind.removesuffix("List")}
        for inner in items.value or ():
            if isinstance(inner.value, dict) and typed["kind"]:
                lacking = {key: Item(text, inner.line) for key, text in typed.items() if not inner.text(key)}
                inner = replace(inner, value=inner.value | lacking)
            yield from _unlisted(inner)
    elif item.value is not None:
        yield item


def _from_kubeconfig(item: Item, options: Options) -> Document:
    contexts = item.get("contexts")
    entries = contexts.value if contexts and isinstance(contexts.value, list) else []
    chosen = options.context or item.text("current-context") or (entries[0].text("name") if entries else "")
    line = next((entry.line for entry in entries if entry.text("name") == chosen), item.line)
    data = {
        "apiVersion": API_VERSION,
        "metadata": {"name": options.name or as_name(chosen.rpartition("/")[2]) or "imported"},
        "spec": {"importedConfig": {"kubeconfig": yaml.dump(item.plain(flags=True)), "context": options.context}},
    }
    places = {
        "": Place("", line),
        "metadata.name": Place("name", None),
        "spec.importedConfig.kubeconfig": Place("contexts", line),
        "spec.importedConfig.context": Place("context", item.line_of("contexts")),
    }
    document = RespeltDocument(Cluster, data, item, places)
    document.typed_name = options.name or chosen
    return document
