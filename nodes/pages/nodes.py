"""Adding a node: from a template, or a host of the user's own."""

from datetime import timedelta
from typing import Any

from django.http import HttpResponse
from django.utils import timezone
from django.utils.text import Truncator

from console.core.forms import ResourceForm
from console.core.models import User
from console.core.pages.reading import TabPage
from console.core.pages.writing import CreatePage
from nodes.models import Node
from nodes.status import timeline
from nodes.values.scheduling import metadata

SOURCES = {"host": "A host of your own", "template": "From a template"}
OWN_HOST_LEAD = "Moorage signs in over SSH, and checks the host before it changes anything."


class CreateNode(CreatePage):
    def subject(self) -> Node:
        node = super().subject()
        assert isinstance(node, Node)
        if self.request.GET.get("source") == "host":
            node.custom_config = {}
        return node

    def show(self, form: ResourceForm, **context: Any) -> HttpResponse:
        node = form.instance
        chosen = "host" if node.is_own_host else "template"
        modes = [
            {"title": title, "url": node.cluster.url("nodes/_new", source=source), "active": source == chosen}
            for source, title in SOURCES.items()
        ]
        lead = OWN_HOST_LEAD if node.is_own_host else ""
        return super().show(form, heading="Add a node", submit="Add node", lead=lead, modes=modes)


def overview(user: User, node: Node) -> dict[str, Any]:
    observed = node.observed_metadata
    tags = {}
    for part in (metadata.LABELS, metadata.TAINTS, metadata.ANNOTATIONS):
        owned = node.owned_keys.get(part, ())
        pairs = sorted(observed[part].items())
        tags[part] = [(_kubectl_syntax(part, key, value), key in owned) for key, value in pairs]
    # A drain for a deletion continues past its timeout.
    is_deletion_drain = node.deleted_at and not node.condition("Drained").status
    return {"node_metadata": list(tags.items()), "is_drain_active": bool(node.has_running_drain or is_deletion_drain)}


def _kubectl_syntax(part: str, key: str, value: str) -> str:
    name, colon, effect = key.partition(":") if part == metadata.TAINTS else (key, "", "")
    assignment = f"={Truncator(value).chars(80)}" if value else ""
    return f"{name}{assignment}{colon}{effect}"


MAX_LISTED = 50
#: The length of each range of the timeline, and the labels of its axis.
RANGES = {
    "hour": (timedelta(hours=1), ("An hour ago", "30 minutes ago", "Now")),
    "day": (timedelta(days=1), ("24 hours ago", "12 hours ago", "Now")),
    "week": (timedelta(days=7), ("7 days ago", "3½ days ago", "Now")),
}


class TimelineTab(TabPage):
    template_name = "nodes/node/timeline.html"
    tab = "timeline"

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        requested = self.request.GET.get("range", "")
        chosen = requested if requested in RANGES else "day"
        length, axis = RANGES[chosen]
        rows = timeline.bars_by_condition(self.object, length, timezone.now())
        changes = [bar for row in rows.values() for bar in row if bar.is_change]
        return super().get_context_data(
            ranges=RANGES,
            chosen=chosen,
            axis=axis,
            # Unhealthy bars are drawn last, so that a short one is never covered.
            rows=[(type, sorted(row, key=lambda bar: bar.tone != "good"), row[-1]) for type, row in rows.items()],
            changes=sorted(changes, key=lambda bar: bar.span.since)[::-1][:MAX_LISTED],
        )
