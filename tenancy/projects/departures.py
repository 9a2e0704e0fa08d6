"""People and groups that were taken off a project, and that projects below it still list."""

from dataclasses import dataclass

from django.db.models import Q

from console.core.models import Event, User
from console.core.resource import status, writes
from console.core.values.problems import Invalid, Problem, no_such
from tenancy.models import Project

MAX_SHOWN = 20


@dataclass(frozen=True)
class Departure:
    """Of a user or of a group."""

    user_name: str
    group_name: str
    #: Those below that list the name itself.
    projects: list[Project]
    #: Those that let a user in only through one of their groups.
    by_group: list[Project]


def unfinished(project: Project) -> list[Departure]:
    found = []
    for user in User.objects.filter(name__in=project.removed_users, tenant=project.tenant_id)[:MAX_SHOWN]:
        below = list(project.still_listing(user=user).for_display()[:MAX_SHOWN])
        by_name = [each for each in below if user.name in (*each.members, *each.viewers)]
        found.append(Departure(user.name, "", by_name, [each for each in below if each not in by_name]))
    for group in project.removed_groups[:MAX_SHOWN]:
        found.append(Departure("", group, list(project.still_listing(group=group).for_display()[:MAX_SHOWN]), []))
    return [each for each in found if each.projects or each.by_group]


def remove_below(actor: User, project: Project, *, user_name: str = "", group_name: str = "") -> None:
    """Take a user or a group off every project below this one."""
    fields = ("members", "viewers") if user_name else ("member_groups", "viewer_groups")
    with writes.exclusively(project):
        name = _checked_name(writes.locked(actor, project, "fill"), user_name, group_name)
        for field in fields:
            for below in project.subtree.exclude(pk=project.pk).filter(**{f"{field}__contains": [name]}).for_display():
                setattr(below, field, [each for each in getattr(below, field) if each != name])
                writes.save(actor, below)


def keep_below(actor: User, project: Project, *, user_name: str = "", group_name: str = "") -> None:
    """Leave them on the projects below, and stop asking."""
    with writes.exclusively(project):
        current = writes.locked(actor, project, "fill")
        name = _checked_name(current, user_name, group_name)
        if name in (current.removed_users if user_name else current.removed_groups):
            column = "removed_users" if user_name else "removed_groups"
            status.write(current, **{column: [each for each in getattr(current, column) if each != name]})
            Event.record(current, "KeptInSubProjects", f"Chose to keep {name} in its sub-projects", actor=actor)


def _checked_name(project: Project, user_name: str, group_name: str) -> str:
    """A misspelt name must not read as a removal that worked."""
    if bool(user_name) == bool(group_name):
        raise Invalid(Problem("userName", "Give either userName or groupName."))
    if user_name and not User.objects.filter(tenant=project.tenant_id, name=user_name.lower()).exists():
        raise Invalid(Problem("userName", no_such("user", user_name)))
    listed = project.subtree.filter(Q(member_groups__contains=[group_name]) | Q(viewer_groups__contains=[group_name]))
    if group_name and group_name not in project.removed_groups and not listed.exists():
        raise Invalid(Problem("groupName", f"No project here lists the group '{group_name[:253]}'."))
    return user_name.lower() or group_name
