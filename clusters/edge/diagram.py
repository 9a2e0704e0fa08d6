"""Lays a mesh out as a column of endpoints, with an arc for each tunnel. That stays readable on a phone. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from console.core.pages.tags import TONE_ICONS, tone

from .endpoints import TunnelEndpoint
from .models import EdgeCluster
from .tunnels import Tunnel

WIDTH, BOX_WIDTH = 360, 190
HEADING, ROW, FOOT, GAP = 30, 30, 6, 16
NEAREST, FARTHEST, WIDEST_STEP = 44, 156, 44
MAX_ENDS, MAX_LABEL_LENGTH = 30, 20


@dataclass(frozen=True)
class Dot:
    end: TunnelEndpoint
    label: str
    y: int


@dataclass(frozen=True)
class Box:
    cluster: EdgeCluster
    label: str
    y: int
    height: int
    dots: list[Dot]


@dataclass(frozen=True)
class Arc:
    tunnel: Tunnel
    path: str
    #: Its outermost point, where its state's sign stands.
    x: int
    y: int

    @property
    def sign(self) -> str:
        return TONE_ICONS[tone(self.tunnel.state)]


@dataclass(frozen=True)
class Drawing:
    boxes: list[Box]
    arcs: list[Arc]
    height: int
    width: int = WIDTH
    box_width: int = BOX_WIDTH


def of(ends: Sequence[tuple[EdgeCluster, TunnelEndpoint]], tunnels: Sequence[Tunnel]) -> Drawing | None:
    """None where there are too many to tell apart. The ends come grouped by cluster."""
    if len(ends) > MAX_ENDS:
        return None
    boxes, y = [], 1
    for cluster, group in groupby(ends, key=lambda each: each[0]):
        dots = [
            Dot(end, _cut(end.name.partition(".")[2]), y + HEADING + ROW * number + ROW // 2)
            for number, (_, end) in enumerate(group)
        ]
        boxes.append(Box(cluster, _cut(cluster.name), y, HEADING + ROW * len(dots) + FOOT, dots))
        y += boxes[-1].height + GAP
    dots = [dot for box in boxes for dot in box.dots]
    places = {dot.end.name: number for number, dot in enumerate(dots)}
    spans = [sorted(places[side.name] for side in tunnel.sides) for tunnel in tunnels]
    lengths = sorted({last - first for first, last in spans})
    step = min(WIDEST_STEP, (FARTHEST - NEAREST) // max(len(lengths) - 1, 1))
    arcs = [
        _arc(tunnel, dots[first].y, dots[last].y, NEAREST + step * lengths.index(last - first))
        for tunnel, (first, last) in zip(tunnels, spans, strict=True)
    ]
    return Drawing(boxes, arcs[::-1], y - GAP + 1)  # the worst are drawn last, and so on top


def _arc(tunnel: Tunnel, top: int, bottom: int, reach: int) -> Arc:
    bend = BOX_WIDTH + reach * 4 // 3  # a curve gets three quarters of the way to its handles
    path = f"M{BOX_WIDTH} {top}C{bend} {top} {bend} {bottom} {BOX_WIDTH} {bottom}"
    return Arc(tunnel, path, BOX_WIDTH + reach, (top + bottom) // 2)


def _cut(name: str) -> str:
    return name if len(name) <= MAX_LABEL_LENGTH else f"{name[:9]}…{name[-10:]}"
