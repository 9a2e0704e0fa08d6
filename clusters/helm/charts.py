"""Gets a chart's archive from a registry, a repository or a URL, or builds one around a manifest."""

import codecs
import gzip
import io
import re
import tarfile
from collections.abc import Mapping
from urllib.parse import urljoin

from console.core.formats import yaml
from console.core.net import downloads, oci
from console.core.outcomes import Failed
from console.core.values.problems import Invalid

MAX_BYTES = 20 * 1024 * 1024
MAX_INDEX_BYTES = 64 * 1024 * 1024
CONTENT = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"


async def from_url(url: str, max_bytes: int = MAX_BYTES, *, trusted: bool) -> bytes:
    body = bytearray()
    await downloads.download(url, body.extend, max_bytes=max_bytes, trusted=trusted)
    return bytes(body)


async def text_from_url(url: str, max_bytes: int, *, trusted: bool) -> str:
    """Download text in UTF-8, or in UTF-16 with a byte order mark, which YAML allows and PowerShell writes."""
    body = await from_url(url, max_bytes, trusted=trusted)
    try:
        return body.decode("utf-16" if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = body.count(b"\n", 0, error.start) + 1
        raise Failed("BadEncoding", f"Line {line} of {url.partition('?')[0]} is not UTF-8. Save it as UTF-8.") from None


async def from_registry(
    chart: str, version: str, logins: Mapping[str, tuple[str, str]], *, trusted: bool, authorities: str
) -> bytes:
    registry, _, path = chart.removeprefix("oci://").partition("/")
    reference = oci.Reference(registry, path, version.replace("+", "_"))  # as helm stores it: a tag has no plus
    repository = oci.Repository(reference, logins, trusted=trusted, authorities=authorities)
    for layer in await repository.layers():
        if layer.media_type == CONTENT:
            body = bytearray()
            await repository.read(layer, body.extend, MAX_BYTES)
            return bytes(body)
    raise Failed("NotAChart", f"{chart}:{version} is not a Helm chart.")


async def from_repository(repository: str, chart: str, version: str, *, trusted: bool) -> bytes:
    base = f"{repository.rstrip('/')}/"
    index = await text_from_url(f"{base}index.yaml", MAX_INDEX_BYTES, trusted=trusted)
    url = find_in_index(index, chart, version)
    if not url:
        raise Failed("NoSuchChart", f"{base}index.yaml lists no version {version} of {chart}.")
    return await from_url(urljoin(base, url), trusted=trusted)


def find_in_index(index: str, chart: str, version: str) -> str:
    """Return the chart's URL, or "". An index is too large to parse whole, so only matching list items are parsed."""
    bare = version.removeprefix("v")
    # helm writes every entry at the same indentation.
    for entry in re.finditer(r"^  - .*\n(?:(?:    .*|\r?)\n)*", f"{index}\n", re.M):
        if bare in entry[0] and f"name: {chart}" in entry[0]:
            try:
                [[found]] = yaml.load_all(entry[0], "")
                if found["name"] == chart and found["version"].removeprefix("v") == bare:
                    return str(found["urls"][0])
            except (Invalid, LookupError, TypeError, ValueError, AttributeError):
                continue
    return ""


def wrap_manifest(manifest: str) -> bytes:
    """Build a chart that holds the manifest as a plain file, so that helm reads nothing in it as a template."""
    files = {
        "Chart.yaml": "apiVersion: v2\nname: manifest\nversion: 1.0.0\n",
        "objects.yaml": manifest,
        "templates/objects.yaml": '{{ .Files.Get "objects.yaml" }}\n',
    }
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"manifest/{name}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return gzip.compress(buffer.getvalue())
