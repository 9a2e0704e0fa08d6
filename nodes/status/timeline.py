"""Records how each node's Kubernetes conditions change, and lays that history out for the node's timeline."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from django.db.models import F, Window
from django.db.models.functions import RowNumber
from django.utils import timezone

from console.core.db import bulk
from console.core.values.conditions import Condition, Stored, find
from nodes.models import ConditionSpan, Node

WIDTH = 1000
# In a week's timeline a minute is a tenth of a unit wide, but must still be visible.
MIN_BAR_WIDTH = 4
MAX_MESSAGE_LENGTH = 300


@dataclass(frozen=True)
class Bar:
    span: ConditionSpan
    tone: str
    x: float
    width: float
    #: Whether the span began with a change that Moorage observed.
    is_change: bool

    @property
    def word(self) -> str:
        return "Unknown" if self.span.status is None else str(self.span.status)


@contextmanager
def recording(nodes: list[Node]) -> Iterator[None]:
    """Record the spans that end while the block edits these locked rows. A new or unchanged node causes no write."""
    before = [(node, node.conditions, _reported_types(node)) for node in nodes]
    yield
    now = timezone.now()
    ended = [span for node, old, types in before for span in _ended_spans(node, old, types, now)]
    bulk.insert(ended)


def delete_expired() -> None:
    spans = ConditionSpan.objects.order_by()
    spans.filter(until__lt=timezone.now() - ConditionSpan.RETENTION).delete()
    numbered = spans.annotate(place=Window(RowNumber(), partition_by=F("node"), order_by="-id"))
    spans.filter(pk__in=numbered.filter(place__gt=ConditionSpan.MAX_PER_NODE).values("pk")).delete()


def bars_by_condition(node: Node, length: timedelta, now: datetime) -> dict[str, list[Bar]]:
    """Return the bars of each condition, oldest first."""
    start = now - length
    ended = list(node.condition_spans.filter(until__gt=start))
    laid_out = {}
    for type in _reported_types(node):
        spans = [span for span in ended if span.type == type]
        spans.append(_span(node, node.condition(type), now))
        laid_out[type] = list(_bars(spans, type not in node.inverted_conditions, start, length))
    return laid_out


def _reported_types(node: Node) -> list[str]:
    types = {entry["type"] for entry in node.internal_status.get("conditions", [])}
    return sorted(types & {entry["type"] for entry in node.conditions}, key=lambda type: (type != "Ready", type))


def _ended_spans(node: Node, old: Stored, types: Iterable[str], now: datetime) -> Iterator[ConditionSpan]:
    for type in types:
        previous, current = find(old, type), node.condition(type)
        if previous.status != current.status:
            span, changed_at = _span(node, previous, now), _parse_time(current.since, now)
            # After being unreachable, a cluster reports its old transition times again.
            span.until = changed_at if changed_at > span.since else now
            yield span


def _span(node: Node, condition: Condition, until: datetime) -> ConditionSpan:
    return ConditionSpan(
        node=node,
        type=condition.type,
        status=condition.status,
        reason=condition.reason[:100],
        message=condition.message.partition("\n")[0][:MAX_MESSAGE_LENGTH],
        since=_parse_time(condition.since, until),
        until=until,
    )


def _parse_time(text: str, latest: datetime) -> datetime:
    """Parse a transition time and cap it at `latest`, since a node's clock may be wrong."""
    try:
        return min(datetime.fromisoformat(text).astimezone(UTC), latest)
    except (ValueError, OverflowError):
        return latest


def _bars(spans: list[ConditionSpan], healthy: bool, start: datetime, length: timedelta) -> Iterator[Bar]:
    # Add-ons report their own conditions, and nothing says whether True or False is healthy for those.
    is_known = spans[0].type in ("Ready", *Node.inverted_conditions)
    for previous, span in zip([None, *spans], spans, strict=False):
        span.since = max(span.since, previous.until) if previous else span.since
        left, right = (WIDTH * (max(moment, start) - start) / length for moment in (span.since, span.until))
        width = max(right - left, MIN_BAR_WIDTH)
        if span.status is None:
            tone = "idle"
        elif is_known:
            tone = "good" if span.status == healthy else "bad"
        else:
            tone = "busy" if span.status else "good"
        yield Bar(span, tone, round(min(left, WIDTH - width), 1), round(width, 1), previous is not None)
