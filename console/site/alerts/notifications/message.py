"""One message, in the three forms that it takes. Text from a cluster or a provider stays text in each."""

import re
import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.conf import settings
from django.utils.text import Truncator

from console.core.values.conditions import timestamp
from console.site.alerts.api import AttentionItemSerializer
from console.site.alerts.models import AttentionItem

from .models import Notice

TEST = "This is a test. Attention items will arrive like this, once when raised and once when cleared."
MAX_IN_MAIL = 50
# Slack splits a text that is longer than 4,000 characters.
SLACK_ROOM = 3500


@dataclass(frozen=True)
class Message:
    id: uuid.UUID
    channel_name: str
    made_at: datetime
    #: A test has none.
    notices: Sequence[Notice] = ()

    def as_json(self) -> dict[str, Any]:
        serializer = AttentionItemSerializer()
        return {
            "type": "attention" if self.notices else "test",
            "timestamp": timestamp(self.made_at),
            "channel": self.channel_name,
            "events": [{"event": each.event, "item": serializer.to_representation(each.item)} for each in self.notices],
        }

    def as_slack(self) -> dict[str, Any]:
        lines = [f"Moorage: {self._counts}"] * (len(self.notices) > 1) if self.notices else [f"Moorage: {TEST}"]
        for shown, notice in enumerate(self._worst_first):
            line = _slack_line(notice)
            if sum(map(len, lines)) + len(line) > SLACK_ROOM:
                lines.append(f"<{_link('/attention/')}|And {len(self.notices) - shown:,} more>")
                break
            lines.append(line)
        return {"text": "\n".join(lines), "unfurl_links": False, "unfurl_media": False}

    @property
    def subject(self) -> str:
        gist = _headline(self.notices[0]) if len(self.notices) == 1 else self._counts or "Test"
        return f"[Moorage] {_one_line(gist)}"

    def as_text(self) -> str:
        parts = [_paragraph(notice) for notice in self._worst_first[:MAX_IN_MAIL]] or [TEST]
        if (rest := len(self.notices) - MAX_IN_MAIL) > 0:
            parts.append(f"And {rest:,} more: {_link('/attention/')}")
        return "\n\n".join([*parts, f"-- \nSent by the notification channel {self.channel_name} of {_link('/')}\n"])

    @property
    def _counts(self) -> str:
        counts = Counter(notice.event for notice in self._worst_first)
        return ", ".join(f"{count:,} item{'s' * (count != 1)} {event}" for event, count in counts.items())

    @property
    def _worst_first(self) -> list[Notice]:
        return sorted(self.notices, key=lambda notice: (notice.event == Notice.CLEARED, notice.item.severity))


def _link(path: str) -> str:
    return f"{settings.MOORAGE.url}{path}"


def _one_line(text: str) -> str:
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())


def _title(item: AttentionItem) -> str:
    return f"{item.title} (tenant {item.tenant})" if "tenant=" in item.subject_url else item.title


def _headline(notice: Notice) -> str:
    word = notice.item.severity if notice.event == Notice.RAISED else notice.event
    return f"{word.capitalize()}: {_title(notice.item)}"


def _paragraph(notice: Notice) -> str:
    item = notice.item
    details = [item.message, f"{item.remedy}: {_link(item.remedy_url)}"] * (notice.event == Notice.RAISED)
    return "\n  ".join(map(_one_line, (_headline(notice), *details)))


def _slack_line(notice: Notice) -> str:
    item = notice.item
    # A name can hold little else, and a user's can hold an at sign.
    headline = re.sub(r"[^A-Za-z0-9 ().,:/-]", "·", _headline(notice))
    if notice.event == Notice.CLEARED:
        return headline
    # Mattermost cannot be told to leave markup and mentions alone, but like Slack it does so inside code.
    cause = Truncator(_one_line(item.message)).chars(300).replace("`", "'")
    return f"{headline}\n`{_escaped(cause) or '-'}` <{_escaped(_link(item.remedy_url))}|{item.remedy}>"


def _escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
