"""Turns usage samples into SVG paths, and into the figures for the table below each graph."""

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
    #: The same path, closed along the bottom edge so that it can be filled.
    area: str
    latest: str
    mean: str
    peak: str


@dataclass(frozen=True)
class Graph:
    title: str
    #: The labels of the vertical axis, from the top down.
    scale: list[str]
    lines: list[Line]


def graph(resource: str, samples: Sequence[UsageSample], step: int, now: datetime) -> Graph:
    series: dict[str, Points] = {}
    for part in PARTS:
        readings = [(sample.at, getattr(sample, f"{resource}_{part}")) for sample in samples]
        series[part] = [(at, value) for at, value in readings if value is not None]
    top = max((value for points in series.values() for _, value in points), default=0) or 1
    lines = []
    for part, points in series.items():
        values = [value for _, value in points]
        figures = ["—", "—", "—"]
        if values:
            figures = [_format(resource, value) for value in (values[-1], fmean(values), max(values))]
        runs = [_coordinates(run, step, now, top) for run in _split_at_gaps(points, step)]
        path = "".join(f"M{' '.join(run)}" for run in runs)
        area = "".join(f"M{' '.join(run)}V{HEIGHT}H{run[0].partition(',')[0]}Z" for run in runs)
        lines.append(Line(part, path, area, *figures))
    title = "CPU, in cores" if resource == "cpu" else "Memory"
    return Graph(title, [_format(resource, top), _format(resource, top / 2), "0"], lines)


def _split_at_gaps(points: Points, step: int) -> list[Points]:
    """Splits the points where a sample is missing, so that the line shows a gap and not a slope."""
    runs: list[Points] = []
    for point in points:
        if not runs or (point[0] - runs[-1][-1][0]).total_seconds() > step:
            runs.append([])
        runs[-1].append(point)
    return runs


def _coordinates(run: Points, step: int, now: datetime, top: float) -> list[str]:
    """Extends the last sample over its step, so that a single sample is visible too."""
    span = SPANS[step].total_seconds()
    ages = [((now - at).total_seconds(), value) for at, value in run]
    ages.append((max(0, ages[-1][0] - step), ages[-1][1]))
    return [f"{WIDTH * (1 - age / span):.1f},{HEIGHT * (1 - value / top):.1f}" for age, value in ages]


def _format(resource: str, amount: float) -> str:
    return quantities.format_rounded(resource, Decimal(amount))
