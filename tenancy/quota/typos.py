"""Quantities that Kubernetes takes, and that someone at a form hardly means. Pure."""

import re

from tenancy.values import amounts

#: A whole number of CPUs from here up is more likely meant in thousandths.
MANY_CORES = 100
#: Up to here, a bare number of bytes is more likely meant in Gi than in Mi.
FEW_GIBIBYTES = 64
CORES = re.compile(r"([0-9.]+) *(?:cores?|cpus?)", re.I)


def without_words(name: str, text: str) -> str:
    """A form takes "500 cores", which is how to answer its question about 500."""
    found = CORES.fullmatch(text.strip())
    return found[1] if found and _is_cpu(name) else text


def question(name: str, text: str) -> str:
    """Empty for a quantity that is plausible, and for one that is invalid anyway."""
    name, text = name.strip(), text.strip()
    if not (found := re.fullmatch(r"([0-9]{1,20}(?:\.[0-9]{1,20})?)([KMG]i|[MG])?", text)):
        return ""
    number, unit = found.groups()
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
    return amounts.key(name.strip().lower()) in ("cpu", "limits.cpu")
