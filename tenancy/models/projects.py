"""Projects: their tree, who has access to them, and their limits."""

import json
import secrets
import uuid
from collections.abc import Iterable
from functools import cached_property
from itertools import takewhile
from typing import Any, ClassVar

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.core.exceptions import PermissionDenied
from django.db import connection, models
from django.db.models import Max, Q

from clusters.models import Cluster
from console.core.db import batching
from console.core.models import NOTHING, Change, GivesRoles, ResourceQuerySet, Role, TenantResource, User, Verb
from console.core.models.roles import fields_of, people_field
from console.core.values import groups
from console.core.values.problems import Conflict, Invalid, Problem, no_such, unknown_field
from tenancy.values import amounts, quota_rules
from tenancy.values import container_defaults as defaults
from tenancy.values.quota_rules import Limits, Share

from .base import Lockable
from .networks import isolation_by_cluster

MAX_DEPTH = 32
MAX_CLUSTERS = 500
OWNER = Role("owner", "Manages its people and service accounts, beside all that a member does.")
MEMBER = Role("member", "Manages its namespaces and sub-projects, within its limits.")
VIEWER = Role("viewer", "Reads it and its namespaces, without their Secrets.")
PEOPLE_FIELDS = fields_of(OWNER, MEMBER, VIEWER)
POLICY_FIELDS = ("clusters", "container_defaults", "network_isolation", "locked")
# Raw SQL, because the ORM takes ten times as long to build this query as PostgreSQL takes to run it.
# An emigration reserves quota in its destination until the new namespace record exists.
SHARES = """
    SELECT holder, clusters FROM (
        SELECT uid, deleted_at, 'project ' || name AS holder, clusters
        FROM tenancy_project WHERE parent_project_id = %(project)s
        UNION ALL
        SELECT uid, deleted_at, 'namespace ' || name,
            jsonb_build_object(cluster_name, jsonb_build_object('hard', hard))
        FROM tenancy_namespace WHERE project_id = %(project)s
        UNION ALL
        SELECT uid, deleted_at, 'emigration ' || name,
            jsonb_build_object(cluster_name, jsonb_build_object('hard', hard))
        FROM tenancy_nsemigration WHERE destination_id = %(project)s
            AND failure = '' AND stage IN ('Pending', 'OldOneLocked', 'OldOneDetached')
    ) shares WHERE deleted_at IS NULL AND uid IS DISTINCT FROM %(without)s
"""


def reachable_by(user: User, lineage: str, verb: Verb) -> Q:
    """Matches rows whose `lineage` includes a project that lists the user, within the project of the user's token."""
    within = Q(**{f"{lineage}__contains": [user.limits.project_uid]}) if user.limits.project_uid else Q()
    if within and user.limits.counts_as_member:
        return within
    return within & below_role(user, lineage, *(() if verb == "view" else (OWNER, MEMBER)))


def below_role(user: User, lineage: str, *roles: Role) -> Q:
    own = Project.objects.filter(Project.listing(user, *roles)).order_by().values("pk")
    return Q(**{f"{lineage}__overlap": own})


class Project(Lockable, GivesRoles):
    ROLES = (OWNER, MEMBER, VIEWER)

    plural = "projects"
    grants_access = True
    finalizer = "project"
    spec_fields = ("display_name", "parent_project", *PEOPLE_FIELDS, *POLICY_FIELDS)
    derived_fields = ("lineage", "removed_users", "removed_groups")
    editable_while_deleting = PEOPLE_FIELDS
    display_related = ("tenant", "parent_project")
    open_to_project_tokens = True

    display_name = models.CharField(max_length=200, blank=True)
    parent_project = models.ForeignKey(
        "self", null=True, blank=True, on_delete=models.CASCADE, related_name="children", verbose_name="parent"
    )
    owners = people_field()
    members = people_field()
    viewers = people_field()
    owner_groups = groups.field()
    member_groups = groups.field()
    viewer_groups = groups.field()
    #: {cluster name: {"hard": {resource: quantity}}}
    clusters = models.JSONField("limits", default=dict, blank=True)
    container_defaults = models.JSONField(default=dict, blank=True)
    network_isolation = models.BooleanField(
        "isolate its namespaces",
        default=False,
        help_text="Pods in its namespaces accept traffic only from this project's pods.",
    )

    #: The UIDs of the projects from the top of the tree down to this one.
    lineage = ArrayField(models.UUIDField(), default=list, editable=False)
    #: Users and groups that lost a role here but keep one in a sub-project, until someone removes or keeps them.
    removed_users = people_field(editable=False)
    removed_groups = groups.field(editable=False)
    allocated = models.JSONField(default=dict, editable=False)
    consumed = models.JSONField(default=dict, editable=False)

    class Meta(Lockable.Meta):
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="project_name")]
        indexes = [GinIndex(fields=[name], name=f"project_{name}") for name in ("lineage", *PEOPLE_FIELDS)]

    @classmethod
    def access_filter(cls, user: User, verb: Verb) -> Q:
        if user.administers:
            return super().access_filter(user, verb)
        if verb != "change":
            return reachable_by(user, "lineage", verb)
        # A project itself is changed from above, so that its own people cannot raise its limits.
        # Its owners may edit it too, and `admit` keeps them to its people.
        from_above = reachable_by(user, "parent_project__lineage", verb)
        return from_above if user.limits.project_uid else from_above | cls.listing(user, OWNER)

    @classmethod
    def listing(cls, user: User, *roles: Role) -> Q:
        if not user.project_uid:
            return super().listing(user, *roles)
        return Q(pk=user.project_uid) if user.project_role in (role.name for role in roles or cls.ROLES) else NOTHING

    @classmethod
    def may_be_created_by(cls, user: User) -> bool:
        return user.is_staff or cls.objects.for_user(user, "fill").exists()

    def required_role(self, verb: Verb, refused: User) -> str:
        return "an administrator, or a member of a project above it," if verb == "change" else "its members"

    def fill_defaults(self, change: Change) -> None:
        if self.display_name and not self.name:
            self.name = f"prj-{secrets.token_hex(4)}"
        self.normalize_roles()
        with change.collecting():
            self.clusters = _clean_clusters(self.clusters)
        with change.collecting():
            self.container_defaults = defaults.clean(self.container_defaults)

    def admit(self, change: Change) -> None:
        old: Project | None = change.old
        if old and change.actor and not self.changes_only_roles(old) and not old.is_changed_from_above_by(change.actor):
            raise PermissionDenied(f"An owner changes only the people of '{self}'. For higher limits, request quota.")
        self.admit_roles(change)
        is_new_parent = old is None or old.parent_project_id != self.parent_project_id
        parent = old.parent_project if old else None
        if is_new_parent:
            parent = _stored(self.parent_project_id) if self.parent_project_id else None
            self._admit_parent(parent, change)
        if old and change.actor and old.parent_project and not self.only_revokes(old):
            old.parent_project.require_editable()
        if change.is_valid("clusters", "parent_project") and (is_new_parent or (old and old.clusters != self.clusters)):
            self._admit_limits(parent, change)
        if self.network_isolation and change.is_valid("clusters", "parent_project"):
            self._admit_isolation(change)
        if old and change.is_valid(*PEOPLE_FIELDS):
            self._record_removals(old)

    def admit_deletion(self, actor: User | None) -> None:
        from .emigrations import NsEmigration

        if actor and not self.is_deletable_by(actor):
            raise PermissionDenied(f"Only an administrator, or a member of a project above it, can delete '{self}'.")
        if self.parent_project:
            self.parent_project.require_unlocked()
        if locked := self.subtree.filter(locked=True).first():
            locked.require_unlocked()
        for relation in ("namespaces", "imagenamespaces", "chartgroups"):
            if locked_part := self.in_subtree(getattr(self, relation).model).filter(locked=True).first():
                locked_part.require_unlocked()
        for adopted in self.in_subtree(self.namespaces.model).filter(adopted=True):
            adopted.require_release_by(actor)
        NsEmigration.require_none_running(Q(project__in=self.subtree) | Q(destination__in=self.subtree))

    def compute_phase(self) -> str:
        return {True: "Active", False: "Failed", None: "Pending"}[self.condition("Ready").status]

    def require_unlocked(self) -> None:
        if holder := self.lock_holder:
            Lockable.require_unlocked(holder)

    def require_editable(self) -> None:
        """Refuses changes to sub-projects and parts while this project or an ancestor is locked or being deleted."""
        if batching.cached(("editable", *self.lineage), lambda: not self._closed_ancestry.exists()):
            return
        closed = list(self._closed_ancestry.order_by("lineage__len"))
        for project in closed:
            Lockable.require_unlocked(project)
        if closed:
            raise Conflict(f"The project '{closed[0]}' is being deleted.")

    def shares(self, without: uuid.UUID | None = None) -> list[Share]:
        """Returns the quota that each child holds, except the one with the UID `without` and those being deleted."""
        with connection.cursor() as cursor:
            cursor.execute(SHARES, {"project": self.pk, "without": without})
            return [Share(holder, _limits_of(json.loads(clusters))) for holder, clusters in cursor]

    def violations(self, requested: Limits, without: uuid.UUID | None = None) -> list[quota_rules.Violation]:
        """Checks a new child's limits, or with `without` those of a stored child."""

        def add_up() -> quota_rules.Sums:
            return quota_rules.total(share.limits for share in self.shares(without))

        if not requested:
            return []
        taken = add_up() if without else batching.cached(("taken", self), add_up)
        return list(quota_rules.share_violations(requested, self.name, self.limits, taken))

    def count_new_share(self, limits: Limits) -> None:
        """Keeps a batch's running total, so that it need not read all siblings for each new child.

        Any other change of a share updates or deletes a row, which drops that total.
        """
        batching.amend(("taken", self), lambda taken: quota_rules.add(taken, limits))

    def in_subtree(self, model: Any) -> ResourceQuerySet[Any]:
        """Returns the parts of one kind that belong to this project or to one below it."""
        return model.objects.for_display().filter(project__lineage__contains=[self.pk])

    def roles(self) -> dict[str, tuple[Role, "Project"]]:
        """Maps each user name to the user's strongest role here, and to the highest project that grants it."""
        ancestors = list(self.ancestry.for_display().order_by("-lineage__len"))
        anyone = Q(*(project.holders_filter(role) for project in ancestors for role in self.ROLES), _connector=Q.OR)
        users = User.objects.filter(anyone).only("name", "groups", "project_uid", "project_role") if ancestors else []
        return {
            user.name: (role, project)
            for role in reversed(self.ROLES)
            for project in ancestors
            for user in project.holders_among(users, role)
        }

    def holders_filter(self, role: Role) -> Q:
        return super().holders_filter(role) | Q(project_uid=self.pk, project_role=role.name)

    def holders_among(self, users: Iterable[User], role: Role) -> list[User]:
        own = [user for user in users if (user.project_uid, user.project_role) == (self.pk, role.name)]
        return [*super().holders_among(users, role), *own]

    def is_changed_from_above_by(self, user: User) -> bool:
        """Whether the user may change all of it, its limits included. Its own owners change only its people."""
        if user.is_staff:
            return self.is_accessible_to(user, "change")
        return bool(self.parent_project and self.parent_project.is_accessible_to(user, "fill"))

    def is_deletable_by(self, user: User) -> bool:
        return self.is_changed_from_above_by(user)

    def subprojects_listing(self, *, user: User | None = None, group: str = "") -> ResourceQuerySet["Project"]:
        """Returns the projects below this one that give a user or group a role which this one does not."""
        holder = user or User(tenant_id=self.tenant_id, groups=[group])
        stronger = list(takewhile(lambda role: not self.holders_among([holder], role), self.ROLES))
        if MEMBER not in stronger:  # a member changes the people of every project below
            return Project.objects.none()
        return self.subtree.exclude(pk=self.pk).filter(self.listing(holder, *stronger))

    @property
    def limits(self) -> Limits:
        return _limits_of(self.clusters)

    @property
    def ancestry(self) -> ResourceQuerySet["Project"]:
        """This project and all projects above it."""
        return Project.objects.filter(pk__in=self.lineage)

    @property
    def _closed_ancestry(self) -> ResourceQuerySet["Project"]:
        return self.ancestry.filter(Q(locked=True) | Q(deleted_at__isnull=False))

    @property
    def lock_holder(self) -> "Project | None":
        """The highest locked project among this one and its ancestors. A lock covers the whole subtree."""
        if self.parent_project_id is None:
            return self if self.locked else None
        return self.ancestry.for_display().filter(locked=True).order_by("lineage__len").first()

    @property
    def subtree(self) -> ResourceQuerySet["Project"]:
        """This project and all projects below it."""
        return Project.objects.filter(lineage__contains=[self.pk])

    @cached_property
    def child_names(self) -> list[str]:
        return list(Project.objects.filter(parent_project=self).values_list("name", flat=True))

    @cached_property
    def namespace_names(self) -> list[str]:
        return list(self.namespaces.values_list("name", flat=True))

    @property
    def description(self) -> str:
        return self.display_name

    @property
    def deletion_warning(self) -> str:
        return "Everything that runs or is stored in the project and in those below it will be lost."

    def _record_removals(self, old: "Project") -> None:
        def lost(field: str) -> set[str]:
            return set(getattr(old, field)) - set(getattr(self, field))

        if not (self.changed_from(old) & set(PEOPLE_FIELDS) and old.children.exists()):
            return
        users = User.objects.filter(name__in={*old.removed_users, *lost("owners"), *lost("members"), *lost("viewers")})
        self.removed_users = [user.name for user in users if self.subprojects_listing(user=user).exists()]
        names = sorted({*old.removed_groups, *lost("owner_groups"), *lost("member_groups"), *lost("viewer_groups")})
        self.removed_groups = [name for name in names if self.subprojects_listing(group=name).exists()]

    def _admit_isolation(self, change: Change) -> None:
        """Checks only clusters where isolation is new. Elsewhere an attention item reports it, and edits go through."""
        was_on = change.old and change.old.network_isolation
        added = self.clusters.keys() - (change.old.clusters.keys() if was_on else ())
        for condition in isolation_by_cluster(self.tenant_id, added).values():
            if condition.status is False:
                remedy = "Turn on its policy controller or install one, such as Calico's, or leave isolation off."
                change.refuse("network_isolation", f"{condition.message} {remedy}")

    def _admit_parent(self, parent: "Project | None", change: Change) -> None:
        actor, old = change.actor, change.old
        if parent is None:
            if actor and not actor.is_staff:
                raise PermissionDenied("Only an administrator can put a project at the top. Choose a parent.")
        elif parent.tenant_id != self.tenant_id or (actor and not parent.is_accessible_to(actor, "view")):
            return change.refuse("parent_project", no_such("project", parent.name))
        elif actor and not parent.is_accessible_to(actor, "fill"):
            raise PermissionDenied(f"Only its members can put a project below '{parent.name}'.")
        elif self.pk in parent.lineage:
            cause = "itself" if parent.pk == self.pk else f"'{parent.name}', which is below it"
            return change.refuse("parent_project", f"This would form a cycle: a project cannot go below {cause}.")
        else:
            parent.require_editable()
        self.lineage = [*(parent.lineage if parent else ()), self.pk]
        depth = len(self.lineage)
        if old:
            depth += self.subtree.aggregate(deepest=Max("lineage__len"))["deepest"] - len(old.lineage)
        if depth > MAX_DEPTH:
            change.refuse("parent_project", f"Projects nest at most {MAX_DEPTH} deep.")

    def _admit_limits(self, parent: "Project | None", change: Change) -> None:
        stored_uid = self.pk if change.old else None
        violations = parent.violations(self.limits, stored_uid) if parent else self._unshareable_clusters(change)
        if change.old:
            violations += quota_rules.limit_violations(self.limits, self.shares())
        for violation in violations:
            resource = f".hard.{violation.resource}" if violation.resource else ""
            change.refuse(f"clusters.{violation.cluster}{resource}", violation.message)

    def _unshareable_clusters(self, change: Change) -> list[quota_rules.Violation]:
        added = self.clusters.keys() - (change.old.clusters if change.old else {}).keys()
        if not added:
            return []
        rows = Cluster.objects.filter(tenant=self.tenant, name__in=added, deleted_at=None)
        is_local = dict(rows.values_list("name", "superuser_only"))
        violations = []
        for name in sorted(added):
            if name not in is_local:
                violations.append(quota_rules.Violation(name, "", no_such("cluster", name)))
            elif is_local[name] and not change.by_superuser:
                message = "It runs on the console's own machine, so only a superuser can share it."
                violations.append(quota_rules.Violation(name, "", message))
        return violations


class ProjectPart(TenantResource):
    """A resource that belongs to a project. The project's members can change it, and its viewers can read it."""

    parent_field = "project"
    name_scope: ClassVar[tuple[str, ...]] = ("project",)
    display_related: ClassVar[tuple[str, ...]] = ("tenant", "project__tenant")
    open_to_project_tokens = True

    project = models.ForeignKey(Project, on_delete=models.CASCADE, related_name="%(class)ss")

    class Meta(TenantResource.Meta):
        abstract = True
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="%(class)s_name")]

    @classmethod
    def access_filter(cls, user: User, verb: Verb) -> Q:
        return super().access_filter(user, verb) if user.administers else reachable_by(user, "project__lineage", verb)

    @classmethod
    def may_be_created_by(cls, user: User) -> bool:
        return True  # the right to "fill" the project is checked instead

    def required_role(self, verb: Verb, refused: User) -> str:
        return "the project's members"

    def current_project(self, change: Change) -> Project:
        """Returns the project as read under the tenant's lock. An edited object may hold an older copy."""
        return change.old.project if change.old else self.project


def _stored(uid: uuid.UUID) -> Project | None:
    return batching.cached((Project, uid), lambda: Project.objects.filter(pk=uid).one())


def _limits_of(clusters: dict[str, Any]) -> Limits:
    return {name: entry["hard"] for name, entry in clusters.items()}


def _clean_clusters(clusters: dict[str, Any]) -> dict[str, Any]:
    if len(clusters) > MAX_CLUSTERS:
        raise Invalid(Problem("clusters", f"A project can have at most {MAX_CLUSTERS} clusters."))
    collector, cleaned = Change(None, None), {}
    for name, entry in clusters.items():
        path = f"clusters.{name[:253]}"
        entry = {} if entry in (None, "") else entry
        if not isinstance(entry, dict):
            collector.refuse(path, 'Expected an object, such as {"hard": {"cpu": "2"}}.')
            continue
        for key in sorted(entry.keys() - {"hard"})[:10]:
            collector.refuse(f"{path}.{key[:253]}", f"{unknown_field(key, ['hard'])} Limits go inside 'hard'.")
        with collector.collecting():
            hard = entry.get("hard")
            cleaned[name] = {"hard": amounts.clean({} if hard in (None, "") else hard, f"{path}.hard")}
    if collector.problems:
        raise Invalid(*collector.problems)
    return cleaned
