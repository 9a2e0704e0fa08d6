"""The entries of `nodePools`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from console.core.values.problems import suggestion
from console.site.apply.readers.rke.walk import Values

from .keys import POOLS

CONTROL_PLANE, LINUX_WORKER, WINDOWS_WORKER, LOAD_BALANCER = (
    "ControlPlane",
    "LinuxWorker",
    "WindowsWorker",
    "LoadBalancer",
)
#: What the first pool of each type is called.
NAMES = {CONTROL_PLANE: "control", LINUX_WORKER: "worker", WINDOWS_WORKER: "windows", LOAD_BALANCER: "balancer"}
MAX_POOLS = 100


@dataclass(frozen=True)
class Pool:
    #: Its path in the file.
    entry: str
    type: str
    name: str


def of(values: Values) -> Iterator[Pool]:
    if len(entries := values.entries.get(POOLS, ())) > MAX_POOLS:
        return values.refuse(POOLS, f"There may be at most {MAX_POOLS}.")
    seen, types = Counter[str](), {each.lower(): each for each in NAMES}
    for entry in entries:
        typed = values.text(f"{entry}.nodeType")
        if not (type := types.get(typed.lower())):
            fault = f"'{typed[:40]}' is not a type of node." if typed else "Each pool needs `nodeType`."
            values.refuse(
                f"{entry}.nodeType", fault + (suggestion(typed, NAMES) or f" Choose from {', '.join(NAMES)}.")
            )
            continue
        seen[type] += 1
        usual = NAMES[type] if seen[type] == 1 else f"{NAMES[type]}{seen[type]}"
        yield Pool(entry, type, values.text(f"{entry}.name") or usual)
