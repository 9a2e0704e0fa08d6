from datetime import timedelta
from typing import Any

from django.utils import timezone

from console.core.pages.reading import TabPage
from nodes.status import timeline

MAX_LISTED = 50
#: The length of each range, and the words along its axis.
RANGES = {
    "hour": (timedelta(hours=1), ("An hour ago", "30 minutes ago", "Now")),
    "day": (timedelta(days=1), ("24 hours ago", "12 hours ago", "Now")),
    "week": (timedelta(days=7), ("7 days ago", "3½ days ago", "Now")),
}


class TimelineTab(TabPage):
    template_name = "nodes/node/timeline.html"
    tab = "timeline"

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        asked = self.request.GET.get("range", "")
        chosen = asked if asked in RANGES else "day"
        length, axis = RANGES[chosen]
        rows = timeline.rows(self.object, length, timezone.now())
        changes = [each for stretches in rows.values() for each in stretches if each.is_change]
        return super().get_context_data(
            ranges=RANGES,
            chosen=chosen,
            axis=axis,
            # Trouble is drawn last, so that a short one is never covered.
            rows=[(type, sorted(row, key=lambda each: each.tone != "good"), row[-1]) for type, row in rows.items()],
            changes=sorted(changes, key=lambda each: each.span.since)[::-1][:MAX_LISTED],
        )
