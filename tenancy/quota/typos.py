"""Spots quantities that Kubernetes accepts but that are probably typos, such as a memory limit of 512 bytes."""

import re

from tenancy.values import amounts

#: From this many CPUs up, millicores were probably meant.
MANY_CORES = 100
#: Up to this number, a size with no unit was probably meant in Gi and not in Mi.
FEW_GIBIBYTES = 64
CORES = re.compile(r"([0-9.]+) *(?:cores?|cpus?)", re.I)


def strip_cores(name: str, text: str) -> str:
    """Turns "500 cores" into "500". Writing the word is how a user confirms a large number of CPUs."""
    match = CORES.fullmatch(text.strip())
    return match[1] if match and _is_cpu(name) else text


def question(name: str, text: str) -> str:
    """Returns a "Did you mean" question, or "" if the quantity is plausible or is invalid anyway."""
    name, text = name.strip(), text.strip()
    match = re.fullmatch(r"([0-9]{1,20}(?:\.[0-9]{1,20})?)([KMG]i|[MG])?", text)
    if not match:
        return ""
    number, unit = match.groups()
    if _is_cpu(name) and unit:
        return f"{text} is a size, and CPU is counted in cores. Did you mean {number}m, or {number}?"
    if _is_cpu(name) and float(number) >= MANY_CORES:
        return f"{text} is {text} whole cores. Did you mean {text}m? If not, write “{text} cores”."
    is_size = amounts.is_bytes(name.lower())
    if is_size and not unit and 0 < float(number) < amounts.BINARY["Mi"]:
        likely = "Gi" if float(number) <= FEW_GIBIBYTES else "Mi"
        return f"With no unit, {text} is {text} bytes. Did you mean {text}{likely}?"
    return ""


def _is_cpu(name: str) -> bool:
    return amounts.is_cpu(name.strip().lower())
