"""Nested settings: JSON columns with a pydantic schema."""

from typing import Any, TypeVar

import pydantic
from pydantic import BaseModel, ConfigDict, model_validator
from pydantic.alias_generators import to_camel

from .problems import REQUIRED, Invalid, Problem, unknown_field


def merge_patch(target: Any, patch: Any) -> Any:
    """RFC 7386."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged


class Settings(BaseModel):
    """Keys are camel case and match in any letter case, as in Go. Null and "" mean unset."""

    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True
    )

    @classmethod
    def spellings(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _normalise(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        spelling = {key.lower(): key for key in cls.spellings()}
        normal: dict[str, Any] = {}
        for key, value in data.items():
            if value is not None and value != "":
                name = spelling.get(key.lower()) or key
                normal[name] = merge_patch(normal[name], value) if name in normal else value
        return normal

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


S = TypeVar("S", bound=Settings)


def parse(schema: type[S], data: object, field: str) -> S:
    """Raises Invalid, with each problem's path below `field`."""
    try:
        return schema.model_validate(data)
    except pydantic.ValidationError as error:
        problems = [
            Problem(".".join(map(str, (field, *detail["loc"]))), _explain(schema, detail))
            for detail in error.errors(include_input=False)
        ]
        raise Invalid(*problems) from None


def _explain(schema: Any, detail: Any) -> str:
    match detail["type"]:
        case "extra_forbidden":
            *parents, key = detail["loc"]
            for parent in parents:
                fields = getattr(schema, "model_fields", {}).values()
                schema = next((field.annotation for field in fields if field.alias == parent), None)
            is_settings = isinstance(schema, type) and issubclass(schema, Settings)
            return unknown_field(key, schema.spellings() if is_settings else ())
        case "missing":
            return REQUIRED
        case "value_error":
            return str(detail["ctx"]["error"])
        case "model_type":
            return "Expected an object."
    return f"{detail['msg']}."
