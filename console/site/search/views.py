from typing import Any

from console.core.pages.base import Page
from console.site.queries import total_count

from . import links, objects

MAX_QUERY_LENGTH = 253
MAX_SUGGESTIONS = 12
MAX_PER_KIND = 20


class SearchPage(Page):
    """The search page. With the parameter `suggest`, it renders only the short list for the search box."""

    def get_template_names(self) -> list[str]:
        return ["site/search/results.html" if "suggest" in self.request.GET else "site/search/page.html"]

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        query = self.request.GET.get("q", "")[:MAX_QUERY_LENGTH].strip()
        is_short = "suggest" in self.request.GET
        matches = objects.find(self.user, query, MAX_SUGGESTIONS if is_short else MAX_PER_KIND)
        hits = matches[:MAX_SUGGESTIONS] if is_short else matches
        words = query.lower().split()[: objects.MAX_WORDS]
        found = [
            link for find in (links.of_console, links.of_objects, links.of_addresses) for link in find(self.user, words)
        ]
        return super().get_context_data(
            query=query, is_short=is_short, hits=hits, pages=found, hidden_count=total_count(matches) - len(hits)
        )
