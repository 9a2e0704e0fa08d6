"""Turns the type of nested settings into OpenAPI schemas that generators take."""

import json
from collections.abc import Iterator
from typing import Any

from drf_spectacular.plumbing import ComponentIdentity, ComponentRegistry, ResolvedComponent
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from console.core.values.nested import Settings, Trait

JsonSchema = dict[str, Any]
REFERENCE = "#/components/schemas/{model}"


def component(registry: ComponentRegistry, name: str, schema: JsonSchema) -> JsonSchema:
    """Register a schema, and return a reference to it. Another schema of the same name causes a warning."""
    identity = ComponentIdentity(json.dumps(schema, sort_keys=True))
    registry.register_on_missing(ResolvedComponent(name, ResolvedComponent.SCHEMA, schema, identity))
    return {"$ref": REFERENCE.format(model=name)}


def any_value(registry: ComponentRegistry) -> JsonSchema:
    """Describe a value that can be any JSON. Generators can follow a recursion only through an object."""
    value = {"$ref": REFERENCE.format(model="JsonValue")}
    single = [{"type": name} for name in ("string", "number", "boolean", "null")]
    single.append(component(registry, "JsonObject", {"type": "object", "additionalProperties": value}))
    return component(registry, "JsonValue", {"anyOf": [*single, {"type": "array", "items": {"anyOf": single}}]})


def schema_of(annotation: Any, registry: ComponentRegistry) -> JsonSchema:
    """Describe a type, and register each pydantic model in it. Requests and responses share these."""
    schema = TypeAdapter(annotation).json_schema(ref_template=REFERENCE, schema_generator=_Generator)
    models = schema.pop("$defs", {})
    for part in (each for whole in (schema, *models.values()) for each in _parts(whole)):
        _tidy(part, registry)
    for name, model in models.items():
        component(registry, name, model)
    return component(registry, annotation.__name__, schema) if "properties" in schema else schema


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> JsonSchema:
        described = super().model_schema(schema)
        # The docstring is for developers.
        described = {key: value for key, value in described.items() if key not in ("title", "description")}
        if described.get("additionalProperties") is False:  # a client would drop the keys of a newer console
            del described["additionalProperties"]
        if issubclass(schema["cls"], Settings):
            for key in schema["cls"].declared(Trait.SECRET):
                described["properties"][key]["writeOnly"] = True
                if key in described.get("required", ()):  # it is never returned, and a write may omit it to keep it
                    described["required"].remove(key)
        return described


def _parts(schema: JsonSchema) -> Iterator[JsonSchema]:
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    for part in (*inner, schema.get("items"), schema.get("additionalProperties")):
        if isinstance(part, dict):
            yield from _parts(part)
    yield schema


def _tidy(schema: JsonSchema, registry: ComponentRegistry) -> None:
    """Move the title and the default into the description.

    A generator names classes after titles, which then collide. It sends each default, so that a PATCH would reset it.
    """
    title, default = schema.pop("title", ""), schema.pop("default", None)
    words = [schema.get("description") or (title and f"{title}.")]
    if default not in (None, "", [], {}):
        words.append(f"By default `{default if isinstance(default, str) else json.dumps(default)}`.")
    if description := " ".join(filter(None, words)):
        schema["description"] = description
    if schema.get("additionalProperties") is True:
        schema["additionalProperties"] = any_value(registry)
    elif not schema.keys() - {"description"}:
        schema.update(any_value(registry))
