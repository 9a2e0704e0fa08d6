"""The index of a cluster's kinds, and the list of one kind."""

from itertools import groupby
from typing import Any

from clusters.kubectl.rights import Refused
from console.site.browser import discovery, tables
from console.site.browser.discovery import Resource

from .base import BrowserTab

#: The kinds that people look for most, by task. All others follow by their API group.
USUAL = {
    "Workloads": "pods deployments.apps statefulsets.apps daemonsets.apps jobs.batch cronjobs.batch "
    "horizontalpodautoscalers.autoscaling poddisruptionbudgets.policy",
    "Network": "services ingresses.networking.k8s.io networkpolicies.networking.k8s.io endpointslices.discovery.k8s.io",
    "Configuration": "configmaps secrets resourcequotas limitranges",
    "Storage": "persistentvolumeclaims persistentvolumes storageclasses.storage.k8s.io",
    "Access": "serviceaccounts roles.rbac.authorization.k8s.io rolebindings.rbac.authorization.k8s.io "
    "clusterroles.rbac.authorization.k8s.io clusterrolebindings.rbac.authorization.k8s.io",
    "Cluster": "namespaces nodes events customresourcedefinitions.apiextensions.k8s.io",
}
KUBERNETES_GROUPS = ("", "apps", "batch", "autoscaling", "policy")
MAX_OFFSET_DIGITS = 9


class KindsTab(BrowserTab):
    template_name = "site/browser/kinds.html"

    def content(self) -> dict[str, Any]:
        served, word = discovery.served(self.client.acting, is_fresh=True), self.parameter("search").lower()
        found = {
            resource.name: resource
            for resource in self.client.listable(list(served.resources.values()))
            if word in resource.name or word in resource.kind.lower() or word in resource.short_names
        }
        usual = [
            (title, [found.pop(name) for name in names.split() if name in found]) for title, names in USUAL.items()
        ]
        rest = sorted(found.values(), key=lambda resource: (resource.group, resource.kind))
        groups = [(group or "core", list(resources)) for group, resources in groupby(rest, lambda each: each.group)]
        return {
            "usual": self._linked(usual),
            "custom": self._linked([entry for entry in groups if not _is_built_in(entry[1][0])]),
            "others": self._linked([entry for entry in groups if _is_built_in(entry[1][0])]),
            "unavailable": served.unavailable,
        }

    def _linked(self, groups: list[tuple[str, list[Resource]]]) -> list[tuple[str, list[tuple[Resource, str]]]]:
        return [
            (title, [(each, self.list_url_of(each.name)) for each in resources])
            for title, resources in groups
            if resources
        ]


def _is_built_in(resource: Resource) -> bool:
    """Projects of the Kubernetes community share the suffix, and have longer names such as gateway.networking."""
    stem = resource.group.removesuffix(".k8s.io")
    is_short = "." not in stem or stem.endswith((".apiserver", ".authorization"))
    return resource.group in KUBERNETES_GROUPS or (stem != resource.group and is_short)


class ObjectList(BrowserTab):
    template_name = "site/browser/list.html"
    is_live = True

    def content(self) -> dict[str, Any]:
        resource, search = self.resource, self.parameter("search")
        selectors = {name: self.parameter(name) for name in ("labelSelector", "fieldSelector")}
        token, is_wide = self.parameter("continue"), bool(self.parameter("wide"))
        try:
            table = tables.read(self.client, resource, token, search, is_wide=is_wide, **selectors)
        except Refused as refused:
            raise (
                Refused(404, f"The cluster no longer serves {resource.title}.") if refused.code == 404 else refused
            ) from None
        offset = self.parameter("offset")
        start = int(offset) if token and offset.isdecimal() and len(offset) <= MAX_OFFSET_DIGITS else 0
        end = start + table.read_count
        next_query = self.request.GET.copy()
        next_query["continue"], next_query["offset"] = table.next_token, str(end)
        return {
            "table": table,
            "related": self._related(),
            "rows": [
                (row, self.workload_scope.url(resource.name, row.meta.get("namespace"), row.meta["name"]))
                for row in table.rows
            ],
            "shows_namespaces": resource.is_namespaced and not self.namespace,
            "create_url": self.list_of_kind("/_new") if self.client.allowed(resource, ["create"]) else "",
            "first": start + 1,
            "last": end,
            "total": None if table.remaining_count is None else end + table.remaining_count,
            "next_query": next_query.urlencode() if table.next_token else "",
        }

    def _related(self) -> list[tuple[Resource, str]]:
        """The usual kinds of the same task, in the same namespace."""
        names = next((each.split() for each in USUAL.values() if self.resource.name in each.split()), [])
        served = discovery.served(self.client.acting).resources
        listable = self.client.listable([served[name] for name in names if name in served]) if names else []
        return [(resource, self.list_url_of(resource.name)) for resource in listable]

    def surroundings(self) -> dict[str, Any]:
        first_query = self.request.GET.copy()
        for name in ("continue", "offset"):
            first_query.pop(name, None)
        return super().surroundings() | {
            "is_filtered": any(map(self.parameter, ("search", "labelSelector", "fieldSelector", "namespace"))),
            "is_later_page": bool(self.parameter("continue")),
            "first_query": first_query.urlencode(),
        }
