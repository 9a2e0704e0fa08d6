from typing import Any

from console.core.pages.base import Page
from console.core.pages.reading import listing

from .filters import AttentionFilter
from .models import LIVE_TOPIC, AttentionItem


class AttentionPage(Page):
    template_name = "site/attention/list.html"

    def topics(self) -> list[str]:
        return [LIVE_TOPIC]

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        items = AttentionItem.objects.for_user(self.user).select_related("tenant")
        return super().get_context_data(
            shows_cleared=self.request.GET.get("phase") == "Cleared", **listing(self.request, AttentionFilter, items)
        )
