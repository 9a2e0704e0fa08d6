"""A manifest's documents, each kept as it was typed: YAML that is written again can change its meaning."""

import re
from dataclasses import dataclass

from console.core import names, yaml
from console.core.problems import Invalid, Problem


@dataclass(frozen=True)
class Document:
    kind: str
    name: str
    text: str


def split(manifest: str) -> list[Document]:
    """Raises Invalid."""
    yaml.load_all(manifest, "manifest")  # whole, for the limits and for the line of a mistake
    documents, line = [], 1
    for text in re.split(r"^---(?=\s|$)", manifest, flags=re.M):
        for found in yaml.load_all(text, "manifest"):
            metadata = found.get("metadata") if isinstance(found, dict) else None
            name = metadata.get("name") if isinstance(metadata, dict) else None
            if not (isinstance(found, dict) and found.get("apiVersion") and (name or found.get("kind") == "List")):
                raise Invalid(
                    Problem("manifest", "Each document needs an apiVersion, a kind and a metadata.name.", line)
                )
            if found.get("kind") == "CustomResourceDefinition" and not names.is_dns_name(str(name)):
                raise Invalid(Problem("manifest", "The name of a CustomResourceDefinition must be a DNS name.", line))
            documents.append(Document(str(found.get("kind")), str(name), text))
        line += text.count("\n")
    if not documents:
        raise Invalid(Problem("manifest", "The manifest holds no object."))
    return documents
