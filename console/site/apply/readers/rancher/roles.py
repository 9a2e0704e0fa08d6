"""Turns role bindings into members and viewers. Each gives the strongest role here that it covers in full."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache

from console.core.formats.yaml_reader import Item

from .export import CLUSTER_BINDING, PROJECT_BINDING, Export, entries, name_of, position, text, texts
from .users import People

MEMBER, VIEWER = "member", "viewer"
#: Weakest first.
ROLES = ("", VIEWER, MEMBER)
#: A member creates and deletes namespaces, which Kubernetes' own roles admin and edit do not allow.
PROJECT_TEMPLATES = {
    **dict.fromkeys(("project-owner", "project-member"), MEMBER),
    **dict.fromkeys(("read-only", "project-monitoring-readonly", "admin", "edit", "view"), VIEWER),
}
#: The role that each gives in every project of its cluster.
CLUSTER_TEMPLATES = {"cluster-owner": MEMBER, "cluster-admin": MEMBER, "projects-view": VIEWER}
CUSTOM_PREFIX = "rt-"
SAME_MEANING = ("project-member", "read-only", "view")
NARROWER = {
    (PROJECT_BINDING, MEMBER): "Becomes a member, and no more. Only administrators change the project's people.",
    (PROJECT_BINDING, VIEWER): "Becomes a viewer, since a member could do more than this role allows.",
    (CLUSTER_BINDING, MEMBER): "Becomes a member of the cluster's projects, with no right to the cluster itself.",
    (CLUSTER_BINDING, VIEWER): "Becomes a viewer of the cluster's projects, with no right to the cluster itself.",
}
BINDING_KEYS = (
    *("apiVersion", "kind", "metadata", "status", "userName", "userPrincipalName", "groupName", "groupPrincipalName"),
    *("serviceAccount", "projectName", "clusterName", "roleTemplateName"),
)


@dataclass
class Roles:
    """The role of each user and of each group in one project."""

    users: dict[str, str] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)


def stronger(*roles: str) -> str:
    return max(roles, key=lambda role: ROLES.index(role) if role in ROLES else 0)


def read(export: Export, people: People, project_ids: Collection[str], names: Mapping[str, str]) -> dict[str, Roles]:
    """Returns the roles in each of these projects, by its ID. `names` has the name here for each ID, for warnings."""
    templates = {name_of(item): item for item in export["RoleTemplate"]}
    role_of = cache(lambda template, kind: _role(template, kind, templates))
    reached: dict[tuple[str, str], list[str]] = defaultdict(list)
    for project_id in project_ids:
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
            path = "roleTemplateName"
            if not reached[kind, target]:
                path, reason = target_key, "Left out, since it reaches no project that is here or comes with the file."
            elif refusal:
                path, reason = _subject_key(item), refusal
            elif not role and template.startswith(CUSTOM_PREFIX) and template not in templates:
                reason = "Left out, since its RoleTemplate is not in the file."
            elif not role:
                reason = "Left out, since it covers neither a member's rights nor a viewer's."
            else:
                reason = "" if kind == PROJECT_BINDING and template in SAME_MEANING else NARROWER[kind, role]
                for project_id in reached[kind, target]:
                    holders = roles[project_id].users if user else roles[project_id].groups
                    holders[user or group] = stronger(role, holders.get(user or group, ""))
            if reason:
                title = text(templates.get(template), "displayName") or template
                export.note(
                    position(item, path), f"{_who(item, people)} as {title} of {names.get(target, target)}", reason
                )
    _note_global_roles(export, people)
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
    built_in = PROJECT_TEMPLATES | CLUSTER_TEMPLATES if kind == CLUSTER_BINDING else PROJECT_TEMPLATES
    role, pending, seen = "", [name], {name}
    while pending:
        name = pending.pop()
        template = templates.get(name)
        if name in built_in:
            role = stronger(role, built_in[name])
        elif template:
            if text(template, "external").lower() != "true":  # Rancher ignores an external template's own rules
                role = stronger(role, *map(_role_of_rule, entries(template, "rules")))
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
        return "", "", "Left out, since a project here has no service accounts among its people."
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
