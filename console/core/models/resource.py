"""What every resource has in common."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeVar

from django.db import models
from django.db.models import Q
from django.utils import timezone

from console.core.values import names
from console.core.values.conditions import BLOCKED, RECONCILED, Condition, find
from console.core.values.problems import Invalid, Problem
from console.core.values.secrets import SecretField

from .preconditions import Preconditions

if TYPE_CHECKING:
    from .people import Tenant, User

#: To "fill" an object is to create parts below it. For most kinds that is the same right as to change it.
Verb = Literal["view", "change", "fill"]
NOTHING = Q(pk__in=[])
#: Selects the rows for which `Reconciled.is_stuck` holds.
STUCK = Q(conditions__contains=[{"type": RECONCILED, "status": "False"}]) | Q(
    conditions__contains=[{"type": RECONCILED, "reason": BLOCKED}]
)
DEFAULT_TENANT = "default"
R = TypeVar("R", bound="Resource")


@dataclass
class Change:
    """One write, as validation sees it. With no actor, Moorage itself is writing."""

    actor: "User | None"
    old: Any
    problems: list[Problem] = field(default_factory=list)

    @property
    def by_superuser(self) -> bool:
        return self.actor is None or self.actor.is_superuser

    def refuse(self, field: str, message: str) -> None:
        self.problems.append(Problem(field, message))

    def is_sound(self, *fields: str) -> bool:
        return not any(problem.field.partition(".")[0] in fields for problem in self.problems)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        try:
            yield
        except Invalid as invalid:
            self.problems += invalid.problems


class ResourceQuerySet(models.QuerySet[R]):
    def for_user(self, user: "User", verb: Verb = "view") -> Self:
        """The one access filter, behind pages, API, admin, websockets and form choices."""
        if not user.is_active or (verb != "view" and not user.limits.may_write):
            return self.none()
        if user.limits.project_uid and not self.model.open_to_project_tokens:
            return self.none()
        return self if user.is_superuser else self.filter(self.model.granted(user, verb))

    def locked(self) -> Self:
        """Always in one order, so that two writers of many rows cannot deadlock."""
        return self.select_for_update(of=("self",), no_key=True).order_by("pk")

    def for_display(self) -> Self:
        rows = self.select_related(*self.model.shown_with) if self.model.shown_with else self
        return rows.defer(*self.model.shown_without) if self.model.shown_without else rows

    def for_lists(self) -> Self:
        return self.defer(*self.model.listed_without) if self.model.listed_without else self


class Resource(models.Model):
    #: The route's word, in pages and API alike.
    plural: ClassVar[str]
    #: The foreign key to the object that this one's route is below.
    parent_field: ClassVar[str | None] = None
    #: The columns that people write. A change to one raises the generation.
    spec_fields: ClassVar[tuple[str, ...]] = ()
    #: Those of them that cannot change after creation.
    fixed_fields: ClassVar[tuple[str, ...]] = ()
    #: Columns that `admit` works out, and that are saved with the spec.
    derived_fields: ClassVar[tuple[str, ...]] = ()
    #: Those that can still be edited during a deletion, since they may be what blocks it.
    mendable_fields: ClassVar[tuple[str, ...]] = ()
    #: A name is unique among the rows that share these.
    name_scope: ClassVar[tuple[str, ...]] = ()
    #: Relations that a row or an API object reads.
    shown_with: ClassVar[tuple[str, ...]] = ()
    #: Their columns that are read only when asked for, since they are slow to decrypt or parse.
    shown_without: ClassVar[tuple[str, ...]] = ()
    #: More such columns, which a reconciler needs and a list does not.
    listed_without: ClassVar[tuple[str, ...]] = ()
    #: Conditions for which True is not the healthy answer.
    inverted_conditions: ClassVar[frozenset[str]] = frozenset()
    #: Phases that come about with no write, so that no row has them stored.
    unstored_phases: ClassVar[tuple[str, ...]] = ()
    #: The phase while its finalizers run.
    deleting_phase: ClassVar[str] = "Removing"
    #: Whether `granted` keeps to the project in `user.limits`. A token with one sees no other kind.
    open_to_project_tokens: ClassVar[bool] = False
    #: Whether an edit or a deletion of one can take someone's access away. No large apply may keep that waiting.
    grants_access: ClassVar[bool] = False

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

    #: What a request expects of this row. The write that first locks it checks them, and empties the list.
    preconditions: list[Preconditions] | None = None

    class Meta:
        abstract = True
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return self.url()

    @classmethod
    def granted(cls, user: "User", verb: Verb) -> Q:
        """The rows open to a user who is not a superuser."""
        raise NotImplementedError

    @classmethod
    def may_be_created_by(cls, user: "User") -> bool:
        return user.is_superuser

    @classmethod
    def in_phase(cls, phase: str) -> Q:
        return Q(phase__iexact=phase)

    @classmethod
    def slow_columns(cls, relation: str = "") -> tuple[str, ...]:
        """Those that are slow to decrypt or parse; with a relation, for another kind's `shown_without`."""
        slow = (each.name for each in cls._meta.fields if isinstance(each, SecretField | models.JSONField))
        return tuple(f"{relation}__{name}" if relation else name for name in slow)

    @classmethod
    def noun(cls) -> str:
        return str(cls._meta.verbose_name)

    @classmethod
    def parent_model(cls) -> "type[Resource] | None":
        return cls._meta.get_field(cls.parent_field).related_model if cls.parent_field else None  # type: ignore[return-value]

    @staticmethod
    def validate_name(name: str) -> None:
        names.validate_dns_label(name)

    def fill_defaults(self, change: Change) -> None:
        """Runs before the fields are checked one by one."""

    def admit(self, change: Change) -> None:
        """Check the fields against each other and against other objects, under the tenant's lock."""

    def admit_deletion(self, actor: "User | None") -> None:
        """Raise Conflict if this cannot go."""

    def admit_force(self, actor: "User | None") -> None:
        """Raise Conflict if this actor may not give up on its deletion."""

    def compute_phase(self) -> str:
        return "Active"

    def is_open_to(self, user: "User", verb: Verb) -> bool:
        return type(self).objects.for_user(user, verb).filter(pk=self.pk).exists()

    def who_may(self, verb: Verb, refused: "User") -> str:
        """For the answer to someone who sees this, and may do no more."""
        return "a superuser" if refused.is_staff else "an administrator"

    def condition(self, type: str) -> Condition:
        return find(self.conditions, type)

    def url(self, below: str = "", **query: str) -> str:
        # Superusers are in the default tenant, so only objects outside it need to say where they are.
        if (tenant := self.owning_tenant) and "tenant" in self.lookup_scope() and tenant.name != DEFAULT_TENANT:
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
        """Those of its kind's tabs that have nothing to show for this one."""
        return ()

    @property
    def is_only_a_record(self) -> bool:
        """What it stands for is someone else's now, so its deletion runs no finalizer."""
        return False

    @property
    def delete_verb(self) -> str:
        return "Delete"

    @property
    def deletion_warning(self) -> str:
        return "This cannot be undone."

    @property
    def note(self) -> str:
        """The one line that best says why the object is not simply ready."""
        ready = self.condition("Ready")
        return "" if ready.status else ready.message

    @property
    def state(self) -> str:
        return self.deleting_phase if self.deleted_at else self.compute_phase()


class Reconciled(Resource):
    """A resource that a worker acts on. The loop's columns are explained in reconcile/loop.py."""

    #: Whether an edit may be the cure for its failing parts, which are then tried again.
    edits_reach_parts: ClassVar[bool] = True
    #: The start of a lookup, such as "cluster__", that leads to the cluster which its runs call.
    path_to_cluster: ClassVar[str | None] = None

    due_at = models.DateTimeField(null=True, editable=False, db_index=True)
    sent_at = models.DateTimeField(null=True, editable=False)
    lease = models.UUIDField(null=True, editable=False)
    lease_until = models.DateTimeField(null=True, editable=False, db_index=True)
    attempts = models.PositiveIntegerField(default=0, editable=False)
    halted = models.BooleanField(default=False, editable=False)
    observed_generation = models.PositiveBigIntegerField(default=0, editable=False)

    class Meta(Resource.Meta):
        abstract = True

    def forget_failures(self) -> dict[str, Any]:
        """The columns that Retry resets, beside the loop's own."""
        return {}

    @property
    def outcome(self) -> Condition:
        return self.condition(RECONCILED)

    @property
    def is_stuck(self) -> bool:
        """Its last run went wrong, or it waits on a part whose run did."""
        return self.outcome.status is False or self.outcome.reason == BLOCKED

    @property
    def note(self) -> str:
        return self.outcome.message.partition("\n")[0] or super().note

    @property
    def state(self) -> str:
        return "Failed" if self.halted and not self.deleted_at else super().state
