"""Nested settings: JSON columns with a pydantic schema."""

from collections.abc import Iterator
from enum import Enum, auto
from functools import reduce
from typing import Any, Self, TypeVar, get_args

import pydantic
from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator
from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo

from .problems import REQUIRED, Invalid, Problem, capped, unknown_field


def merge_patch(target: Any, patch: Any) -> Any:
    """Apply a JSON merge patch (RFC 7386)."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged


def misspelt_removals(target: Any, patch: Any, path: str) -> Iterator[Problem]:
    """Report nulls that remove nothing only because of their letter case. Keys of a map may differ in just that."""
    if isinstance(target, dict) and isinstance(patch, dict):
        spellings = {key.lower(): key for key in target}
        for key, value in patch.items():
            known = key if key in target else spellings.get(key.lower())
            if known and known != key and value is None:
                yield Problem(f"{path}.{key}", f"To remove this, spell it '{known}'.")
            elif known:
                yield from misspelt_removals(target[known], value, f"{path}.{key}")


class Trait(Enum):
    """Marks a setting, as in `token: Annotated[str, Trait.SECRET]`."""

    #: Stored encrypted, and never shown.
    SECRET = auto()
    MULTILINE = auto()
    #: Forms offer a list of values from the cloud provider.
    PICKED = auto()
    #: Collapsed in forms.
    ADVANCED = auto()
    #: Only a superuser sets or changes it.
    SUPERUSER = auto()


def described_as(annotation: Any) -> BeforeValidator:
    """Give a setting its type in the API's schema, where something other than its annotation checks it."""
    return BeforeValidator(lambda value: value, json_schema_input_type=annotation)


class SettingError(ValueError):
    """Raised by a validator of several settings, to report the error at one of them."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


class Settings(BaseModel):
    """The schema of a JSON column. Keys are camel case, in any letter case as in Go. Null and "" mean unset."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        extra="forbid",
        str_strip_whitespace=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
    )

    @classmethod
    def spellings(cls) -> list[str]:
        return list(cls.declared())

    @classmethod
    def declared(cls, trait: Trait | None = None) -> dict[str, FieldInfo]:
        """Return the fields by key: all of them, or those with a trait."""
        fields = cls.model_fields.items()
        return {info.alias or name: info for name, info in fields if trait is None or trait in info.metadata}

    @classmethod
    def restore(cls, *parts: dict[str, Any]) -> Self:
        """Rebuild the settings from the parts that `split` returned, ignoring keys that the schema no longer has."""
        whole = reduce(merge_patch, parts)
        return cls.model_validate({key: whole[key] for key in cls.declared() if key in whole})

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.split()[0]})"

    __str__ = __repr__

    @model_validator(mode="before")
    @classmethod
    def _normalise(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        spelling = {key.lower(): key for key in cls.spellings()}
        numbers = {key for key, info in cls.declared().items() if info.annotation is int}
        normal: dict[str, Any] = {}
        for key, value in data.items():
            if value is not None and value != "":
                name = spelling.get(key.lower()) or key
                if isinstance(value, bool) and name in numbers:
                    raise SettingError(name, "Enter a whole number.")
                normal[name] = merge_patch(normal[name], value) if name in normal else value
        return normal

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)

    def split(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the public values and the secrets separately."""
        shown, secrets = self.stored(), {}
        for name, info in type(self).model_fields.items():
            key = info.alias or name
            inner = getattr(self, name)
            if isinstance(inner, Settings):
                shown[key], secrets[key] = inner.split()
            elif Trait.SECRET in info.metadata:
                secrets[key] = shown.pop(key, None)
        return shown, {key: value for key, value in secrets.items() if value}


S = TypeVar("S", bound=Settings)


def parse(schema: type[S], data: object, field: str) -> S:
    """Validate data against a schema. Raises Invalid, with each problem's path below `field`."""
    try:
        return schema.model_validate(data)
    except pydantic.ValidationError as error:
        problems = capped(
            Problem(".".join(map(str, (field, *_location(detail)))), _explain(schema, detail))
            for detail in error.errors(include_input=False, include_url=False)
        )
        raise Invalid(*problems) from None


def _location(detail: Any) -> tuple[object, ...]:
    error = detail.get("ctx", {}).get("error")
    return (*detail["loc"], error.key) if isinstance(error, SettingError) else detail["loc"]


def _explain(schema: Any, detail: Any) -> str:
    match detail["type"]:
        case "extra_forbidden":
            *parents, key = detail["loc"]
            for parent in parents:
                if isinstance(parent, int):
                    continue
                fields = getattr(schema, "model_fields", {}).values()
                schema = next((field.annotation for field in fields if field.alias == parent), None)
                while get_args(schema):  # unwrap `Inner | None` and lists
                    schema = get_args(schema)[0]
            is_settings = isinstance(schema, type) and issubclass(schema, Settings)
            return unknown_field(key, schema.spellings() if is_settings else ())
        case "missing":
            return REQUIRED
        case "value_error":
            return str(detail["ctx"]["error"])
        case "model_type":
            return "Expected an object."
    return f"{detail['msg']}."
