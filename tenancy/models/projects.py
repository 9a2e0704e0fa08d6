"""Projects: the tree, who reaches into it, and its limits."""

import json
import secrets
import uuid
from functools import cached_property
from typing import Any, ClassVar

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.core.exceptions import PermissionDenied
from django.db import connection, models
from django.db.models import Max, Q

from clusters.models import Cluster
from console.core.models import NOTHING, Change, ResourceQuerySet, TenantResource, User, Verb
from console.core.values import groups
from console.core.values.problems import Conflict, Invalid, Problem, no_such, unknown_field
from tenancy.values import amounts, quota_rules
from tenancy.values import container_defaults as defaults
from tenancy.values.quota_rules import Limits, Share

from .base import Lockable, admit_people, edited, people_field, tidy_names
from .networks import isolation_on

MAX_DEPTH = 32
MAX_CLUSTERS = 500
PEOPLE_FIELDS = ("members", "viewers", "member_groups", "viewer_groups")
MANAGERS = "an administrator, or a member of a project above it,"
# By hand, since the ORM takes ten times as long to build this as PostgreSQL takes to answer it.
# An emigration holds room in its destination until the new record does.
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


def listing(user: User, verb: Verb = "view") -> Q:
    """The projects that themselves give the user this right, by name or through a group."""
    found = NOTHING
    for role in ("member", "viewer") if verb == "view" else ("member",):
        found |= Q(**{f"{role}s__contains": [user.name]})
        if user.groups:
            found |= Q(**{f"{role}_groups__overlap": user.groups})
    return Q(found, tenant=user.tenant_id)


def reach(user: User, lineage: str, verb: Verb) -> Q:
    """The rows whose `lineage` column passes through a project that lists the user, and through their token's."""
    within = Q(**{f"{lineage}__contains": [user.limits.project_uid]}) if user.limits.project_uid else Q()
    if within and user.limits.counts_as_member:
        return within
    own = Project.objects.filter(listing(user, verb)).order_by().values("pk")
    return within & Q(**{f"{lineage}__overlap": own})


class Project(Lockable):
    plural = "projects"
    grants_access = True
    finalizer = "project"
    spec_fields = (
        *("display_name", "parent_project", *PEOPLE_FIELDS),
        *("clusters", "container_defaults", "network_isolation", "locked"),
    )
    derived_fields = ("lineage", "removed_users", "removed_groups")
    mendable_fields = PEOPLE_FIELDS
    shown_with = ("tenant", "parent_project")
    open_to_project_tokens = True

    display_name = models.CharField(max_length=200, blank=True)
    parent_project = models.ForeignKey(
        "self", null=True, blank=True, on_delete=models.CASCADE, related_name="children", verbose_name="parent"
    )
    members = people_field()
    viewers = people_field()
    member_groups = groups.field()
    viewer_groups = groups.field()
    #: {cluster name: {"hard": {resource: quantity}}}
    clusters = models.JSONField("limits", default=dict, blank=True)
    container_defaults = models.JSONField(default=dict, blank=True)
    network_isolation = models.BooleanField(
        "isolate its namespaces", default=False, help_text="Their pods take traffic only from this project's pods."
    )

    #: The keys of the projects from the top of the tree down to this one.
    lineage = ArrayField(models.UUIDField(), default=list, editable=False)
    #: Those who lost a role here while a sub-project still gave them one, until someone decides on that.
    removed_users = people_field(editable=False)
    removed_groups = groups.field(editable=False)
    allocated = models.JSONField(default=dict, editable=False)
    consumed = models.JSONField(default=dict, editable=False)

    class Meta(Lockable.Meta):
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="project_name")]
        indexes = [GinIndex(fields=[name], name=f"project_{name}") for name in ("lineage", *PEOPLE_FIELDS)]

    @classmethod
    def granted(cls, user: User, verb: Verb) -> Q:
        if user.administers:
            return super().granted(user, verb)
        # A project itself is changed from above, so that its own members cannot raise its limits.
        return reach(user, "parent_project__lineage" if verb == "change" else "lineage", verb)

    @classmethod
    def may_be_created_by(cls, user: User) -> bool:
        return user.is_staff or cls.objects.for_user(user, "fill").exists()

    def who_may(self, verb: Verb, refused: User) -> str:
        return MANAGERS if verb == "change" else "its members"

    def fill_defaults(self, change: Change) -> None:
        if self.display_name and not self.name:
            self.name = f"prj-{secrets.token_hex(4)}"
        self.members, self.viewers = tidy_names(self.members), tidy_names(self.viewers)
        self.member_groups, self.viewer_groups = groups.tidy(self.member_groups), groups.tidy(self.viewer_groups)
        with change.collecting():
            self.clusters = _cleaned(self.clusters)
        with change.collecting():
            self.container_defaults = defaults.clean(self.container_defaults)

    def admit(self, change: Change) -> None:
        old: Project | None = change.old
        for field in ("members", "viewers"):
            admit_people(self, field, change)
        for name in sorted(set(self.members) & set(self.viewers))[:10]:
            change.refuse("viewers", f"{name} is a member already. List a person once.")
        for name in sorted(set(self.member_groups) & set(self.viewer_groups))[:10]:
            change.refuse("viewer_groups", f"{name} is a member group already. List a group once.")
        is_placed = old is None or old.parent_project_id != self.parent_project_id
        parent = old.parent_project if old else None
        if is_placed:
            parent = Project.objects.filter(pk=self.parent_project_id).first() if self.parent_project_id else None
            self._admit_place(parent, change)
        if old and change.actor and old.parent_project and not self._only_revokes(old):
            old.parent_project.require_open()
        if change.is_sound("clusters", "parent_project") and (is_placed or (old and old.clusters != self.clusters)):
            self._admit_limits(parent, change)
        if self.network_isolation and change.is_sound("clusters", "parent_project"):
            self._admit_isolation(change)
        if old and change.is_sound(*PEOPLE_FIELDS):
            self._note_removals(old)

    def admit_deletion(self, actor: User | None) -> None:
        from .emigrations import NsEmigration

        if self.parent_project:
            self.parent_project.require_unlocked()
        for locked in self.subtree.filter(locked=True)[:1]:
            locked.require_unlocked()
        for relation in ("namespaces", "imagenamespaces", "chartgroups"):
            part_model = getattr(self, relation).model
            for locked in part_model.objects.filter(project__in=self.subtree, locked=True)[:1]:
                locked.require_unlocked()
        for adopted in self.namespaces.model.objects.for_display().filter(project__in=self.subtree, adopted=True):
            adopted.require_release_by(actor)
        NsEmigration.require_none(Q(project__in=self.subtree) | Q(destination__in=self.subtree))

    def compute_phase(self) -> str:
        return {True: "Active", False: "Failed", None: "Pending"}[self.condition("Ready").status]

    def require_unlocked(self) -> None:
        if holder := self.lock_holder:
            Lockable.require_unlocked(holder)

    def require_open(self) -> None:
        """Its sub-projects and parts can be written only while neither it nor a project above is locked or going."""
        closed = list(self.ancestry.filter(Q(locked=True) | Q(deleted_at__isnull=False)).order_by("lineage__len"))
        for project in closed:
            Lockable.require_unlocked(project)
        if closed:
            raise Conflict(f"The project '{closed[0]}' is being deleted.")

    def shares(self, without: uuid.UUID | None = None) -> list[Share]:
        """All that draws on its limits, but for the object with that key. What is being deleted draws nothing."""
        with connection.cursor() as cursor:
            cursor.execute(SHARES, {"project": self.pk, "without": without})
            return [Share(holder, _hard_of(json.loads(clusters))) for holder, clusters in cursor]

    def misfits(self, asked: Limits, without: uuid.UUID | None = None) -> list[quota_rules.Misfit]:
        return list(quota_rules.misfits_within(asked, self.name, self.limits, self.shares(without)))

    def roles(self) -> dict[str, tuple[str, "Project"]]:
        """By user name: the best role held here, and the highest project that gives it."""
        line = list(self.ancestry.for_display().order_by("-lineage__len"))
        viewers = {name: ("viewer", project) for project in line for name in project.people("viewer")}
        return viewers | {name: ("member", project) for project in line for name in project.people("member")}

    def people(self, role: str) -> list[str]:
        """The names of those to whom it gives this role itself, whether by name or through a group."""
        named, grouped = getattr(self, f"{role}s"), getattr(self, f"{role}_groups")
        users = User.objects.filter(tenant=self.tenant_id, groups__overlap=grouped)
        return [*named, *(users.values_list("name", flat=True) if grouped else ())]

    def still_listing(self, *, user: User | None = None, group: str = "") -> ResourceQuerySet["Project"]:
        """The projects below it that give a user or a group a role which it does not give them itself."""
        if user:
            name, held = user.name, set(user.groups)
        else:
            name, held = "", {group}
        if name in self.members or held & set(self.member_groups):
            return Project.objects.none()
        is_viewer = name in self.viewers or held & set(self.viewer_groups)
        found = NOTHING
        for role in ("member",) if is_viewer else ("member", "viewer"):
            found |= Q(**{f"{role}s__contains": [name]}) | Q(**{f"{role}_groups__overlap": sorted(held)})
        return self.subtree.exclude(pk=self.pk).filter(found)

    @property
    def limits(self) -> Limits:
        return _hard_of(self.clusters)

    @property
    def ancestry(self) -> ResourceQuerySet["Project"]:
        """It and all above it."""
        return Project.objects.filter(pk__in=self.lineage)

    @property
    def lock_holder(self) -> "Project | None":
        """The highest locked project among it and those above it. A lock covers all below it."""
        if self.parent_project_id is None:
            return self if self.locked else None
        return self.ancestry.for_display().filter(locked=True).order_by("lineage__len").first()

    @property
    def subtree(self) -> ResourceQuerySet["Project"]:
        """It and all below it."""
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
        return "All that runs or is stored in the project and in those below it will be lost."

    def _only_revokes(self, old: "Project") -> bool:
        """No lock may keep someone's access alive."""
        return (
            edited(old, self) <= set(PEOPLE_FIELDS)
            and set(self.members) <= set(old.members)
            and set(self.viewers) <= {*old.members, *old.viewers}
            and set(self.member_groups) <= set(old.member_groups)
            and set(self.viewer_groups) <= {*old.member_groups, *old.viewer_groups}
        )

    def _note_removals(self, old: "Project") -> None:
        def lost(field: str) -> set[str]:
            return set(getattr(old, field)) - set(getattr(self, field))

        if not (edited(old, self) & set(PEOPLE_FIELDS) and old.children.exists()):
            return
        users = User.objects.filter(name__in={*old.removed_users, *lost("members"), *lost("viewers")})
        self.removed_users = [user.name for user in users if self.still_listing(user=user).exists()]
        names = sorted({*old.removed_groups, *lost("member_groups"), *lost("viewer_groups")})
        self.removed_groups = [name for name in names if self.still_listing(group=name).exists()]

    def _admit_isolation(self, change: Change) -> None:
        """Where it is on already, the attention list has it, and other edits go through."""
        was_on = change.old and change.old.network_isolation
        added = self.clusters.keys() - (change.old.clusters.keys() if was_on else ())
        for verdict in isolation_on(self.tenant_id, added).values():
            if verdict.status is False:
                remedy = "Install a network that does, such as Calico or Cilium, or leave isolation off."
                change.refuse("network_isolation", f"{verdict.message} {remedy}")

    def _admit_place(self, parent: "Project | None", change: Change) -> None:
        actor, old = change.actor, change.old
        if parent is None:
            if actor and not actor.is_staff:
                raise PermissionDenied("Only an administrator can put a project at the top. Choose a parent.")
        elif parent.tenant_id != self.tenant_id or (actor and not parent.is_open_to(actor, "view")):
            return change.refuse("parent_project", no_such("project", parent.name))
        elif actor and not parent.is_open_to(actor, "fill"):
            raise PermissionDenied(f"Only its members can put a project below '{parent.name}'.")
        elif self.pk in parent.lineage:
            cause = "itself" if parent.pk == self.pk else f"'{parent.name}', which is below it"
            return change.refuse("parent_project", f"This would form a cycle: a project cannot go below {cause}.")
        else:
            parent.require_open()
        self.lineage = [*(parent.lineage if parent else ()), self.pk]
        below = self.subtree.aggregate(deepest=Max("lineage__len"))["deepest"] - len(old.lineage) if old else 0
        if len(self.lineage) + below > MAX_DEPTH:
            change.refuse("parent_project", f"Projects nest at most {MAX_DEPTH} deep.")

    def _admit_limits(self, parent: "Project | None", change: Change) -> None:
        misfits = parent.misfits(self.limits, without=self.pk) if parent else self._unshareable(change)
        if change.old:
            misfits += quota_rules.misfits_around(self.limits, self.shares())
        for misfit in misfits:
            resource = f".hard.{misfit.resource}" if misfit.resource else ""
            change.refuse(f"clusters.{misfit.cluster}{resource}", misfit.message)

    def _unshareable(self, change: Change) -> list[quota_rules.Misfit]:
        added = self.clusters.keys() - (change.old.clusters if change.old else {}).keys()
        rows = Cluster.objects.filter(tenant=self.tenant, name__in=added, deleted_at=None)
        is_local = dict(rows.values_list("name", "superuser_only"))
        local = "It runs on the console's own machine, so only a superuser can share it."
        return [
            quota_rules.Misfit(name, "", local if name in is_local else no_such("cluster", name))
            for name in sorted(added)
            if name not in is_local or (is_local[name] and not change.by_superuser)
        ]


class ProjectPart(TenantResource):
    """Lives below a project. Its members change it, and its viewers see it."""

    parent_field = "project"
    name_scope: ClassVar[tuple[str, ...]] = ("project",)
    shown_with: ClassVar[tuple[str, ...]] = ("tenant", "project__tenant")
    open_to_project_tokens = True

    project = models.ForeignKey(Project, on_delete=models.CASCADE, related_name="%(class)ss")

    class Meta(TenantResource.Meta):
        abstract = True
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="%(class)s_name")]

    @classmethod
    def granted(cls, user: User, verb: Verb) -> Q:
        return super().granted(user, verb) if user.administers else reach(user, "project__lineage", verb)

    @classmethod
    def may_be_created_by(cls, user: User) -> bool:
        return True  # the project decides

    def who_may(self, verb: Verb, refused: User) -> str:
        return "the project's members"

    def current_project(self, change: Change) -> Project:
        """As read under the lock; an edited object may have been read before it."""
        return change.old.project if change.old else self.project


def _hard_of(clusters: dict[str, Any]) -> Limits:
    return {name: entry["hard"] for name, entry in clusters.items()}


def _cleaned(clusters: dict[str, Any]) -> dict[str, Any]:
    if len(clusters) > MAX_CLUSTERS:
        raise Invalid(Problem("clusters", f"A project can have at most {MAX_CLUSTERS} clusters."))
    found, cleaned = Change(None, None), {}
    for name, entry in clusters.items():
        path, entry = f"clusters.{name[:253]}", {} if entry in (None, "") else entry
        if not isinstance(entry, dict):
            found.refuse(path, 'Expected an object, such as {"hard": {"cpu": "2"}}.')
            continue
        for key in sorted(entry.keys() - {"hard"})[:10]:
            found.refuse(f"{path}.{key[:253]}", f"{unknown_field(key, ['hard'])} Limits go inside 'hard'.")
        with found.collecting():
            hard = entry.get("hard")
            cleaned[name] = {"hard": amounts.clean({} if hard in (None, "") else hard, f"{path}.hard")}
    if found.problems:
        raise Invalid(*found.problems)
    return cleaned
