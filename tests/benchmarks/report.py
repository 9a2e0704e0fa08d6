"""Times work, and prints figures and whether they meet their targets."""

from statistics import median, quantiles
from time import perf_counter

from tests import containment


def show(title, samples, unit="s", digits=None):
    """Prints the median with its range, and returns the median."""
    if digits is None:
        digits = 1 if unit == "s" else 0
    low, middle, high = (f"{value:.{digits}f}" for value in (min(samples), median(samples), max(samples)))
    print(f"  {title:<58} {middle:>6} {unit:<3} ({low} to {high})", flush=True)
    containment.log(f"measured: {title}")
    return median(samples)


def check_target(title, value, limit):
    shown = f"{value:.3f}" if 0 < limit < 1 else f"{value:.2f}"
    print(f"  {title}: {shown}; the target of at most {limit} is {'met' if value <= limit else 'MISSED'}", flush=True)


def p95(samples):
    return quantiles(samples, n=20)[-1]


def timed(work, *arguments):
    started = perf_counter()
    work(*arguments)
    return perf_counter() - started
