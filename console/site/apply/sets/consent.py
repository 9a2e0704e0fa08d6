"""What the caller has said outright that pruning may delete."""

from collections.abc import Iterable

from clusters.models import Cluster
from console.core import kinds
from console.core.models import Resource
from console.core.values.problems import Invalid, Problem, suggestion
from console.site.queries import full_name
from nodes.models import Node, NodePool
from tenancy.models import ChartGroup, ImageNamespace, Namespace

#: The kinds that hold machines or people's data.
PROTECTED = (Cluster, NodePool, Node, Namespace, ImageNamespace, ChartGroup)


def reference(obj: Resource) -> str:
    return f"{obj.kind.lower()}/{full_name(obj)}"


class Consent:
    def __init__(self, entries: Iterable[str]) -> None:
        """Each entry is KIND, KIND/NAME or KIND/PARENT/NAME. Raises Invalid."""
        self._entries = {_parse(entry.strip().lower()) for entry in entries}

    def covers(self, obj: Resource) -> bool:
        return bool({(obj.plural, ""), (obj.plural, full_name(obj))} & self._entries)


def _parse(entry: str) -> tuple[str, str]:
    models = {
        word: kind.model for kind in kinds.by_plural().values() for word in (kind.model.__name__.lower(), kind.plural)
    }
    word, *path = entry.split("/")
    if word not in models:
        raise Invalid(Problem("allowDelete", f"There is no kind '{word[:80]}'.{suggestion(word, models)}"))
    parent = models[word].parent_model()
    if path and not (all(path) and len(path) == (2 if parent else 1)):
        shape = f"{word}/{parent.__name__.upper()}/NAME" if parent else f"{word}/NAME"
        raise Invalid(Problem("allowDelete", f"Write {shape}, or {word} for all of them."))
    return models[word].plural, "/".join(path)
