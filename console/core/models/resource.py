"""The base models of all resources, and the access filter."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeVar

from django.db import models
from django.db.models import Q
from django.utils import timezone

from console.core.db import batching
from console.core.values import names
from console.core.values.conditions import BLOCKED, RECONCILED, Condition, find
from console.core.values.problems import Conflict, Invalid, Problem
from console.core.values.secrets import SecretField

if TYPE_CHECKING:
    from .people import Tenant, User

#: To "fill" an object is to create children below it. For most kinds that is the same right as to change it.
Verb = Literal["view", "change", "fill"]
METADATA_FIELDS = ("labels", "annotations")
NOTHING = Q(pk__in=[])
#: Selects the rows for which `Reconciled.is_stuck` holds.
STUCK = Q(conditions__contains=[{"type": RECONCILED, "status": "False"}]) | Q(
    conditions__contains=[{"type": RECONCILED, "reason": BLOCKED}]
)
DEFAULT_TENANT = "default"
R = TypeVar("R", bound="Resource")


@dataclass
class Change:
    """One write, as `Resource.fill_defaults` and `Resource.admit` see it."""

    #: None when Moorage itself is writing.
    actor: "User | None"
    #: The stored object, or None for a creation.
    old: Any
    problems: list[Problem] = field(default_factory=list)

    @property
    def by_superuser(self) -> bool:
        return self.actor is None or self.actor.is_superuser

    def refuse(self, field: str, message: str) -> None:
        """Add a validation error for a model field. The write fails after all checks have run."""
        self.problems.append(Problem(field, message))

    def is_valid(self, *fields: str) -> bool:
        """Whether these fields have no errors so far, so that a further check can rely on them."""
        return not any(problem.field.partition(".")[0] in fields for problem in self.problems)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Add the problems of an `Invalid` that the block raises to this change."""
        try:
            yield
        except Invalid as invalid:
            self.problems += invalid.problems


@dataclass
class Preconditions:
    """The uid and resourceVersion that a writer expects the object to have. An empty value matches any."""

    uid: str = ""
    version: str = ""

    def check(self, obj: "Resource") -> None:
        if obj._state.adding and (self.uid or self.version):
            raise Conflict(f"A new {obj.noun()} has no uid or resourceVersion yet. Leave them out to create it.")
        if self.uid and self.uid.lower() != str(obj.pk):
            raise Conflict(f"The {obj.noun()} '{obj.name}' has another uid than the one that you read. Read it again.")
        if self.version and self.version != str(obj.resource_version):
            raise Conflict(f"The {obj.noun()} '{obj.name}' has changed since you read it. Read it again.")


class ResourceQuerySet(models.QuerySet[R]):
    def for_user(self, user: "User", verb: Verb = "view") -> Self:
        """Keep the rows on which the user has this right. Pages, API, admin, websockets and forms all use this."""
        if verb != "view" and not user.limits.may_write:
            return self.none()
        if verb == "view" and user.is_auditor:
            return self._allowed(user, lambda: self.model.access_filter(user.as_administrator(), verb))
        return self._allowed(user, lambda: self.model.access_filter(user, verb))

    def usable_by(self, user: "User") -> Self:
        """Keep the rows that the user may refer to from another object. To audit or view one is not always enough."""
        return self._allowed(user, lambda: self.model.use_filter(user))

    def _allowed(self, user: "User", policy: Callable[[], Q]) -> Self:
        if not user.is_active or (user.limits.project_uid and not self.model.open_to_project_tokens):
            return self.none()
        rows = self if self.model.internal is None else self.exclude(self.model.internal)
        return rows if user.is_superuser else rows.filter(policy())

    def locked(self) -> Self:
        """Lock the rows in primary key order, so that two writers of many rows cannot deadlock."""
        return self.select_for_update(of=("self",), no_key=True).order_by("pk")

    def one(self) -> R | None:
        """Return the only row, or None. Unlike `first`, it does not sort, which is slow to compile for a wide row."""
        return next(iter(self.order_by()[:1]), None)

    def for_display(self) -> Self:
        rows = self.select_related(*self.model.display_related) if self.model.display_related else self
        return rows.defer(*self.model.display_deferred) if self.model.display_deferred else rows

    def sharing_parent(self, parent: "Resource") -> list[R]:
        """Load rows that are all children of `parent`. They share its instance and its tenant's, with no join."""
        shared = {str(self.model.parent_field): parent, "tenant": parent.owning_tenant}
        joined = [path for path in self.model.display_related if path.partition("__")[0] not in shared]
        rows = self.select_related(None)
        children = list(rows.select_related(*joined) if joined else rows)
        for child in children:
            for name, instance in shared.items():
                setattr(child, name, instance)
        return children

    def for_lists(self) -> Self:
        return self.defer(*self.model.list_deferred) if self.model.list_deferred else self


class Resource(models.Model):
    """An object with a spec that people write and a status that Moorage writes, in separate columns.

    Most kinds subclass `TenantResource`, and also `Reconciled` if a worker acts on them. `console.core.kinds.Kind`
    lists all the steps of adding one. A subclass sets `plural` and `spec_fields`, derives its `Meta` from the base's,
    and adds a unique constraint on `name` and the columns of `name_scope`.

    Do not call `save()` or `delete()`. Write the spec with `resource.writes`, write status with `resource.status`, and
    delete with `resource.deletion`. A write of the spec holds the tenant's lock and calls, in this order:

    1. `may_be_created_by` for a new object, or the `access_filter` filter for an existing one;
    2. `fill_defaults`;
    3. `validate_name`, and the validators of the model's fields;
    4. `admit`.

    Forms and serializers hold no rules, so these hooks apply alike to pages, API, admin and apply. They also run for
    dry runs and form validation: they must make no network call and have no effect outside the transaction.
    """

    #: The kind's word in URLs, for pages and API alike, such as "nodepools".
    plural: ClassVar[str]
    #: The name of the foreign key to the parent. A child's URL is below its parent's, and its list is a tab there.
    parent_field: ClassVar[str | None] = None
    #: The columns that people write. A change to one raises the generation.
    spec_fields: ClassVar[tuple[str, ...]] = ()
    #: The spec fields that cannot change after creation.
    fixed_fields: ClassVar[tuple[str, ...]] = ()
    #: Columns that `fill_defaults` or `admit` computes, and that are saved with the spec.
    derived_fields: ClassVar[tuple[str, ...]] = ()
    #: The spec fields that can still be edited during a deletion, since they may be what blocks it.
    editable_while_deleting: ClassVar[tuple[str, ...]] = ()
    #: A name is unique among the rows that share these fields.
    name_scope: ClassVar[tuple[str, ...]] = ()
    #: The relations that a list row or the serializer reads, for `select_related`.
    display_related: ClassVar[tuple[str, ...]] = ()
    #: Columns of those relations to defer, since they are slow to decrypt or parse.
    display_deferred: ClassVar[tuple[str, ...]] = ()
    #: More columns to defer in lists only, since a reconciler needs them.
    list_deferred: ClassVar[tuple[str, ...]] = ()
    #: The condition types for which False is healthy.
    inverted_conditions: ClassVar[frozenset[str]] = frozenset()
    #: Phases that begin without a write, such as Expired, so that no row stores them. See `in_phase`.
    unstored_phases: ClassVar[tuple[str, ...]] = ()
    #: The phase while its finalizers run.
    deleting_phase: ClassVar[str] = "Removing"
    #: Whether `access_filter` respects the project in `user.limits`. A token for one project sees only such kinds.
    open_to_project_tokens: ClassVar[bool] = False
    #: Whether an edit or a deletion can revoke someone's access. Such a write preempts a large apply.
    grants_access: ClassVar[bool] = False
    #: The rows that only stand behind objects of another kind, and that nobody sees.
    internal: ClassVar[Q | None] = None

    uid = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    name = models.CharField(max_length=253)
    labels = models.JSONField(default=dict, blank=True, validators=[names.validate_labels])
    annotations = models.JSONField(default=dict, blank=True, validators=[names.validate_annotations])
    generation = models.PositiveBigIntegerField(default=1, editable=False)
    resource_version = models.PositiveBigIntegerField(default=1, editable=False)
    created_at = models.DateTimeField("created", default=timezone.now, editable=False)
    deleted_at = models.DateTimeField(null=True, editable=False)

    conditions = models.JSONField(default=list, editable=False)
    # A copy of `state`, for the database to filter and count by.
    phase = models.CharField(max_length=32, default="", editable=False)
    # Rises with every change, status included, so that a page never puts an old row over a newer one.
    revision = models.PositiveBigIntegerField(default=1, editable=False)

    objects = ResourceQuerySet.as_manager()

    #: What a request expects of this row. The first write that locks the row checks them, and empties the list.
    preconditions: list[Preconditions] | None = None

    class Meta:
        abstract = True
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return self.url()

    @classmethod
    def access_filter(cls, user: "User", verb: Verb) -> Q:
        """Return a filter for the rows on which this user has the right `verb`. It is not called for superusers.

        This is the kind's whole access policy: `for_user` applies it everywhere. Return `NOTHING` for no access. It
        needs no case for auditors, who view whatever an administrator does.
        """
        raise NotImplementedError

    @classmethod
    def use_filter(cls, user: "User") -> Q:
        """Return a filter for the rows that this user's writes may refer to. By default, those that they can view."""
        return cls.access_filter(user, "view")

    @classmethod
    def may_be_created_by(cls, user: "User") -> bool:
        """Whether the user may create objects of this kind. A child also needs the right to fill its parent."""
        return user.is_superuser

    @classmethod
    def in_phase(cls, phase: str) -> Q:
        """Return the filter behind `?phase=`. Override it for `unstored_phases`."""
        return Q(phase__iexact=phase)

    @classmethod
    def slow_columns(cls, relation: str = "") -> tuple[str, ...]:
        """List the columns that are slow to decrypt or parse. With `relation`, prefix them for `display_deferred`."""
        slow = (column.name for column in cls._meta.fields if isinstance(column, SecretField | models.JSONField))
        return tuple(f"{relation}__{name}" if relation else name for name in slow)

    @classmethod
    def noun(cls) -> str:
        return str(cls._meta.verbose_name)

    @classmethod
    def parent_model(cls) -> "type[Resource] | None":
        return cls._meta.get_field(cls.parent_field).related_model if cls.parent_field else None  # type: ignore[return-value]

    @staticmethod
    def validate_name(name: str) -> None:
        """Raise ValidationError if a new object cannot have this name."""
        names.validate_dns_label(name)

    def fill_defaults(self, change: Change) -> None:
        """Set defaults and normalize the spec. This runs before validation, so any field may still be invalid."""

    def admit(self, change: Change) -> None:
        """Validate the spec: the fields against each other, against `change.old` and against other objects.

        Report each error with `change.refuse(field, message)`, so that the user sees them all at once. This runs even
        if a field has failed its own validators, so ask `change.is_valid(field)` before relying on one. The tenant's
        lock is held, so a rule that spans objects cannot be raced. Of the columns that are set here, an edit saves only
        `spec_fields` and `derived_fields`.
        """

    def admit_deletion(self, actor: "User | None") -> None:
        """Raise Conflict if the object cannot be deleted now. Foreign keys with PROTECT are checked separately."""

    def admit_force(self, actor: "User | None") -> None:
        """Raise Conflict if this actor may not force the object's deletion."""

    def compute_phase(self) -> str:
        """Return the phase, such as Ready, from the object's conditions and columns. Each write stores a copy."""
        return "Active"

    def is_accessible_to(self, user: "User", verb: Verb) -> bool:
        rows = type(self).objects
        return batching.cached(
            (verb, self, user.cache_key), lambda: rows.for_user(user, verb).filter(pk=self.pk).exists()
        )

    def is_usable_by(self, user: "User | None") -> bool:
        return user is None or type(self).objects.usable_by(user).filter(pk=self.pk).exists()

    def is_deletable_by(self, user: "User") -> bool:
        """Whether a user who may change the object may also delete it."""
        return True

    def may_revoke_access(self) -> bool:
        """Whether a write of this object, now, could take someone's access away."""
        return self.grants_access

    def changed_from(self, old: Self) -> set[str]:
        fields = (*self.spec_fields, *METADATA_FIELDS)
        return {name for name in fields if old.serializable_value(name) != self.serializable_value(name)}

    def required_role(self, verb: Verb, refused: "User") -> str:
        """Name the role that has this right, for the error message to a user who can only view the object."""
        return "a superuser" if refused.is_staff else "an administrator"

    def condition(self, type: str) -> Condition:
        return find(self.conditions, type)

    def url(self, below: str = "", **query: str) -> str:
        # Superusers are in the default tenant, so only objects outside it need to say where they are.
        tenant = self.owning_tenant
        if tenant and "tenant" in self.lookup_scope() and tenant.name != DEFAULT_TENANT:
            query["tenant"] = tenant.name
        search = "&".join(f"{key}={value}" for key, value in query.items())
        return self.path + (f"{below}/" if below else "") + (f"?{search}" if search else "")

    @classmethod
    def lookup_scope(cls) -> tuple[str, ...]:
        parent = cls.parent_model()
        return parent.name_scope if parent else cls.name_scope

    @property
    def kind(self) -> str:
        return type(self).__name__

    @property
    def path(self) -> str:
        return f"{self.parent.path if self.parent else '/'}{self.plural}/{self.name}/"

    @property
    def parent(self) -> "Resource | None":
        return getattr(self, self.parent_field) if self.parent_field else None

    @property
    def parent_name(self) -> str:
        return self.parent.name if self.parent else ""

    @property
    def owning_tenant(self) -> "Tenant | None":
        return None

    @property
    def hidden_tabs(self) -> tuple[str, ...]:
        """The path words of the kind's tabs that have nothing to show for this object."""
        return ()

    @property
    def is_unmanaged(self) -> bool:
        """Whether Moorage no longer manages the real thing, as after a release. Its deletion then runs no finalizer."""
        return False

    @property
    def is_permanent(self) -> bool:
        """Whether `admit_deletion` refuses it whatever else changes. Its page then has no Delete button."""
        return False

    @property
    def delete_verb(self) -> str:
        return "Delete"

    @property
    def deletion_warning(self) -> str:
        return "This cannot be undone."

    @property
    def status_message(self) -> str:
        """The one line that best explains why the object is not ready."""
        ready = self.condition("Ready")
        return "" if ready.status else ready.message

    @property
    def state(self) -> str:
        return self.deleting_phase if self.deleted_at else self.compute_phase()


class Reconciled(Resource):
    """A resource that a worker acts on. Register its reconciler with `console.core.reconcile.loop.register`.

    Every write of the spec wakes the reconciler. The columns here belong to that loop, which explains them.
    """

    #: Whether an edit also retries the object's failing children, since it may be their fix.
    edits_retry_children: ClassVar[bool] = True
    #: The lookup prefix, such as "cluster__", of the cluster that the reconciler calls. The fair queue groups by it.
    path_to_cluster: ClassVar[str | None] = None
    #: The rows that the periodic resync wakes.
    resynced: ClassVar[models.Q] = models.Q()

    due_at = models.DateTimeField(null=True, editable=False, db_index=True)
    sent_at = models.DateTimeField(null=True, editable=False)
    lease = models.UUIDField(null=True, editable=False)
    lease_until = models.DateTimeField(null=True, editable=False, db_index=True)
    attempts = models.PositiveIntegerField(default=0, editable=False)
    halted = models.BooleanField(default=False, editable=False)
    observed_generation = models.PositiveBigIntegerField(default=0, editable=False)

    class Meta(Resource.Meta):
        abstract = True

    def fields_reset_by_retry(self) -> dict[str, Any]:
        """Return the column values that Retry resets, in addition to the loop's own."""
        return {}

    @property
    def outcome(self) -> Condition:
        return self.condition(RECONCILED)

    @property
    def is_stuck(self) -> bool:
        """Whether the last run failed, or the object waits for a child whose run failed."""
        return self.outcome.status is False or self.outcome.reason == BLOCKED

    @property
    def status_message(self) -> str:
        return self.outcome.message.partition("\n")[0] or super().status_message

    @property
    def state(self) -> str:
        return "Failed" if self.halted and not self.deleted_at else super().state
