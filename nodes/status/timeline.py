"""Remembers how each node's Kubernetes conditions have changed, and lays that out for its page."""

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
# A minute is a tenth of a unit in a week, and must still show.
NARROWEST = 4
MAX_MESSAGE_LENGTH = 300


@dataclass(frozen=True)
class Stretch:
    span: ConditionSpan
    tone: str
    x: float
    width: float
    #: It began with a change that Moorage saw.
    is_change: bool

    @property
    def word(self) -> str:
        return "Unknown" if self.span.status is None else str(self.span.status)


@contextmanager
def recording(nodes: list[Node]) -> Iterator[None]:
    """Around a change to locked rows. A node that is seen for the first time, or has not changed, costs no write."""
    before = [(node, node.conditions, _reported(node)) for node in nodes]
    yield
    now = timezone.now()
    ended = [span for node, old, types in before for span in _ended(node, old, types, now)]
    bulk.insert(ended)


def delete_expired() -> None:
    spans = ConditionSpan.objects.order_by()
    spans.filter(until__lt=timezone.now() - ConditionSpan.KEPT).delete()
    numbered = spans.annotate(place=Window(RowNumber(), partition_by=F("node"), order_by="-id"))
    spans.filter(pk__in=numbered.filter(place__gt=ConditionSpan.KEPT_PER_NODE).values("pk")).delete()


def rows(node: Node, length: timedelta, now: datetime) -> dict[str, list[Stretch]]:
    """By condition, each oldest first."""
    start = now - length
    ended = list(node.condition_spans.filter(until__gt=start))
    laid_out = {}
    for type in _reported(node):
        spans = [each for each in ended if each.type == type]
        spans.append(_span(node, node.condition(type), now))
        laid_out[type] = list(_stretches(spans, type not in node.inverted_conditions, start, length))
    return laid_out


def _reported(node: Node) -> list[str]:
    types = {each["type"] for each in node.internal_status.get("conditions", [])}
    return sorted(types & {each["type"] for each in node.conditions}, key=lambda type: (type != "Ready", type))


def _ended(node: Node, old: Stored, types: Iterable[str], now: datetime) -> Iterator[ConditionSpan]:
    for type in types:
        was, has_become = find(old, type), node.condition(type)
        if was.status != has_become.status:
            span, changed_at = _span(node, was, now), _moment(has_become.since, now)
            # A cluster that was out of reach comes back with the times that it had before.
            span.until = changed_at if changed_at > span.since else now
            yield span


def _span(node: Node, condition: Condition, until: datetime) -> ConditionSpan:
    return ConditionSpan(
        node=node,
        type=condition.type,
        status=condition.status,
        reason=condition.reason[:100],
        message=condition.message.partition("\n")[0][:MAX_MESSAGE_LENGTH],
        since=_moment(condition.since, until),
        until=until,
    )


def _moment(text: str, latest: datetime) -> datetime:
    """A node's clock may be wrong."""
    try:
        return min(datetime.fromisoformat(text).astimezone(UTC), latest)
    except (ValueError, OverflowError):
        return latest


def _stretches(spans: list[ConditionSpan], healthy: bool, start: datetime, length: timedelta) -> Iterator[Stretch]:
    # Add-ons report conditions of their own, and nothing says which answer to those is the good one.
    is_known = spans[0].type in ("Ready", *Node.inverted_conditions)
    for previous, span in zip([None, *spans], spans, strict=False):
        span.since = max(span.since, previous.until) if previous else span.since
        left, right = (WIDTH * (max(moment, start) - start) / length for moment in (span.since, span.until))
        width = max(right - left, NARROWEST)
        if span.status is None:
            tone = "idle"
        elif is_known:
            tone = "good" if span.status == healthy else "bad"
        else:
            tone = "busy" if span.status else "good"
        yield Stretch(span, tone, round(min(left, WIDTH - width), 1), round(width, 1), previous is not None)
