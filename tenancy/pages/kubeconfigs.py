"""A project's kubeconfigs in one list: those that go through the console, and the direct ones."""

from typing import Any
from uuid import UUID

from django.core.paginator import Paginator
from django.db.models import Q

from clusters.models import KubectlToken
from console.core.models import ResourceQuerySet
from console.core.pages.base import ActionPage
from console.core.pages.reading import PAGE_SIZE, ListPage
from console.core.values.problems import Conflict
from tenancy.models import NamespaceGrant
from tenancy.namespaces import proxied


class KubeconfigList(ListPage):
    def get_template_names(self) -> list[str]:
        return ["tenancy/namespacegrant/list.html"]

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        context = super().get_context_data()
        project: Any = self.scope.parent
        both = (self._matching(self.scope.rows()), self._matching(proxied.tokens_of(project)))
        keys = sorted(key for rows in both for key in rows.values_list("user__name", "name", "pk"))
        page = Paginator([uid for _, _, uid in keys], PAGE_SIZE).get_page(self.request.GET.get("page"))
        found = {each.pk: each for rows in both for each in rows.for_display().filter(pk__in=page.object_list)}
        entries = [self._entry(found[uid]) for uid in page if uid in found]
        numbers = list(page.paginator.get_elided_page_range(page.number, on_each_side=1, on_ends=1))
        return context | {"page": page, "page_numbers": numbers, "entries": entries}

    def _matching(self, rows: ResourceQuerySet[Any]) -> ResourceQuerySet[Any]:
        text = self.request.GET.get("search", "").replace("\0", "").strip()
        others = {key: value for key, value in self.request.GET.items() if key != "search"}
        rows = rows.filter(Q(name__icontains=text) | Q(user__name__icontains=text))
        filtered: ResourceQuerySet[Any] = self.kind.api.filterset_class(others, rows).qs
        return filtered

    def _entry(self, held: NamespaceGrant | KubectlToken) -> dict[str, Any]:
        if isinstance(held, NamespaceGrant):
            may_revoke = held.is_open_to(self.user, "change")
            return {"object": held, "is_direct": True, "is_seen": True, "may_revoke": may_revoke}
        is_seen = held.user_id == self.user.pk or held.is_open_to(self.user, "view")
        return {"object": held, "is_seen": is_seen, "may_revoke": proxied.may_revoke(self.user, held)}


class RevokeKubectlToken(ActionPage):
    def act(self, obj: Any) -> None:
        try:
            uid = UUID(self.request.POST.get("token", ""))
        except ValueError:
            raise Conflict("Choose a kubeconfig to revoke.") from None
        proxied.revoke(self.user, obj, uid)

    def destination(self) -> str:
        return str(self.object.url(NamespaceGrant.plural))
