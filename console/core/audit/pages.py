"""The audit trail's page and its downloads."""

import json
from functools import cached_property
from typing import Any

from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpRequest
from django.http.response import HttpResponseBase

from console.core.models import AuditEntry
from console.core.pages.base import Page
from console.core.pages.reading import PAGE_SIZE

from . import export
from .filters import AuditFilter

#: The filters that the form has an input for. Others come from a link, and are kept as hidden inputs.
FORM_FILTERS = ("search", "user", "kind", "action", "address", "since", "before")


class AuditPage(Page):
    template_name = "core/audit.html"

    @cached_property
    def filtered(self) -> AuditFilter:
        if not self.user.sees_whole_tenant:
            raise PermissionDenied("Only an administrator or an auditor can read the audit trail.")
        return AuditFilter(self.request.GET, AuditEntry.objects.for_user(self.user))

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        query, errors = self.request.GET, self.filtered.errors
        page = Paginator(self.filtered.qs.none() if errors else self.filtered.qs, PAGE_SIZE).get_page(query.get("page"))
        return super().get_context_data(
            page=page,
            entries=[(entry, [_as_text(change) for change in entry.changes]) for entry in page],
            choices={"kind": self._choices("kind", "subject_kind"), "action": self._choices("action", "action")},
            carried=[
                (name, query[name]) for name in self.filtered.filters if name not in FORM_FILTERS and query.get(name)
            ],
            is_filtered=self.filtered.form.has_changed(),
            errors=errors,
        )

    def _choices(self, name: str, column: str) -> list[str]:
        used = AuditEntry.objects.for_user(self.user).order_by().values_list(column, flat=True).distinct()
        return sorted({*used, self.request.GET.get(name, "")} - {""})


class AuditDownload(AuditPage):
    def get(self, request: HttpRequest, *args: Any, **path: Any) -> HttpResponseBase:  # type: ignore[override]
        if self.filtered.errors:  # a mistyped filter must not export everything
            return self.render_to_response(self.get_context_data(), status=400)
        return export.download(self.user, self.filtered.qs, path["extension"])


def _as_text(change: dict[str, Any]) -> dict[str, str | None]:
    return {
        key: value if value is None or (value and isinstance(value, str)) else json.dumps(value, ensure_ascii=False)
        for key, value in change.items()
    }
