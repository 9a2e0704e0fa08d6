"""Formats a message as JSON, Slack text or e-mail. Text from a cluster or provider can never become markup."""

import re
import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from xml.sax.saxutils import escape

from django.conf import settings
from django.template.defaultfilters import pluralize
from django.utils.text import Truncator

from console.core.values.conditions import timestamp
from console.site.alerts.models import AttentionItem
from console.site.alerts.views import AttentionItemSerializer

from .models import Notice

TEST_TEXT = "This is a test. Attention items will arrive like this, once when raised and once when cleared."
MAX_NOTICES_IN_MAIL = 50
# Slack splits a text that is longer than 4,000 characters.
MAX_SLACK_LENGTH = 3500


@dataclass(frozen=True)
class Message:
    id: uuid.UUID
    channel_name: str
    created_at: datetime
    #: Empty in a test message.
    notices: Sequence[Notice] = ()

    def as_json(self) -> dict[str, Any]:
        serialize = AttentionItemSerializer().to_representation
        return {
            "type": "attention" if self.notices else "test",
            "timestamp": timestamp(self.created_at),
            "channel": self.channel_name,
            "events": [{"event": notice.event, "item": serialize(notice.item)} for notice in self.notices],
        }

    def as_slack(self) -> dict[str, Any]:
        lines = []
        if len(self.notices) != 1:
            lines.append(f"Moorage: {self._counts or TEST_TEXT}")
        for shown, notice in enumerate(self._worst_first):
            line = _slack_line(notice)
            if sum(map(len, lines)) + len(line) > MAX_SLACK_LENGTH:
                lines.append(f"<{_link('/attention/')}|And {len(self.notices) - shown:,} more>")
                break
            lines.append(line)
        return {"text": "\n".join(lines), "unfurl_links": False, "unfurl_media": False}

    @property
    def subject(self) -> str:
        summary = _headline(self.notices[0]) if len(self.notices) == 1 else self._counts or "Test"
        return f"[Moorage] {_one_line(summary)}"

    def as_text(self) -> str:
        parts = [_paragraph(notice) for notice in self._worst_first[:MAX_NOTICES_IN_MAIL]] or [TEST_TEXT]
        if len(self.notices) > MAX_NOTICES_IN_MAIL:
            parts.append(f"And {len(self.notices) - MAX_NOTICES_IN_MAIL:,} more: {_link('/attention/')}")
        return "\n\n".join([*parts, f"-- \nSent by the notification channel {self.channel_name} of {_link('/')}\n"])

    @property
    def _counts(self) -> str:
        counts = Counter(notice.event for notice in self._worst_first)
        return ", ".join(f"{count:,} item{pluralize(count)} {event}" for event, count in counts.items())

    @property
    def _worst_first(self) -> list[Notice]:
        return sorted(self.notices, key=lambda notice: (notice.event == Notice.CLEARED, notice.item.severity))


def _link(path: str) -> str:
    return f"{settings.MOORAGE.url}{path}"


def _one_line(text: str) -> str:
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())


def _title(item: AttentionItem) -> str:
    return f"{item.title} (tenant {item.tenant})" if "tenant=" in item.subject_url else item.title


def _headline(notice: Notice) -> str:
    label = notice.item.severity if notice.event == Notice.RAISED else notice.event
    return f"{label.capitalize()}: {_title(notice.item)}"


def _paragraph(notice: Notice) -> str:
    lines = [_headline(notice)]
    if notice.event == Notice.RAISED:
        lines += [notice.item.message, f"{notice.item.remedy}: {_link(notice.item.remedy_url)}"]
    return "\n  ".join(map(_one_line, lines))


def _slack_line(notice: Notice) -> str:
    item = notice.item
    # Names need few other characters, and the @ in a user's name would become a mention.
    headline = re.sub(r"[^A-Za-z0-9 ().,:/-]", "·", _headline(notice))
    if notice.event == Notice.CLEARED:
        return headline
    # Mattermost cannot be told to leave markup and mentions alone, but like Slack it ignores them in a code span.
    cause = Truncator(_one_line(item.message)).chars(300).replace("`", "'")
    return f"{headline}\n`{escape(cause) or '-'}` <{escape(_link(item.remedy_url))}|{item.remedy}>"
