"""Checks the API's answers against its OpenAPI schema."""

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match


def mismatches(openapi, schema, answer):
    """List what in an answer has another type than the schema says, or is missing from the schema."""
    validator = Draft202012Validator({**schema, "components": _closed(openapi["components"])})
    errors = (best_match([error]) for error in validator.iter_errors(answer))
    return [f"{error.json_path}: {error.message}"[:300] for error in errors]


def _closed(schema):
    if isinstance(schema, list):
        return list(map(_closed, schema))
    if not isinstance(schema, dict):
        return schema
    has_fields = schema.get("type") == "object" and "properties" in schema
    return ({"additionalProperties": False} if has_fields else {}) | {key: _closed(schema[key]) for key in schema}
