"""The project tree, a project's own page and people, and the portal."""

from typing import Any

from console.core import kinds
from console.core.models import ADMINISTRATORS, User
from console.core.pages.base import KindPage, Page
from console.core.pages.reading import TabPage
from console.core.resource.filters import ResourceFilter
from tenancy.models import Namespace, Project
from tenancy.models.base import Lockable
from tenancy.models.networks import ISOLATED
from tenancy.namespaces import renewal
from tenancy.projects import departures, tree, usage
from tenancy.projects.portal import Portal

MAX_SHOWN = 12
MAX_SUGGESTED = 500


class TreePage(KindPage):
    template_name = "tenancy/project/tree_page.html"

    def topics(self) -> list[str]:
        return [Project.plural]

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        query = self.request.GET
        filtered = ResourceFilter(query, self.scope.rows())
        under = self.scope.get(query["under"]) if query.get("under") else None
        rows = filtered.qs.filter(lineage__contains=[under.pk]).exclude(pk=under.pk) if under else filtered.qs
        return super().get_context_data(
            tree=tree.grow(rows, query.get("page")),
            under=under,
            path=path_to(self.user, under) if under else [],
            search=query.get("search", ""),
            is_filtered=filtered.form.has_changed(),
            filter_errors=[error for errors in filtered.errors.values() for error in errors],
            create_url="/projects/_new/" if self.scope.may_create() else "",
        )


class PeopleTab(TabPage):
    template_name = "tenancy/project/people.html"
    tab = "people"

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        project: Project = self.object
        roles = project.roles()
        users = User.objects.filter(tenant=project.tenant, name__in=roles)
        seen = set(project.ancestry.for_user(self.user))
        people = [
            {
                "user": user,
                "role": roles[user.name][0],
                "source": roles[user.name][1],
                "sees_source": roles[user.name][1] in seen,
                "is_listed": user.name in (*project.members, *project.viewers),
                "groups": _giving(user, *roles[user.name]),
            }
            for user in users
        ]
        others = User.objects.for_user(self.user).filter(tenant=project.tenant, is_active=True).exclude(name__in=roles)
        suggested = others.values_list("name", flat=True)[:MAX_SUGGESTED]
        return super().get_context_data(
            people=people, suggested=suggested, **offer(self.user, project), **still_listed(self.user, project)
        )


def _giving(user: User, role: str, project: Project) -> list[str]:
    """The user's groups to which the project gives this role."""
    return [name for name in getattr(project, f"{role}_groups") if name in user.groups]


class PortalPage(Page):
    template_name = "tenancy/portal.html"

    def topics(self) -> list[str]:
        return [Project.plural, Namespace.plural]

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        return super().get_context_data(**portal(self.user))


def portal(user: User) -> dict[str, Any]:
    rows = Portal(user).rows
    namespaces = Namespace.objects.filter(project__in=rows).for_display()
    return {
        "tree": tree.grow(rows),
        "namespaces": namespaces[:MAX_SHOWN],
        "namespace_total": namespaces.count(),
        "namespace_kind": kinds.of(Namespace),
        "administrators": User.objects.filter(ADMINISTRATORS, tenant=user.tenant_id, is_active=True)[:5],
    }


def path_to(user: User, project: Project) -> list[Project]:
    return list(project.ancestry.for_user(user).for_display().order_by("lineage__len"))


def offer(user: User, obj: Project | Namespace) -> dict[str, Any]:
    """The offer to renew service accounts, for those who may take it."""
    formers = list(renewal.exposed(obj).values_list("former_members", flat=True))
    if not (formers and obj.is_open_to(user, "fill")):
        return {}
    return {"former_members": sorted({name for names in formers for name in names}), "exposed_count": len(formers)}


def still_listed(user: User, project: Project) -> dict[str, Any]:
    found = departures.unfinished(project)
    return {"still_listed": found if found and project.is_open_to(user, "fill") else []}


def lock(user: User, holder: Lockable | None) -> dict[str, Any]:
    return {"lock_holder": holder, "sees_lock_holder": holder and holder.is_open_to(user, "view")}


def overview(user: User, project: Project) -> dict[str, Any]:
    lock_holder = project.lock_holder
    return {
        **lock(user, lock_holder),
        **still_listed(user, project),
        "usages": list(usage.of_project(project).items()),
        "tree": tree.grow(project.subtree.exclude(pk=project.pk)),
        "path": path_to(user, project)[:-1],
        "isolation": project.condition(ISOLATED),
        "namespace_kind": kinds.of(Namespace),
        "namespaces": project.namespaces.for_display()[:MAX_SHOWN],
        "namespace_total": project.namespaces.count(),
        "can_fill": not (lock_holder or project.deleted_at) and project.is_open_to(user, "fill"),
        "subproject_url": f"/projects/_new/?parent={project.name}&tenant={project.tenant.name}",
        **offer(user, project),
    }
