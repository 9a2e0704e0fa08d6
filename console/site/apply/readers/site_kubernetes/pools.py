"""Reads the entries of `nodePools` in a site's Kubernetes document."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from console.core.values.problems import suggestion
from console.site.apply.naming import find_ignoring_case
from console.site.apply.readers.schema import Values

from .keys import POOLS

CONTROL_PLANE = "ControlPlane"
LINUX_WORKER = "LinuxWorker"
WINDOWS_WORKER = "WindowsWorker"
LOAD_BALANCER = "LoadBalancer"
#: The default name of each type's first pool.
NAMES = {CONTROL_PLANE: "control", LINUX_WORKER: "worker", WINDOWS_WORKER: "windows", LOAD_BALANCER: "balancer"}
MAX_POOLS = 100


@dataclass(frozen=True)
class Pool:
    #: The pool's path in the file.
    entry: str
    type: str
    name: str
    #: Empty for the first pool of its type, then "2", "3" and so on.
    suffix: str


def read(values: Values) -> Iterator[Pool]:
    entries = values.entries.get(POOLS, ())
    if len(entries) > MAX_POOLS:
        values.error(POOLS, f"There may be at most {MAX_POOLS}.")
        return
    counts = Counter[str]()
    for entry in entries:
        text = values.text(f"{entry}.nodeType")
        type = find_ignoring_case(text, NAMES)
        if not type:
            fault = f"'{text[:40]}' is not a type of node." if text else "Each pool needs `nodeType`."
            hint = suggestion(text, NAMES) or f" Choose from {', '.join(NAMES)}."
            values.error(f"{entry}.nodeType", fault + hint)
            continue
        counts[type] += 1
        suffix = str(counts[type]) if counts[type] > 1 else ""
        yield Pool(entry, type, values.text(f"{entry}.name") or NAMES[type] + suffix, suffix)
