"""Reads a site's Kubernetes document as a cluster, with the templates, pools and add-ons that it needs."""

from dataclasses import replace

from console.core.formats.outline import Item
from console.site.apply.documents import Document, Notes, Options
from console.site.apply.readers import site
from console.site.apply.readers.rke.walk import Values, walk

from . import cluster, cluster_api, engine
from .keys import CLUSTER_API, TOP


def read(item: Item, options: Options, notes: Notes) -> list[Document]:
    if not (envelope := site.envelope(item, notes, ("group",))):
        return []
    values = _values(envelope, notes)
    document = cluster.of(envelope, values, options)
    if any(path.startswith(f"{CLUSTER_API}.") for path in values.items):
        cluster_api.fill(document, values)
        return [document]
    return [document, *engine.fill(document, values)]


def _values(envelope: site.Envelope, notes: Notes) -> Values:
    item, strict = envelope.item, Notes(errors=notes.errors)
    stated = {key: inner for key in TOP.keys if (inner := item.get(key))}
    stated["location"] = Item(envelope.location, item.line_of("location"))
    values = walk(Item(stated, item.line), TOP, "", strict)
    # Unlike in a cluster.yml, every key that exists acts, so an unknown one is a slip.
    notes.errors += strict.warnings
    return replace(values, notes=notes)
