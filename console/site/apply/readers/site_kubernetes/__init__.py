"""Reads a site's Kubernetes document as a cluster, with the templates, pools and add-ons that it needs."""

from dataclasses import replace

from console.core.formats.yaml_reader import Item
from console.site.apply.documents import Document, Options, Report
from console.site.apply.readers import site
from console.site.apply.readers.schema import Values, walk

from . import cluster, cluster_api, engine
from .keys import CLUSTER_API, TOP


def read(item: Item, options: Options, report: Report) -> list[Document]:
    envelope = site.read_envelope(item, report, ("group",))
    if not envelope:
        return []
    values = _read_values(envelope, report)
    document = cluster.read(envelope, values, options)
    if any(path.startswith(f"{CLUSTER_API}.") for path in values.items):
        cluster_api.fill_spec(document, values)
        return [document]
    return [document, *engine.fill_spec(document, values)]


def _read_values(envelope: site.Envelope, report: Report) -> Values:
    item = envelope.item
    strict = Report(errors=report.errors)
    keys = {key: inner for key in TOP.keys if (inner := item.get(key))}
    keys["location"] = Item(envelope.location, item.line_of("location"))
    values = walk(Item(keys, item.line), TOP, "", strict)
    # Unlike in a cluster.yml, every known key takes effect, so an unknown key is a mistake and an error.
    report.errors += strict.warnings
    return replace(values, report=report)
