"""The Logs and Terminal tabs of a node. A websocket fills each, so they are never refreshed."""

from typing import Any
from urllib.parse import urlencode

from django.utils.decorators import method_decorator

from console.core.pages.base import with_inline_styles
from console.core.pages.reading import TabPage
from console.core.values.problems import Conflict
from tenancy.models import Platform

from . import access


class StreamTab(TabPage):
    def topics(self) -> list[str]:
        return []

    def get_template_names(self) -> list[str]:
        return [f"site/hosts/{self.tab}.html"]

    def details(self) -> dict[str, Any]:
        """Raises Conflict if the stream is not to be had."""
        raise NotImplementedError

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        try:
            return super().get_context_data(**self.details())
        except Conflict as conflict:
            return super().get_context_data(refusal=str(conflict), **self.remedy(str(conflict)))

    def remedy(self, refusal: str) -> dict[str, Any]:
        return {}


class LogsTab(StreamTab):
    tab = "logs"
    needs_change = True

    def details(self) -> dict[str, Any]:
        units = access.require_units(self.user, self.object)
        unit = next((unit for unit in units if unit == self.request.GET.get("unit")), units[0])
        return {
            "units": units,
            "unit": unit,
            "socket": f"/live/hosts/{self.object.pk}/log/?{urlencode({'unit': unit})}",
        }


@method_decorator(with_inline_styles, "dispatch")
class TerminalTab(StreamTab):
    tab = "terminal"
    needs_change = True

    def details(self) -> dict[str, Any]:
        access.require_terminal(self.user, self.object)
        return {"socket": f"/live/hosts/{self.object.pk}/terminal/"}

    def remedy(self, refusal: str) -> dict[str, Any]:
        if refusal != access.TERMINAL_IS_OFF:
            return {}
        platform = Platform.objects.for_display().filter(tenant=self.object.tenant_id).first()
        return {"platform_url": platform.url("edit") if platform else f"/platforms/_new/?tenant={self.object.tenant}"}
