"""The project tree, a project's overview and People tab, and the portal."""

from typing import Any

from django.db.models import Q

from console.core import kinds
from console.core.models import ADMINISTRATORS, Token, User
from console.core.pages.base import KindPage, Page
from console.core.pages.reading import TabPage
from console.core.resource.filters import ResourceFilter
from tenancy.models import Namespace, Project, ServiceAccount
from tenancy.models.base import Lockable
from tenancy.models.networks import ISOLATED
from tenancy.models.projects import reachable_by
from tenancy.namespaces import renewal
from tenancy.projects import departures, tree, usage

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
            tree=tree.build(rows, query.get("page")),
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
        visible = set(project.ancestry.for_user(self.user))
        people = []
        for user in User.objects.for_display().filter(tenant=project.tenant, name__in=roles):
            role, source = roles[user.name]
            person = {"user": user, "role": role, "source": source, "sees_source": source in visible}
            person["is_listed"] = project.names_user(user.name)
            person["groups"] = [group for group in getattr(source, role.groups_field) if group in user.groups]
            people.append(person)
        others = User.objects.filter(tenant=project.tenant, is_active=True, project_uid=None).exclude(name__in=roles)
        suggested = others.values_list("name", flat=True)[:MAX_SUGGESTED] if self.user.sees_whole_tenant else ()
        return super().get_context_data(
            people=people,
            suggested=suggested,
            **renewal_context(self.user, project),
            **departures_context(self.user, project),
        )


class PortalPage(Page):
    template_name = "tenancy/portal.html"

    def topics(self) -> list[str]:
        return [Project.plural, Namespace.plural]

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        return super().get_context_data(**portal_context(self.user))


def portal_context(user: User) -> dict[str, Any]:
    """An administrator can see every project, but the portal shows only those that list the user."""
    rows = Project.objects.filter(reachable_by(user, "lineage", "view"))
    namespaces = Namespace.objects.filter(project__in=rows).for_display()
    return {
        "tree": tree.build(rows),
        "namespaces": namespaces[:MAX_SHOWN],
        "namespace_total": namespaces.count(),
        "namespace_kind": kinds.of(Namespace),
        "administrators": User.objects.filter(ADMINISTRATORS, ~Q(User.internal), tenant=user.tenant_id, is_active=True)[
            :5
        ],
    }


def tokens_of_account(user: User, account: ServiceAccount) -> dict[str, Any]:
    return {"tokens": Token.objects.for_user(user).for_display().filter(user=account.user_id)[:MAX_SUGGESTED]}


def path_to(user: User, project: Project) -> list[Project]:
    return list(project.ancestry.for_user(user).for_display().order_by("lineage__len"))


def renewal_context(user: User, obj: Project | Namespace) -> dict[str, Any]:
    """The notice that offers to renew service accounts, for users who may do so."""
    lists = list(renewal.exposed(obj).values_list("former_members", flat=True))
    if not (lists and obj.is_accessible_to(user, "fill")):
        return {}
    return {
        "former_members": sorted({name for names in lists for name in names}),
        "exposed_count": len(lists),
    }


def departures_context(user: User, project: Project) -> dict[str, Any]:
    unresolved = departures.unresolved(project)
    return {"still_listed": unresolved if unresolved and project.is_accessible_to(user, "fill") else []}


def lock_context(user: User, holder: Lockable | None) -> dict[str, Any]:
    return {"lock_holder": holder, "sees_lock_holder": holder and holder.is_accessible_to(user, "view")}


def overview(user: User, project: Project) -> dict[str, Any]:
    lock_holder = project.lock_holder
    return {
        **lock_context(user, lock_holder),
        **departures_context(user, project),
        "usages": list(usage.of_project(project).items()),
        "tree": tree.build(project.subtree.exclude(pk=project.pk)),
        "path": path_to(user, project)[:-1],
        "isolation": project.condition(ISOLATED),
        "namespace_kind": kinds.of(Namespace),
        "namespaces": project.namespaces.for_display()[:MAX_SHOWN],
        "namespace_total": project.namespaces.count(),
        "can_fill": not (lock_holder or project.deleted_at) and project.is_accessible_to(user, "fill"),
        "subproject_url": f"/projects/_new/?parent={project.name}&tenant={project.tenant.name}",
        **renewal_context(user, project),
    }
