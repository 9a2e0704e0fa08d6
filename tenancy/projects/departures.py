"""Users and groups that were removed from a project but are still listed in projects below it."""

from dataclasses import dataclass

from console.core.models import Event, User
from console.core.resource import status, writes
from console.core.values.problems import Invalid, Problem, no_such
from tenancy.models import Project

MAX_SHOWN = 20


@dataclass(frozen=True)
class Departure:
    """One such user or group. Exactly one of the two names is set."""

    user_name: str
    group_name: str
    #: The sub-projects that list the name directly.
    projects: list[Project]
    #: The sub-projects that give the user a role only through a group.
    by_group: list[Project]


def unresolved(project: Project) -> list[Departure]:
    if not (project.removed_users or project.removed_groups):
        return []
    departures = []
    for user in User.objects.filter(name__in=project.removed_users, tenant=project.tenant_id)[:MAX_SHOWN]:
        below = list(project.subprojects_listing(user=user).for_display()[:MAX_SHOWN])
        by_name = [child for child in below if child.names_user(user.name)]
        departures.append(Departure(user.name, "", by_name, [child for child in below if child not in by_name]))
    for group in project.removed_groups[:MAX_SHOWN]:
        below = list(project.subprojects_listing(group=group).for_display()[:MAX_SHOWN])
        departures.append(Departure("", group, below, []))
    return [departure for departure in departures if departure.projects or departure.by_group]


def remove_below(actor: User, project: Project, *, user_name: str = "", group_name: str = "") -> None:
    """Removes a user or a group from every project below this one."""
    fields = [role.users_field if user_name else role.groups_field for role in Project.ROLES]
    with writes.tenant_lock(project):
        name = _checked_name(writes.locked(actor, project, "fill"), user_name, group_name)
        for field in fields:
            for below in project.subtree.exclude(pk=project.pk).filter(**{f"{field}__contains": [name]}).for_display():
                setattr(below, field, [other for other in getattr(below, field) if other != name])
                writes.save(actor, below)


def keep_below(actor: User, project: Project, *, user_name: str = "", group_name: str = "") -> None:
    """Leaves a user or a group in the projects below, and dismisses the notice."""
    with writes.tenant_lock(project):
        current = writes.locked(actor, project, "fill")
        name = _checked_name(current, user_name, group_name)
        column = "removed_users" if user_name else "removed_groups"
        if name in getattr(current, column):
            status.write(current, **{column: [other for other in getattr(current, column) if other != name]})
            Event.record(current, "KeptInSubProjects", f"Chose to keep {name} in its sub-projects", actor=actor)


def _checked_name(project: Project, user_name: str, group_name: str) -> str:
    """Refuses an unknown name, so that a typo does not look like a successful removal."""
    if bool(user_name) == bool(group_name):
        raise Invalid(Problem("userName", "Give either userName or groupName."))
    if user_name and not User.objects.filter(tenant=project.tenant_id, name=user_name.lower()).exists():
        raise Invalid(Problem("userName", no_such("user", user_name)))
    listed = project.subtree.filter(Project.listing(User(tenant_id=project.tenant_id, groups=[group_name])))
    if group_name and group_name not in project.removed_groups and not listed.exists():
        raise Invalid(Problem("groupName", f"No project here lists the group '{group_name[:253]}'."))
    return user_name.lower() or group_name
