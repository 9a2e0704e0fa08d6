"""The pages of Helm releases."""

from functools import cached_property
from typing import Any

from django.http import HttpRequest, HttpResponse
from django_htmx.http import HttpResponseClientRedirect

from clusters.kubectl.rights import Refused
from console.core.pages.frame import trail
from console.site.browser import managers, releases
from console.site.browser.manifests import text

from .base import BrowserAction, BrowserPage, BrowserTab

NEEDS_SECRETS = "helm keeps its releases in Secrets, which you may not read."


class ReleasesTab(BrowserTab):
    template_name = "site/browser/releases.html"
    tab = managers.RELEASES
    needs_change = True  # as reading Secrets does
    is_live = True

    def content(self) -> dict[str, Any]:
        scope, word = self.workload_scope, self.parameter("search").lower()
        try:
            found, is_truncated = releases.latest(self.client)
        except Refused as refused:
            raise Refused(403, NEEDS_SECRETS) if "secrets is forbidden" in str(refused) else refused from None
        matching = [record for record in found if word in record.name]
        rows = [(record, managers.release_url(scope, record.meta["namespace"], record.name)) for record in matching]
        return {"rows": rows, "is_truncated": is_truncated}


class ReleasePage(BrowserPage):
    """A POST reveals one revision's values."""

    template_name = "site/browser/release.html"
    is_repeatable = True

    @cached_property
    def records(self) -> list[releases.Record]:
        return releases.records(self.client, self.kwargs["item"])

    @cached_property
    def manager(self) -> managers.Manager | None:
        record = managers.record_of_release(self.workload_scope.cluster, self.namespace, self.kwargs["item"])
        return managers.through(record, self.user) if record else None

    def url(self, below: str = "") -> str:
        return managers.release_url(self.workload_scope, self.namespace, self.kwargs["item"], below)

    def chosen(self, number: str) -> releases.Record:
        if record := next((record for record in self.records if str(record.number) == number), None):
            return record
        raise Refused(404, f"The release has no revision {number[:20]}.")

    def surroundings(self) -> dict[str, Any]:
        crumbs = [
            *trail(self.kind, self.object.parent, self.object),
            ("Helm releases", self.object.url(managers.RELEASES)),
        ]
        return {"name": self.kwargs["item"], "trail": crumbs, "own_url": self.url()}

    def content(self, revealed: str = "") -> dict[str, Any]:
        history = releases.read(self.client, self.records[: releases.MAX_HISTORY])
        shown = releases.read(self.client, [self.chosen(revealed)])[0] if revealed else history[0]
        if revealed:
            self.client.audit(
                "SecretRead", f"GET {shown.record.storage.path(self.namespace, shown.record.meta['name']).decode()}"
            )
        may_change = not self.manager and self.workload_scope.may_change(self.user, self.namespace)
        return {
            "history": history,
            "older_count": len(self.records[releases.MAX_HISTORY :]),
            "shown": shown,
            "values": text.dump(shown.values if revealed else releases.masked(shown.values)) if shown.values else "",
            "is_revealed": bool(revealed),
            "manager": self.manager,
            "rollback_url": self.url("rollback") if may_change else "",
        }

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        return self.answer(lambda: self.content(request.POST.get("revision", "")))


class ReleaseRollback(BrowserAction, ReleasePage):
    is_repeatable = False

    def destination(self) -> str:
        return self.url()

    def perform(self) -> None:
        if self.manager:
            raise Refused(409, f"Moorage installs this release through {self.manager.title}. Change that instead.")
        if self.request.POST.get("latest") != self.records[0].meta["uid"]:
            raise Refused(409, "The release has changed since this page was shown. Look at its history again.")
        releases.roll_back(self.client, self.chosen(self.request.POST.get("revision", "")))

    def post(self, request: HttpRequest, **kwargs: str) -> HttpResponse:
        """The release's page is not live, since each reading unpacks all its revisions."""
        response = super().post(request, **kwargs)
        return HttpResponseClientRedirect(self.url()) if response.status_code == 204 else response
