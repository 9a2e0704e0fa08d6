"""Where everything is: the sidebar, and the tabs of the kinds that have many. Both are grouped by task."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

from django.http import HttpRequest

from clusters.models import Cluster
from console.core import kinds
from console.core.models import Resource, User
from tenancy.models import Namespace, Project


@dataclass(frozen=True)
class Entry:
    title: str
    url: str
    icon: str
    is_for: Callable[[User], bool] = lambda user: True
    #: The plurals of the kinds that are reached through its page.
    leads_to: tuple[str, ...] = ()

    def covers(self, path: str) -> bool:
        return (
            path == "/"
            if self.url == "/"
            else path.startswith((self.url, *(f"/{plural}/" for plural in self.leads_to)))
        )


@dataclass(frozen=True)
class Section:
    """With only one entry that a user can use, that entry takes its place."""

    title: str
    icon: str
    entries: tuple[Entry, ...]


def _sees_whole_tenant(user: User) -> bool:
    return user.sees_whole_tenant


def _has_projects(user: User) -> bool:
    return user.is_staff or Project.objects.for_user(user).exists()


def _may_write(user: User) -> bool:
    is_member = Project.objects.for_user(user, "fill").exists
    return (
        user.is_staff
        or is_member()
        or Cluster.may_be_created_by(user)
        or Cluster.objects.for_user(user, "change").exists()
    )


def _list(plural: str, *leads_to: str, is_for: Callable[[User], bool] | None = None) -> Entry:
    """By default, a kind's list is for those who can create or see one."""
    kind = kinds.by_plural()[plural]

    def is_relevant(user: User) -> bool:
        may_create = kind.model.may_be_created_by(user) and (user.is_staff or not kind.model.parent_field)
        return may_create or kind.model.objects.for_user(user).exists()

    return Entry(kind.title, f"/{plural}/", kind.icon, is_for or is_relevant, leads_to)


@cache
def sections() -> tuple[Section, ...]:
    clusters = _list("clusters", "etcdclusters"), _list("nodes"), _list("clustertemplates"), _list("fleetupdates")
    usage = Entry("Usage report", "/projects/_usage/", "report-analytics", _has_projects)
    projects = _list("projects", is_for=_has_projects), _list("namespaces", is_for=_has_projects), usage
    machines = (
        _list("nodetemplates"),
        _list("cloudcredentials"),
        _list("hosts", "hostclusters"),
        _list("locations", "groups"),
    )
    sources = _list("nodedrivers"), _list("releasesources", "kubernetesreleases")
    people = _list("users", is_for=_sees_whole_tenant), _list("serviceaccounts")
    credentials = _list("tokens"), _list("kubectltokens"), _list("identityproviders")
    events, audit = (
        Entry("Events", "/events/", "history"),
        Entry("Audit trail", "/audit/", "report-analytics", _sees_whole_tenant),
    )
    tenants = _list("platforms"), _list("tenants", is_for=_sees_whole_tenant), _list("configmaps")
    replicas = Entry("Replicas", "/controlplanes/", "server-cog", lambda user: user.is_superuser)
    return (
        Section("Overview", "layout-dashboard", (Entry("Overview", "/", "layout-dashboard"),)),
        Section("Attention", "alert-triangle", (Entry("Attention", "/attention/", "alert-triangle"),)),
        Section("Clusters", "topology-star-3", (*clusters, _list("edgeclusters", "communities"))),
        Section("Projects", "hierarchy-2", projects),
        Section("Machines", "server-2", (*machines, *sources)),
        Section("Access", "key", (*people, *credentials)),
        Section("Activity", "history", (events, audit, _list("notificationchannels"))),
        Section("Settings", "settings", (*tenants, replicas)),
        Section("Import", "file-import", (Entry("Import", "/import/", "file-import", _may_write),)),
    )


WORKLOADS = {"workloads": "Status", "resources": "Resources", "releases": "Helm releases"}
#: See `Kind.tab_groups`.
TAB_GROUPS: dict[type[Resource], dict[str, dict[str, str]]] = {
    Cluster: {
        "Workloads": WORKLOADS | {"addons": "Add-ons"},
        "Nodes": {"nodes": "All nodes", "nodepools": "Node pools", "operations": "Operations"},
        "Health": {"checks": "Checks", "usage": "Usage", "events": "Events", "log": "Log"},
        "Snapshots": {"snapshots": "Snapshots"},
        "Access": {"access": "Who has access", "accessgrants": "Access grants", "certificates": "Certificates"},
    },
    Project: {
        "Namespaces": {"namespaces": "All namespaces", "nsemigrations": "Emigrations"},
        "Apps": {"apps": "Apps"},
        "Registry": {"imagenamespaces": "Image namespaces", "chartgroups": "Chart groups"},
        "Quota requests": {"quotarequests": "Quota requests"},
        "People": {"people": "Roles", "access": "Who has access", "namespacegrants": "Kubeconfigs"},
    },
    Namespace: {"Workloads": WORKLOADS},
}


def entries_for(user: User) -> list[Entry]:
    return [entry for section in sections() for entry in section.entries if entry.is_for(user)]


def sidebar(request: HttpRequest) -> dict[str, Any]:
    """A context processor. Templates call `sidebar` lazily, so a fragment never runs its queries."""
    return {"sidebar": lambda: list(_sidebar(request.user, request.path)), "page_tenant": ""}


def _sidebar(user: Any, path: str) -> Iterator[dict[str, Any]]:
    """Only the section of the open page lists its entries. Each other is a link to its first."""
    covering = [entry for section in sections() for entry in section.entries if entry.covers(path)]
    current = max(covering, key=lambda entry: len(entry.url), default=None)
    holds = cache(lambda rule: rule(user))  # entries share rules, and most rules are a query
    for section in sections():
        is_open = current in section.entries
        usable = (entry for entry in section.entries if holds(entry.is_for))
        if entries := list(usable if is_open else islice(usable, 2)):
            head = entries[0] if len(entries) == 1 else Entry(section.title, entries[0].url, section.icon)
            below = entries if is_open and len(entries) > 1 else []
            yield {"head": head, "below": below, "is_open": is_open, "current": current}
