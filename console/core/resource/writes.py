"""The one write path. Pages, API, admin and reconcilers all change specs through here."""

import copy
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import IntegrityError, transaction
from django.db.models import ForeignKey, Q
from django.dispatch import Signal
from django.http import Http404

from console.core.db import batching, bulk, locks
from console.core.live import publish
from console.core.models import Change, Event, GivesRoles, Reconciled, Resource, Tenant, TenantResource, User, Verb
from console.core.models.resource import METADATA_FIELDS, Preconditions
from console.core.values.conditions import RECONCILED, Condition, merge
from console.core.values.problems import REQUIRED, Conflict, Invalid, Problem, no_such
from console.core.values.token_limits import READ_ONLY

from . import changes, frozen
from .queue import wake, wake_all, wake_new

R = TypeVar("R", bound=Resource)
FAILURE_FIELDS = ("halted", "attempts", "conditions")

#: Sent inside the transaction that creates, changes, marks or drops `obj`. For an edit, `before` is the old object.
#: `actor` is the user who saved it, if any.
written = Signal()


def tenant_lock(obj: Resource) -> AbstractContextManager[None]:
    """Open a transaction in which nobody else writes a spec in the object's tenant.

    Writes take milliseconds and make no network call, so one lock can guard every rule that spans objects.
    """
    is_new = obj._state.adding
    owner = (obj.parent or obj) if is_new else obj
    tenant_uid = obj.pk if isinstance(obj, Tenant) else getattr(owner, "tenant_id", None)
    return locks.tenant(tenant_uid, is_urgent=not is_new and obj.may_revoke_access())


@contextmanager
def dry_run() -> Iterator[None]:
    """Open a transaction that is rolled back. Workers and pages are notified only on commit, so they see nothing."""
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


@contextmanager
def editing(actor: User | None, obj: R) -> Iterator[R]:
    """Lock and yield the current object, for a change that builds on its current values."""
    with tenant_lock(obj):
        yield locked(actor, obj)


def locked(actor: User | None, obj: R, verb: Verb = "change") -> R:
    """Reread and lock a row that the actor may change."""
    rows = obj.__class__.objects.for_display().locked().filter(pk=obj.pk).order_by()
    for current in rows.for_user(actor, verb) if actor else rows:
        while obj.preconditions:
            obj.preconditions.pop().check(current)
        if actor:
            frozen.refuse(current, verb)
        return current
    raise _access_error(actor, obj, verb)


def require_change(actor: User, obj: Resource, verb: Verb = "change") -> None:
    if not obj.is_accessible_to(actor, verb):
        raise _access_error(actor, obj, verb)


def require_create(actor: User | None, obj: Resource) -> None:
    if obj.parent and obj.parent_field:
        with tenant_lock(obj):
            parent = locked(actor, obj.parent, "fill")
        if parent.deleted_at:
            raise _being_deleted(parent)
        setattr(obj, obj.parent_field, parent)
        if isinstance(obj, TenantResource) and isinstance(parent, TenantResource):
            if obj.tenant_id not in (None, parent.tenant_id):
                raise Invalid(Problem("tenant", f"This must be the tenant of the {parent.noun()}."))
            obj.tenant = parent.tenant
    if actor is None:
        return
    may_create = batching.cached(("create", type(obj), actor.cache_key), lambda: obj.may_be_created_by(actor))
    if not (actor.limits.may_write and may_create):
        raise PermissionDenied(f"You may not create {obj._meta.verbose_name_plural}.")
    tenant = obj.owning_tenant
    if tenant and not tenant.is_accessible_to(actor, "view"):
        raise Http404(no_such("tenant", tenant.name))


def check(actor: User | None, obj: Resource, version: int | None = None) -> Change:
    """Run all of `save` but the write itself. This fills in the object's defaults."""
    with tenant_lock(obj):
        return _admit(Change(actor, None if obj._state.adding else locked(actor, obj)), obj, version)


def save(actor: User | None, obj: R, version: int | None = None, *, reason: str = "") -> R:
    """Check access, validate, save, raise the generation, record an event and wake the reconciler.

    An `actor` of None is Moorage itself. `version` is the expected resourceVersion. `reason` replaces the list of
    changed fields in the event.
    """
    with tenant_lock(obj):
        return _save(Change(actor, None if obj._state.adding else locked(actor, obj)), obj, version, reason)


def edit(actor: User | None, obj: R, alter: Callable[[R], int | None], *, reason: str = "") -> R:
    """Lock, alter and save an object with one read. `alter` may return the resourceVersion that it expects."""
    with editing(actor, obj) as current:
        edited = copy.copy(current)
        for name in (*obj.spec_fields, *METADATA_FIELDS):
            value = current.__dict__.get(name)
            if isinstance(value, dict | list):
                setattr(edited, name, copy.deepcopy(value))
        return _save(Change(actor, current), edited, alter(edited), reason)


def retry(actor: User | None, obj: Reconciled) -> Reconciled:
    with editing(actor, obj) as current:
        frozen.refuse(current, "save")
        Event.record(current, "Retried", "Asked for another try", actor=actor)
        type(obj).objects.filter(pk=obj.pk).update(**current.fields_reset_by_retry())
        if isinstance(current.parent, Reconciled) and current.parent.halted:
            resume(locked(None, current.parent))
        resume(locked(None, current))
        return locked(None, current)


def change_own_password(user: User, password: str) -> None:
    with editing(None, user) as current:
        before = copy.copy(current)
        current.set_password(password)
        _update(current, current, ["password"])
        differences = changes.between(before, current, ["password"])
        Event.record(current, "Updated", "Changed password", actor=user, changes=differences)
        announce(current)
    user.password = current.password


def resume(obj: Reconciled) -> None:
    """Wake an object and its failing children, and lift any halt or back-off."""
    if obj.halted or obj.attempts:
        _reset_failure(obj)
        store(obj, *FAILURE_FIELDS)
        announce(obj)
    wake(obj)
    for relation in obj._meta.related_objects:
        model = relation.related_model
        if isinstance(model, type) and issubclass(model, Reconciled) and model.parent_field == relation.field.name:
            children = model.objects.for_display().filter(**{relation.field.name: obj})
            failed = list(children.locked().filter(Q(halted=True) | Q(attempts__gt=0)))  # there may be thousands
            for row in failed:
                _reset_failure(row)
                row.phase, row.revision = row.state, row.revision + 1
            bulk.update([(row, (*FAILURE_FIELDS, "phase", "revision")) for row in failed])
            publish.changed(failed)
            wake_all(model.objects.filter(pk__in=[row.pk for row in failed]))


def _reset_failure(obj: Reconciled) -> None:
    obj.conditions = merge(obj.conditions, [Condition(RECONCILED, None, "Queued", "Trying again.")])
    obj.halted, obj.attempts = False, 0


def store(obj: Resource, *fields: str) -> None:
    """Write some columns of a locked row."""
    obj.phase = obj.state
    obj.revision += 1
    obj.save(update_fields=[*fields, "phase", "revision"])


def announce(obj: Resource, *, listed: bool = False, before: Resource | None = None, actor: User | None = None) -> None:
    """Notify the reconciler, open pages and signal receivers of a write. `listed` means created or deleted."""
    if isinstance(obj, Reconciled) and listed and not obj.deleted_at:
        wake_new(obj)
    elif isinstance(obj, Reconciled):
        wake(obj)
    if isinstance(obj, User):
        publish.access_changed(obj)
    elif isinstance(obj, GivesRoles) and isinstance(before, GivesRoles):
        lost = (role for role in obj.ROLES if _differences(before, obj, (role.users_field, role.groups_field)))
        for user in {user for role in lost for user in before.holders(role)}:
            publish.access_changed(user)
    publish.changed([obj], listed=listed)
    written.send(type(obj), obj=obj, before=before, actor=actor)


def _admit(change: Change, obj: Resource, version: int | None) -> Change:
    if change.old:
        _check_editable(change.old, obj, version)
        for name in obj.derived_fields:  # the object may have been read before a reconciler wrote these
            setattr(obj, name, getattr(change.old, name))
    else:
        require_create(change.actor, obj)
    _normalize_choices(obj)
    obj.fill_defaults(change)
    _check_name(obj, change)
    _check_fields(obj, change)
    obj.admit(change)
    if change.problems:
        raise Invalid(*change.problems)
    if change.actor:
        frozen.refuse(obj, "save")
    return change


def _save(change: Change, obj: R, version: int | None, reason: str) -> R:
    old = _admit(change, obj, version).old
    before = copy.copy(old)
    if old is None:
        obj.phase = obj.state
        _insert(obj, change)
        differences = changes.between(None, obj, (*obj.spec_fields, *METADATA_FIELDS))
        Event.record(obj, "Created", "Created", actor=change.actor, changes=differences)
    elif changed := _differences(old, obj, (*obj.spec_fields, *METADATA_FIELDS)):
        differences = changes.between(old, obj, changed)
        obj = _update(old, obj, changed)
        labels = ", ".join(str(obj._meta.get_field(name).verbose_name) for name in changed)  # type: ignore[union-attr]
        Event.record(obj, reason or "Updated", reason or f"Changed {labels}", actor=change.actor, changes=differences)
    else:
        return old
    announce(obj, listed=old is None, before=before, actor=change.actor)
    return obj


def _insert(obj: Resource, change: Change) -> None:
    """Insert a row. The tenant's lock cannot guard a name that is unique across tenants, so that is checked again."""
    try:
        with transaction.atomic(savepoint=not obj.name_scope):
            obj.save(force_insert=True)
    except IntegrityError:
        if not obj.name_scope:
            _check_name(obj, change)
        if change.problems:
            raise Invalid(*change.problems) from None
        raise


def _update(current: R, edited: R, changed: list[str]) -> R:
    for name in (*changed, *edited.derived_fields):
        setattr(current, name, getattr(edited, name))
    current.resource_version += 1
    if set(changed) - set(METADATA_FIELDS):
        current.generation += 1
        if isinstance(current, Reconciled) and (current.halted or current.attempts or current.edits_retry_children):
            resume(current)
    store(current, *changed, *edited.derived_fields, "resource_version", "generation")
    return current


def _differences(old: Resource, new: Resource, fields: tuple[str, ...]) -> list[str]:
    return [name for name in fields if old.serializable_value(name) != new.serializable_value(name)]


def _access_error(actor: User | None, obj: Resource, verb: Verb) -> Exception:
    if not (actor and obj.is_accessible_to(actor, "view")):
        return Http404(no_such(obj.noun(), obj.name))
    if not actor.limits.may_write:
        return PermissionDenied(READ_ONLY)
    refusal = f"Only {obj.required_role(verb, actor)} can change the {obj.noun()} '{obj.name}'."
    if project := actor.limits.project_name:
        refusal += f" This token is no more than a member of '{project}'."
    return PermissionDenied(refusal)


def _being_deleted(obj: Resource) -> Conflict:
    return Conflict(f"The {obj.noun()} '{obj.name}' is being deleted.")


def _check_editable(old: Resource, new: Resource, version: int | None) -> None:
    if old.deleted_at:
        changed = set(_differences(old, new, (*new.spec_fields, *METADATA_FIELDS)))
        if not changed or changed - set(new.editable_while_deleting):
            raise _being_deleted(old)
    if version is not None:
        Preconditions(version=str(version)).check(old)


def _check_name(obj: Resource, change: Change) -> None:
    if change.old:
        return
    try:
        if not obj.name:
            raise ValidationError(REQUIRED)
        obj.validate_name(obj.name)
    except ValidationError as error:
        change.refuse("name", error.messages[0])
        return
    scope = {name: obj.serializable_value(name) for name in obj.name_scope}
    for [deleted_at] in bulk.select(type(obj), "deleted_at", name=obj.name, **scope)[:1]:
        state = "is still being deleted" if deleted_at else "already exists"
        article = "An" if obj.noun()[0] in "aeio" else "A"
        change.refuse("name", f"{article} {obj.noun()} named '{obj.name}' {state}.")


def _normalize_choices(obj: Resource) -> None:
    """Let a choice match in any letter case."""
    for name in obj.spec_fields:
        choices = _choices(obj, name)
        if choices and isinstance(given := getattr(obj, name), str):
            setattr(obj, name, next((choice for choice in choices if choice.lower() == given.lower()), given))


def _choices(obj: Resource, name: str) -> list[str]:
    return [str(value) for value, _ in getattr(obj._meta.get_field(name), "flatchoices", ())]


def _is_valid_reference(obj: Resource, name: str, old: Resource | None) -> bool:
    """Validating a foreign key costs a query, which an unchanged key does not need, and which a batch can share."""
    field = obj._meta.get_field(name)
    if not isinstance(field, ForeignKey):
        return False
    key = obj.serializable_value(name)
    if old and old.serializable_value(name) == key:
        return True

    def validate() -> bool:
        try:
            field.clean(key, obj)
        except ValidationError:
            return False
        return True

    return key is not None and batching.cached((type(obj), name, key), validate)


def _check_fields(obj: Resource, change: Change) -> None:
    written_fields = {*obj.spec_fields, *METADATA_FIELDS}
    written_fields -= {name for name in written_fields if _is_valid_reference(obj, name, change.old)}
    try:
        obj.clean_fields(exclude={field.name for field in obj._meta.fields} - written_fields)
    except ValidationError as invalid:
        for name, errors in invalid.error_dict.items():
            for error in errors:
                message = REQUIRED if error.code in ("blank", "null") else error.messages[0]
                if error.code == "invalid_choice":
                    message += f" Choose from {', '.join(_choices(obj, name))}."
                change.refuse(name, message)
    if change.old:
        tenancy = ("tenant",) if obj.owning_tenant else ()
        for name in _differences(change.old, obj, ("name", *tenancy, *obj.fixed_fields)):
            change.refuse(name, "This cannot be changed after creation.")
