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
from tenancy.namespaces import kubectl


class KubeconfigList(ListPage):
    def get_template_names(self) -> list[str]:
        return ["tenancy/namespacegrant/list.html"]

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        context = super().get_context_data()
        project: Any = self.scope.parent
        querysets = (self._matching(self.scope.rows()), self._matching(kubectl.tokens_of(project)))
        keys = sorted(key for rows in querysets for key in rows.values_list("user__name", "name", "pk"))
        page = Paginator([uid for _, _, uid in keys], PAGE_SIZE).get_page(self.request.GET.get("page"))
        by_uid = {row.pk: row for rows in querysets for row in rows.for_display().filter(pk__in=page.object_list)}
        entries = [self._entry(by_uid[uid]) for uid in page if uid in by_uid]
        numbers = list(page.paginator.get_elided_page_range(page.number, on_each_side=1, on_ends=1))
        return context | {"page": page, "page_numbers": numbers, "entries": entries}

    def _matching(self, rows: ResourceQuerySet[Any]) -> ResourceQuerySet[Any]:
        text = self.request.GET.get("search", "").replace("\0", "").strip()
        others = {key: value for key, value in self.request.GET.items() if key != "search"}
        rows = rows.filter(Q(name__icontains=text) | Q(user__name__icontains=text))
        filtered: ResourceQuerySet[Any] = self.kind.api.filterset_class(others, rows).qs
        return filtered

    def _entry(self, kubeconfig: NamespaceGrant | KubectlToken) -> dict[str, Any]:
        if isinstance(kubeconfig, NamespaceGrant):
            may_revoke = kubeconfig.is_accessible_to(self.user, "change")
            return {"object": kubeconfig, "is_direct": True, "is_visible": True, "may_revoke": may_revoke}
        is_visible = kubeconfig.user_id == self.user.pk or kubeconfig.is_accessible_to(self.user, "view")
        return {"object": kubeconfig, "is_visible": is_visible, "may_revoke": kubectl.may_revoke(self.user, kubeconfig)}


class RevokeKubectlToken(ActionPage):
    def act(self, obj: Any) -> None:
        try:
            uid = UUID(self.request.POST.get("token", ""))
        except ValueError:
            raise Conflict("Choose a kubeconfig to revoke.") from None
        kubectl.revoke(self.user, obj, uid)

    def destination(self) -> str:
        return str(self.object.url(NamespaceGrant.plural))
