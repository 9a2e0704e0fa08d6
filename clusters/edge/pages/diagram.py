"""Lays out a mesh as a column of endpoints with an arc for each tunnel, which stays readable on a phone."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from clusters.edge.models import EdgeCluster
from clusters.edge.values.endpoints import TunnelEndpoint
from console.core.pages.tags import TONE_ICONS, tone

from .tunnels import Tunnel

# Sizes in SVG units.
WIDTH, BOX_WIDTH = 360, 190
HEADING_HEIGHT, ROW_HEIGHT, FOOT_HEIGHT, BOX_GAP = 30, 30, 6, 16
MIN_ARC_WIDTH, MAX_ARC_WIDTH, MAX_ARC_STEP = 44, 156, 44

MAX_ENDPOINTS = 30
MAX_LABEL_LENGTH = 20


@dataclass(frozen=True)
class Dot:
    endpoint: TunnelEndpoint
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
    #: Its outermost point, where the icon for its state goes.
    x: int
    y: int

    @property
    def icon(self) -> str:
        return TONE_ICONS[tone(self.tunnel.state)]


@dataclass(frozen=True)
class Drawing:
    boxes: list[Box]
    arcs: list[Arc]
    height: int
    width: int = WIDTH
    box_width: int = BOX_WIDTH


def draw(endpoints: Sequence[tuple[EdgeCluster, TunnelEndpoint]], tunnels: Sequence[Tunnel]) -> Drawing | None:
    """Lay out endpoints that are grouped by cluster. Returns None if there are too many to tell apart."""
    if len(endpoints) > MAX_ENDPOINTS:
        return None
    boxes, y = [], 1
    for cluster, group in groupby(endpoints, key=lambda pair: pair[0]):
        dots = [
            Dot(
                endpoint,
                _shorten(endpoint.name.partition(".")[2]),
                y + HEADING_HEIGHT + ROW_HEIGHT * number + ROW_HEIGHT // 2,
            )
            for number, (_, endpoint) in enumerate(group)
        ]
        boxes.append(
            Box(cluster, _shorten(cluster.name), y, HEADING_HEIGHT + ROW_HEIGHT * len(dots) + FOOT_HEIGHT, dots)
        )
        y += boxes[-1].height + BOX_GAP
    dots = [dot for box in boxes for dot in box.dots]
    positions = {dot.endpoint.name: number for number, dot in enumerate(dots)}
    spans = [sorted(positions[side.name] for side in tunnel.sides) for tunnel in tunnels]
    lengths = sorted({last - first for first, last in spans})
    step = min(MAX_ARC_STEP, (MAX_ARC_WIDTH - MIN_ARC_WIDTH) // max(len(lengths) - 1, 1))
    arcs = [
        _arc(tunnel, dots[first].y, dots[last].y, MIN_ARC_WIDTH + step * lengths.index(last - first))
        for tunnel, (first, last) in zip(tunnels, spans, strict=True)
    ]
    return Drawing(boxes, arcs[::-1], y - BOX_GAP + 1)  # the worst are drawn last, and so on top


def _arc(tunnel: Tunnel, top: int, bottom: int, width: int) -> Arc:
    bend = BOX_WIDTH + width * 4 // 3  # a curve gets three quarters of the way to its handles
    path = f"M{BOX_WIDTH} {top}C{bend} {top} {bend} {bottom} {BOX_WIDTH} {bottom}"
    return Arc(tunnel, path, BOX_WIDTH + width, (top + bottom) // 2)


def _shorten(name: str) -> str:
    return name if len(name) <= MAX_LABEL_LENGTH else f"{name[:9]}…{name[-10:]}"
