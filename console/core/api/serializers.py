"""The fields and base serializers of API objects."""

import copy
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar, cast

from django.core.exceptions import FieldDoesNotExist
from django.db import transaction
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.fields import SkipField, empty

from console.core.db import batching
from console.core.models import Resource, Tenant, User
from console.core.models.resource import Preconditions
from console.core.resource import lookup, writes
from console.core.values.problems import MAX_PROBLEMS, Invalid, Problem, no_such, unknown_field

API_VERSION = "moorage.io/v1"


class Text(serializers.CharField):
    def __init__(self, **options: Any) -> None:
        super().__init__(**{"required": False, "allow_blank": True, **options})


class Flag(serializers.BooleanField):
    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, **options)


class Number(serializers.IntegerField):
    default_error_messages = {"invalid": "Enter a whole number."}

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, **options)


class Time(serializers.DateTimeField):
    def __init__(self, **options: Any) -> None:
        super().__init__(format="%Y-%m-%dT%H:%M:%SZ", read_only=True, allow_null=True, **options)


class TextMap(serializers.DictField):
    def __init__(self, **options: Any) -> None:
        super().__init__(child=Text(trim_whitespace=False), required=False, **options)


class TextList(serializers.ListField):
    def __init__(self, **options: Any) -> None:
        super().__init__(child=Text(), required=False, **options)


class Object(serializers.DictField):
    """Nested settings, which pass through as they are, for the model to check.

    `shape` gives their type in the OpenAPI schema. It is a serializer class, an annotation that pydantic knows (a
    `Settings` class, or such as `dict[str, int]`), or a function that returns either once all apps are loaded.
    """

    def __init__(self, shape: Any = None, **options: Any) -> None:
        super().__init__(required=False, **options)
        self.shape = shape


class AnyObject(Object):
    """An object of any kind, with or without its status."""


class TheObject:
    """In `@extend_schema(responses=...)` of a shared action, this stands for each view set's own serializer."""


@extend_schema_field(str)
class Reference(serializers.Field[Any, Any, Any, Any]):
    """A foreign key, written as the name of an object that the user can view in the same tenant."""

    def __init__(self, model: type[Resource], **options: Any) -> None:
        super().__init__(required=False, allow_null=True, **options)
        self.model = model

    def to_representation(self, value: Resource) -> str:
        return value.name

    def to_internal_value(self, data: object) -> Resource | None:
        if data == "":
            return None
        edited = self.context["edited"]
        if not edited._state.adding and (current := getattr(edited, str(self.source))) and current.name == data:
            return current
        actor, tenant, name = self.context["actor"], self.context["tenant"], str(data)
        key = (self.model, tenant, name, actor.cache_key)
        if obj := batching.cached(key, lambda: lookup.choices(actor, self.model, tenant).filter(name=name).one()):
            return copy.copy(obj)  # the objects of a batch must not share an instance
        raise serializers.ValidationError(no_such(self.model.noun(), data))


class StrictSerializer(serializers.Serializer[Any]):
    """A JSON object in which unknown keys are errors, null means unset, and read-only keys are ignored."""

    #: Upstream fields that Moorage does not support, each with the error message for setting it.
    unsupported: ClassVar[dict[str, str]] = {}

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **{"required": False, **options})

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, dict):
            raise serializers.ValidationError({"non_field_errors": ["Expected an object."]})
        unknown = (key for key in data if key not in self.fields and (data[key] or key not in self.unsupported))
        errors: dict[str, Any] = {
            key: [self.unsupported.get(key) or unknown_field(key, self.fields)]
            for key in islice(unknown, MAX_PROBLEMS + 1)
        }
        try:
            values = super().to_internal_value({key: value for key, value in data.items() if value is not None})
        except serializers.ValidationError as invalid:
            errors.update(invalid.detail)  # type: ignore[arg-type]
        if errors:
            raise serializers.ValidationError(errors)
        return values

    def to_representation(self, instance: Any) -> dict[str, Any]:
        """The same as DRF's, but a plain attribute of a resource is read directly. A list reads thousands."""
        data = {}
        is_resource = isinstance(instance, Resource)
        for name, field, attribute in self._attributes:
            if field.write_only:
                continue
            value = instance.__dict__.get(attribute, empty) if is_resource else empty
            if value is empty:
                try:
                    value = field.get_attribute(instance)
                except SkipField:
                    continue
            data[name] = None if value is None else field.to_representation(value)
        return data

    @cached_property
    def _attributes(self) -> list[tuple[str, Any, str]]:
        """Each field with its name and source. The source is empty if the field has its own way to read it."""
        return [
            (name, field, str(field.source) if type(field).get_attribute is serializers.Field.get_attribute else "")
            for name, field in self.fields.items()
        ]

    def unknown_removals(self, patch: dict[str, Any], path: str = "") -> Iterator[Problem]:
        """Report a merge patch's nulls for unknown fields, which validation of the merged object would miss."""
        for key, value in patch.items():
            field = self.fields.get(key)
            if value is None and field is None and key not in self.unsupported:
                yield Problem(path + key, unknown_field(key, self.fields))
            elif isinstance(field, StrictSerializer) and isinstance(value, dict):
                yield from field.unknown_removals(value, f"{path}{key}.")

    def leaves(self, path: str = "") -> Iterator[tuple[str, serializers.Field[Any, Any, Any, Any]]]:
        """Yield each writable field that maps to a model attribute, with its dotted path in the object."""
        for name, field in self.fields.items():
            if field.read_only:
                continue
            if isinstance(field, StrictSerializer) and field.source == "*":
                yield from field.leaves(f"{path}{name}.")
            else:
                yield f"{path}{name}", field


class ConditionSerializer(StrictSerializer):
    type = Text()
    status = serializers.ChoiceField(["True", "False", "Unknown"])
    reason = Text()
    message = Text()
    lastUpdateTime = Text()
    lastTransitionTime = Text()


class Metadata(StrictSerializer):
    name = Text()
    namespace = Text(source="parent_name", help_text="The parent's name, for an object that has one.")
    uid = serializers.UUIDField(read_only=True, help_text="If given on a write, the object must have this one.")
    labels = TextMap()
    annotations = TextMap()
    resourceVersion = Text(source="resource_version", help_text="If given on a write, it must be current.")
    generation = Number(read_only=True)
    creationTimestamp = Time(source="created_at")
    deletionTimestamp = Time(source="deleted_at")


class ListMetadata(StrictSerializer):
    resourceVersion = Text(required=True, help_text="Watch the list from here.")


class DeletedMetadata(StrictSerializer):
    name = Text(required=True)
    namespace = Text()
    uid = serializers.UUIDField()


class DeletedObject(StrictSerializer):
    """What a watch says of an object that was deleted, or has left the list."""

    apiVersion = Text(required=True)
    kind = Text(required=True)
    metadata = DeletedMetadata(required=True)


class ExpectedMetadata(StrictSerializer):
    uid = Text()
    resourceVersion = Text()


class DeleteOptions(StrictSerializer):
    metadata = ExpectedMetadata()
    preconditions = ExpectedMetadata(help_text="The same, as Kubernetes spells it.")


class TenantSpec(StrictSerializer):
    tenantID = Reference(Tenant, source="tenant", help_text="Defaults to the caller's tenant.")


class Status(StrictSerializer):
    phase = Text(source="state")
    conditions = ConditionSerializer(many=True)


class ReconciledStatus(Status):
    observedGeneration = Number(source="observed_generation")
    halted = Flag(help_text="It has failed, and is not tried again until an edit or `retry/`.")


class ResourceSerializer(StrictSerializer):
    """The API shape of a kind: `apiVersion`, `kind`, `metadata`, and the `spec` and `status` that a subclass adds.

        class TenantSerializer(ResourceSerializer):
            spec = TenantSettings(source="*")
            status = Status(source="*", read_only=True)

    Derive the spec from `TenantSpec`, or from `StrictSerializer` for a kind that belongs to no tenant. Derive the
    status from `Status` or `ReconciledStatus`. Use this module's fields, named in camel case, with the model's
    attribute as `source`. Mark a secret `write_only`: it is never returned, and a write that omits it keeps the stored
    value.

    A serializer only renames fields and converts types. Validation belongs in the model's `admit`, whose errors are
    reported under the API's field names. The same serializer serves apply, export, the YAML tab and the audit trail.
    """

    #: Attributes that a request may state, but that only the route or the stored object decides.
    STATED = ("api_version", "kind", "parent_name", "resource_version")

    apiVersion = Text(source="api_version")
    kind = Text()
    metadata = Metadata(source="*")

    def to_representation(self, instance: Resource) -> dict[str, Any]:
        data = {"apiVersion": API_VERSION, **super().to_representation(instance)}
        if not instance.parent:
            del data["metadata"]["namespace"]
        return data

    def writable(self, instance: Resource) -> dict[str, Any]:
        """Serialize the object without its status, which can be slow to compute."""
        status = self.fields["status"]
        status.write_only = True
        try:
            return self.to_representation(instance)
        finally:
            status.write_only = False

    def write(self, actor: User, obj: Resource, wanted: Callable[[Resource], Any]) -> Resource:
        """Save the API object that `wanted(current)` returns. One serializer can serve many writes."""

        def alter(current: Resource) -> None:
            cast(dict[str, Any], self.context).update(actor=actor, tenant=current.owning_tenant, edited=current)
            self.initial_data = wanted(current)
            self._validated_data = self.run_validation(self.initial_data)
            uid = (self.initial_data.get("metadata") or {}).get("uid") or ""
            Preconditions(str(uid), self.validated_data.get("resource_version", "")).check(current)
            if not current._state.adding:
                self._check_read_only(current)
            self.assign(current)

        try:
            if not obj._state.adding:
                return writes.edit(actor, obj, alter)
            alter(obj)
            # A new object has its read-only values only once saved, so a wrong one must undo the save.
            states_read_only = self.read_only_fields.keys() & (self.initial_data.get("spec") or {})
            with transaction.atomic() if states_read_only else nullcontext():
                self._check_read_only(writes.save(actor, obj))
            return obj
        except Invalid as invalid:
            raise self.with_api_paths(invalid) from None

    @cached_property
    def read_only_fields(self) -> dict[str, Any]:
        """The read-only fields of the spec."""
        return {
            name: field for name, field in cast(StrictSerializer, self.fields["spec"]).fields.items() if field.read_only
        }

    @cached_property
    def _leaves(self) -> list[tuple[str, serializers.Field[Any, Any, Any, Any]]]:
        return list(self.leaves())

    def read_only_changes(self, obj: Resource, data: dict[str, Any]) -> Iterator[Problem]:
        """Report each read-only spec field for which `data` differs from the object."""
        spec = data.get("spec")
        if not isinstance(spec, dict):
            return
        for name, given in spec.items():
            field = self.read_only_fields.get(name)
            if field and given is not None:
                value = field.get_attribute(obj)
                actual = None if value is None else field.to_representation(value)
                if (given or actual) and scalars_as_text(given) != scalars_as_text(actual):
                    yield Problem(f"spec.{name}", "This is read-only. Leave it out, or give the value that it has.")

    def assign(self, obj: Resource) -> None:
        """Copy the validated data onto the object. An omitted field takes its default, unless it is a secret."""
        self._check_stated(obj)
        never_reset = ("name", "tenant", *(() if obj._state.adding else obj.fixed_fields))
        for _, field in self._leaves:
            attribute = str(field.source)
            value = self.validated_data.get(attribute)
            if attribute in self.STATED:
                continue
            if value is not None and not (value == "" and (field.write_only or attribute == "name")):
                setattr(obj, attribute, value)
            elif not field.write_only and attribute not in never_reset:
                setattr(obj, attribute, _default(obj, attribute))

    def with_api_paths(self, invalid: Invalid) -> Invalid:
        paths = {str(field.source): path for path, field in self._leaves}
        problems = []
        for problem in invalid.problems:
            attribute, dot, rest = problem.field.partition(".")
            problems.append(replace(problem, field=paths.get(attribute, "spec") + dot + rest))
        return Invalid(*problems)

    def _check_read_only(self, obj: Resource) -> None:
        if errors := {problem.field: [problem.message] for problem in self.read_only_changes(obj, self.initial_data)}:
            raise serializers.ValidationError(errors)

    def _check_stated(self, obj: Resource) -> None:
        actual = {"api_version": API_VERSION, "kind": obj.kind, "parent_name": obj.parent_name}
        errors = {}
        for path, field in self._leaves:
            expected = actual.get(str(field.source))
            if expected is not None and self.validated_data.get(field.source) not in (None, "", expected):
                errors[path] = [f"Must be '{expected}' on this route." if expected else "This kind has no parent."]
        if errors:
            raise serializers.ValidationError(errors)


def scalars_as_text(value: Any) -> Any:
    """Convert every scalar to text as a YAML file gives it, to compare stored values with stated ones."""
    if isinstance(value, dict):
        return {key: scalars_as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(scalars_as_text, value))
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else str(value)


def _default(obj: Resource, attribute: str) -> Any:
    try:
        return obj._meta.get_field(attribute).get_default()  # type: ignore[union-attr]
    except FieldDoesNotExist:
        return getattr(type(obj), attribute)
