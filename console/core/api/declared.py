"""Checks each request against what its operation declares in the OpenAPI schema, so that no input is ignored."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.http import QueryDict
from rest_framework.fields import BooleanField
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request

from console.core.values.problems import Invalid, Problem, capped, suggestion

NO_DRY_RUN = "This operation has no dry run, so nothing was done."


@dataclass(frozen=True)
class Inputs:
    #: The JSON schema of each query parameter. A parameter of type object stands for names that the view checks itself.
    parameters: dict[str, dict[str, Any]]
    takes_body: bool


class OnlyDeclaredInput(BasePermission):
    """Refuses undeclared input. It is a permission class, since DRF runs those on every view, after authentication."""

    def has_permission(self, request: Request, view: object) -> bool:
        method = "GET" if request.method == "HEAD" else str(request.method)
        assert request.resolver_match
        if inputs := _inputs_of(request.resolver_match.func, method):
            check_query(request.query_params, inputs.parameters, is_write=method not in SAFE_METHODS)
            if not inputs.takes_body:
                _raise_if_any(Problem(key, "Unknown field. This operation takes none.") for key in request.data)
        return True


def check_query(query: QueryDict, parameters: dict[str, dict[str, Any]], *, is_write: bool = False) -> None:
    problems = (Problem(name, _parameter_error(name, values, parameters, is_write)) for name, values in query.lists())
    _raise_if_any(problem for problem in problems if problem.message)


def flag(query: QueryDict, name: str, default: bool = False) -> bool:
    """Read a boolean parameter that has already been validated."""
    return str(query[name]).lower() in BooleanField.TRUE_VALUES if name in query else default


@cache
def _inputs_of(callback: Any, method: str) -> Inputs | None:
    """Return what an operation accepts, or None for a method that the route does not have."""
    from drf_spectacular.generators import SchemaGenerator  # it needs DRF's views, which load this module

    methods: Collection[str] = getattr(callback, "actions", None) or dir(callback.cls)
    if method == "OPTIONS" or method.lower() not in methods:
        return None
    generator = SchemaGenerator()  # the schema holds only weak references to this and the view
    view = generator.create_view(callback, method)
    inputs: Inputs = view.schema.inputs(method)
    return inputs


def _parameter_error(name: str, values: list[str], parameters: dict[str, dict[str, Any]], is_write: bool) -> str:
    if name not in parameters and not any(schema.get("type") == "object" for schema in parameters.values()):
        if name == "dryRun" and is_write:
            return NO_DRY_RUN
        return f"Unknown parameter.{suggestion(name, parameters)}"
    if len(values) > 1:
        return "This parameter is given more than once."
    if parameters.get(name, {}).get("type") == "boolean":
        is_known = values[0].lower() in BooleanField.TRUE_VALUES | BooleanField.FALSE_VALUES
        return "" if is_known else "Enter true or false."
    if is_write and not values[0].strip():  # probably an unset variable in a script
        return "This parameter is empty. Give it a value, or leave it out."
    return ""


def _raise_if_any(problems: Iterator[Problem]) -> None:
    if found := capped(problems):
        raise Invalid(*found)
