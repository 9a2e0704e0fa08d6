"""Maps the role templates and bindings of Rancher to the roles of projects and clusters."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from pydantic.alias_generators import to_camel

from console.core.formats.yaml_reader import Item
from console.core.models import GivesRoles

from .export import CLUSTER_BINDING, PROJECT_BINDING, Export, entries, name_of, position, text, texts
from .marks import LastApplied
from .users import People

OWNER, MEMBER, VIEWER = "owner", "member", "viewer"
#: Weakest first.
ROLES = ("", VIEWER, MEMBER, OWNER)
#: A member creates and deletes namespaces, which Kubernetes' own roles admin and edit do not allow.
PROJECT_TEMPLATES = {
    "project-owner": OWNER,
    "project-member": MEMBER,
    **dict.fromkeys(("read-only", "project-monitoring-readonly", "admin", "edit", "view"), VIEWER),
}
#: By what a binding is for, the role that each built-in template gives: in a project, in each project of a cluster, and
#: on the cluster itself. An owner can delete the cluster, which Kubernetes' own cluster-admin cannot.
BUILT_IN = {
    PROJECT_BINDING: PROJECT_TEMPLATES,
    CLUSTER_BINDING: PROJECT_TEMPLATES | {"cluster-owner": OWNER, "cluster-admin": MEMBER, "projects-view": VIEWER},
    "Cluster": {"cluster-owner": OWNER, "cluster-admin": VIEWER},
}
CUSTOM_PREFIX = "rt-"
SAME_MEANING = ("project-owner", "project-member", "read-only", "view")
NARROWER = {
    OWNER: "Becomes an owner, and no more.",
    MEMBER: "Becomes a member, and no more.",
    VIEWER: "Becomes a viewer, since a member could do more than this role allows.",
}
BINDING_KEYS = (
    *("apiVersion", "kind", "metadata", "status", "userName", "userPrincipalName", "groupName", "groupPrincipalName"),
    *("serviceAccount", "projectName", "clusterName", "roleTemplateName"),
)


@dataclass
class Roles:
    """The role of each user and of each group in one project or cluster."""

    users: dict[str, str] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)

    def give(self, user: str, group: str, role: str) -> None:
        holders = self.users if user else self.groups
        holders[user or group] = stronger(role, holders.get(user or group, ""))

    def lists(self, model: type[GivesRoles], current: Any, applied: LastApplied, *, is_whole: bool) -> dict[str, Any]:
        """Returns the spec's lists of people, and records in `applied` what exports have said.

        With `is_whole`, the file has all of the object's bindings, so that one that it lacks has been removed.
        """
        before, spec = LastApplied.of(current), {}
        for holders in ("users", "groups"):
            old, new = getattr(before, holders), getattr(self, holders)
            if not is_whole:
                new = old | {name: stronger(role, old.get(name, "")) for name, role in new.items()}
            setattr(applied, holders, dict(sorted(new.items())))
            columns = {role.name: getattr(role, f"{holders}_field") for role in model.ROLES}
            stored = {name: role for role, column in columns.items() for name in getattr(current, column, ())}
            roles = _with_changes(stored, old, new)
            for role, column in columns.items():
                spec[to_camel(column)] = [name for name, held in roles.items() if held == role]
        return spec


def stronger(*roles: str) -> str:
    return max(roles, key=lambda role: ROLES.index(role) if role in ROLES else 0)


def read(export: Export, people: People, ids: Collection[str], names: Mapping[str, str]) -> dict[str, Roles]:
    """Returns the roles in each of these projects and clusters, by its ID. `names` has the name here for each ID."""
    templates = {name_of(item): item for item in export["RoleTemplate"]}
    role_of = cache(lambda template, kind: _role(template, kind, templates))
    reached: dict[tuple[str, str], list[str]] = defaultdict(list)
    for project_id in (each for each in ids if ":" in each):
        reached[PROJECT_BINDING, project_id].append(project_id)
        reached[CLUSTER_BINDING, project_id.partition(":")[0]].append(project_id)
    roles: dict[str, Roles] = defaultdict(Roles)
    for kind, target_key in ((PROJECT_BINDING, "projectName"), (CLUSTER_BINDING, "clusterName")):
        for item in export[kind]:
            if _is_for_system(item, people):
                continue
            export.check_keys(item, "", BINDING_KEYS)
            target, template = text(item, target_key), text(item, "roleTemplateName")
            role, (user, group, refusal) = role_of(template, kind), _holder(item, people)
            given = dict.fromkeys(reached[kind, target], role)
            if kind == CLUSTER_BINDING and target in ids:
                given[target] = role_of(template, "Cluster")
            path = "roleTemplateName"
            if not given:
                path, reason = target_key, "Left out, since it reaches no project that is here or comes with the file."
            elif refusal:
                path, reason = _subject_key(item), refusal
            elif not role and template.startswith(CUSTOM_PREFIX) and template not in templates:
                reason = "Left out, since its RoleTemplate is not in the file."
            elif not any(given.values()):
                reason = "Left out, since it covers neither a member's rights nor a viewer's."
            else:
                reason = _what_differs(kind, template, role, given.get(target, ""))
                for reached_id, held in given.items():
                    if held:
                        roles[reached_id].give(user, group, held)
            if reason:
                title = text(templates.get(template), "displayName") or template
                export.note(
                    position(item, path), f"{_who(item, people)} as {title} of {names.get(target, target)}", reason
                )
    _note_global_roles(export, people)
    return roles


def _what_differs(kind: str, template: str, in_projects: str, on_cluster: str) -> str:
    if kind == PROJECT_BINDING:
        return "" if template in SAME_MEANING else NARROWER[in_projects]
    if on_cluster == OWNER:
        return ""
    itself = "and a viewer of the cluster itself" if on_cluster else "with no right to the cluster itself"
    return f"Becomes {'an' if in_projects == OWNER else 'a'} {in_projects} of the cluster's projects, {itself}."


def _with_changes(stored: dict[str, str], old: dict[str, str], new: dict[str, str]) -> dict[str, str]:
    """Applies only what has changed in Rancher since the last export, so that edits made here stay."""
    roles = dict(stored)
    for name in sorted(old.keys() | new.keys()):
        before, after = old.get(name, ""), new.get(name, "")
        if before == after:
            continue
        if stronger(before, after) == after:
            roles[name] = stronger(after, roles.get(name, ""))
        elif name in roles:
            roles[name] = after
    return roles


def _note_global_roles(export: Export, people: People) -> None:
    for item in export["GlobalRoleBinding"]:
        role = text(item, "globalRoleName")
        if role == "user-base" or _is_for_system(item, people):  # it only lets them sign in
            continue
        reason = "Left out, since there are no global roles here."
        if role == "admin":
            reason = "Left out, since an administrator here also has what Rancher never had. Name them yourself."
        export.note(position(item, "globalRoleName"), f"{_who(item, people)} as global {role}", reason)


def _role(name: str, kind: str, templates: Mapping[str, Item]) -> str:
    """Returns the strongest role that a template covers, by itself or through one that it inherits."""
    built_in = BUILT_IN[kind]
    role, pending, seen = "", [name], {name}
    while pending:
        name = pending.pop()
        template = templates.get(name)
        if name in built_in:
            role = stronger(role, built_in[name])
        elif template:
            if text(template, "external").lower() != "true":  # Rancher ignores an external template's own rules
                by_rules = stronger("", *map(_role_of_rule, entries(template, "rules")))
                role = stronger(role, VIEWER if by_rules and kind == "Cluster" else by_rules)
            inherited = set(texts(template, "roleTemplateNames")) - seen
            seen |= inherited
            pending += inherited
    return role


def _role_of_rule(rule: Item) -> str:
    if "*" not in texts(rule, "apiGroups") or "*" not in texts(rule, "resources") or texts(rule, "resourceNames"):
        return ""
    verbs = set(texts(rule, "verbs"))
    if "*" in verbs:
        return MEMBER
    return VIEWER if verbs >= {"get", "list", "watch"} else ""


def _holder(item: Item, people: People) -> tuple[str, str, str]:
    """Returns the binding's user or its group, or else why it has neither."""
    user = text(item, "userName") or text(item, "userPrincipalName")
    given = [user, *(text(item, key) for key in ("groupPrincipalName", "groupName", "serviceAccount"))]
    if sum(map(bool, given)) != 1:
        return "", "", "Left out, since it does not name exactly one user or group."
    if user:
        name = people.names.get(user) or people.names.get(user.removeprefix("local://"), "")
        return name, "", "" if name else "Left out, since its user is not in the file, or was left out."
    if text(item, "serviceAccount"):
        return "", "", "Left out, since it is a service account of Kubernetes. Make one of Moorage's for it."
    group = people.group(text(item, "groupPrincipalName"))
    reason = (
        "Left out, since a group of this name here could hold other people. A group comes along only if its "
        "AuthConfig is in the file, and has the issuer of the tenant's only identity provider."
    )
    return "", group, "" if group else reason


def _subject_key(item: Item) -> str:
    keys = ("userName", "userPrincipalName", "groupPrincipalName", "groupName", "serviceAccount")
    return next((key for key in keys if text(item, key)), "metadata.name")


def _who(item: Item, people: People) -> str:
    subject = text(item, _subject_key(item))
    return people.names.get(subject) or subject or "Nobody"


def _is_for_system(item: Item, people: People) -> bool:
    return text(item, "userName") in people.system or text(item, "userPrincipalName").startswith("system:")
