"""Shows objects of any kind as a table, or one at length. A column appears if any row has a value for it."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from . import output
from .output import dig

Object = dict[str, Any]
MAX_MESSAGE_LENGTH = 100
#: The headings and paths of the columns that follow the phase.
DETAILS = {
    "VERSION": "status.version",
    "TEMPLATE": "spec.template.name",
    "REVISION": "status.revision",
    "QUANTITY": "spec.quantity",
    "ADDRESS": "status.rkeNode.address",
    "CLUSTER": "spec.clusterName",
    "BELOW": "spec.parentProjectName",
    "DRIVER": "spec.driver",
    "USER": "spec.userName",
    "SEVERITY": "spec.severity",
    "ACTION": "spec.action",
    "REASON": "spec.reason",
    "EXPIRES": "status.expiresAt",
}
AGE_UNITS = (("d", 86400), ("h", 3600), ("m", 60))


def condition(obj: Object, type: str) -> Object:
    found = (each for each in dig(obj, "status.conditions") or () if each["type"].lower() == type.lower())
    return next(found, {})


def message_of(obj: Object) -> str:
    """The one line that best explains why an object is not ready."""
    if dig(obj, "status.plan") and (at_fault := dig(obj, "status.message")):  # a fleet update names the cluster
        return str(at_fault).partition("\n")[0]
    for type in ("Reconciled", "Ready", "Updated"):
        found = condition(obj, type)
        if found.get("status") != "True" and found.get("message"):
            return str(found["message"]).partition("\n")[0]
    running = (each for each in dig(obj, "status.conditions") or () if each["reason"] == "InProgress")
    return next((each["message"].partition("\n")[0] for each in running if each["message"]), "")


def age(timestamp: str | None) -> str:
    if not timestamp:
        return ""
    seconds = max(0, int((datetime.now(UTC) - datetime.fromisoformat(timestamp)).total_seconds()))
    return next((f"{seconds // size}{unit}" for unit, size in AGE_UNITS if seconds >= 2 * size), f"{seconds}s")


class Table:
    def __init__(self, objects: Sequence[Object], parent_heading: str, *, is_wide: bool, is_growing: bool) -> None:
        """`parent_heading` is empty if the parent needs no column. A growing table gets rows that are not known yet."""
        cells: dict[str, Callable[[Object], Any]] = {}
        if len({dig(obj, "spec.tenantID") for obj in objects}) > 1:
            cells["TENANT"] = _at("spec.tenantID")
        if parent_heading:
            cells[parent_heading] = _at("metadata.namespace")
        cells |= {"NAME": _name, "PHASE": _at("status.phase"), "NODES": _nodes}
        cells |= {heading: _at(path) for heading, path in DETAILS.items() if heading not in cells}
        cells["AGE"] = lambda obj: age(dig(obj, "metadata.creationTimestamp"))
        if is_wide:
            cells["LABELS"] = lambda obj: ",".join(map("=".join, (dig(obj, "metadata.labels") or {}).items()))
        cells["MESSAGE"] = _message if is_wide else lambda obj: _shortened(_message(obj))
        always = ("NAME", parent_heading, *(("PHASE", "AGE", "MESSAGE") if is_growing else ()))
        self._cells = {
            heading: cell
            for heading, cell in cells.items()
            if heading in always or any(cell(obj) not in (None, "") for obj in objects)
        }
        self._widths = output.widths_of([list(self._cells), *map(self._row, objects)])

    @property
    def heading(self) -> str:
        return output.aligned(list(self._cells), self._widths)

    def line(self, obj: Object) -> str:
        row = self._row(obj)
        self._widths = list(map(max, self._widths, map(len, row)))
        return output.aligned(row, self._widths)

    def state(self, obj: Object) -> list[Any]:
        """What a row shows, but for its age."""
        return [cell(obj) for heading, cell in self._cells.items() if heading != "AGE"]

    def _row(self, obj: Object) -> list[str]:
        values = ((heading, cell(obj)) for heading, cell in self._cells.items())
        return [_one_line(value) or ("" if heading == "MESSAGE" else "-") for heading, value in values]


def describe(obj: Object, events: Sequence[Object]) -> str:
    status = {key: value for key, value in (obj.get("status") or {}).items() if key != "conditions"}
    metadata = {key: value for key, value in obj["metadata"].items() if key not in ("resourceVersion", "generation")}
    facts = {"Kind": obj["kind"], **{key[0].upper() + key[1:]: value for key, value in metadata.items()}}
    sections = [output.as_yaml(output.without_empty(facts | {"Spec": obj.get("spec"), "Status": status}))]
    conditions = [
        (each["type"], each["status"], each["reason"], age(each["lastTransitionTime"]), each["message"])
        for each in dig(obj, "status.conditions") or ()
    ]
    history = [
        (
            age(event["metadata"]["creationTimestamp"]),
            *map(event["spec"].get, ("type", "reason", "userName", "message")),
        )
        for event in events
    ]
    for title, headings, rows in (
        ("Conditions", ("TYPE", "STATUS", "REASON", "SINCE", "MESSAGE"), conditions),
        ("Events", ("AGE", "TYPE", "REASON", "BY", "MESSAGE"), history),
    ):
        if rows:
            sections.append(f"{title}:\n  " + output.table([headings, *rows]).replace("\n", "\n  "))
    return "\n".join(sections)


def _at(path: str) -> Callable[[Object], Any]:
    return lambda obj: dig(obj, path)


def _name(obj: Object) -> str:
    """A record's own name is only a UID, so it is shown by what it is about."""
    if subject := dig(obj, "spec.involvedObject"):
        return "/".join(filter(None, (subject["kind"].lower(), subject["namespace"], subject["name"])))
    return str(obj["metadata"]["name"])


def _nodes(obj: Object) -> str:
    total = dig(obj, "status.nodeCount")
    return f"{dig(obj, 'status.readyNodeCount')}/{total}" if total else ""


def _message(obj: Object) -> str:
    return message_of(obj) or dig(obj, "spec.title") or dig(obj, "spec.message") or ""


def _shortened(text: str) -> str:
    return text if len(text) <= MAX_MESSAGE_LENGTH else f"{text[: MAX_MESSAGE_LENGTH - 1]}…"


def _one_line(value: Any) -> str:
    return "" if value is None else " ".join(str(value).split())
