"""Turns samples into SVG paths, and into the figures that say the same in words. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from statistics import fmean

from clusters.kube import quantities

from .models import SPANS, UsageSample

WIDTH, HEIGHT = 1000, 100
PARTS = ("used", "requested", "allocatable")
Points = list[tuple[datetime, float]]


@dataclass(frozen=True)
class Line:
    part: str
    path: str
    #: The same, closed along the bottom.
    area: str
    latest: str
    mean: str
    peak: str


@dataclass(frozen=True)
class Chart:
    title: str
    #: From the top down.
    scale: list[str]
    lines: list[Line]


def chart(resource: str, samples: Sequence[UsageSample], step: int, now: datetime) -> Chart:
    series = {
        part: [(each.at, value) for each in samples if (value := getattr(each, f"{resource}_{part}")) is not None]
        for part in PARTS
    }
    top = max((value for points in series.values() for _, value in points), default=0) or 1
    lines = []
    for part, points in series.items():
        values = [value for _, value in points]
        figures = (
            [_written(resource, each) for each in (values[-1], fmean(values), max(values))] if values else ["—"] * 3
        )
        runs = [_placed(run, step, now, top) for run in _unbroken(points, step)]
        path = "".join(f"M{' '.join(run)}" for run in runs)
        area = "".join(f"M{' '.join(run)}V{HEIGHT}H{run[0].partition(',')[0]}Z" for run in runs)
        lines.append(Line(part, path, area, *figures))
    title = "CPU, in cores" if resource == "cpu" else "Memory"
    return Chart(title, [_written(resource, top), _written(resource, top / 2), "0"], lines)


def _unbroken(points: Points, step: int) -> list[Points]:
    """A time without a sample is a gap, and not a slope."""
    runs: list[Points] = []
    for point in points:
        if not runs or (point[0] - runs[-1][-1][0]).total_seconds() > step:
            runs.append([])
        runs[-1].append(point)
    return runs


def _placed(run: Points, step: int, now: datetime, top: float) -> list[str]:
    """The last sample lasts for its step, so that a single one shows too."""
    span = SPANS[step].total_seconds()
    ages = [((now - at).total_seconds(), value) for at, value in run]
    ages.append((max(0, ages[-1][0] - step), ages[-1][1]))
    return [f"{WIDTH * (1 - age / span):.1f},{HEIGHT * (1 - value / top):.1f}" for age, value in ages]


def _written(resource: str, amount: float) -> str:
    return quantities.rounded(resource, Decimal(amount))
