"""Holds each request to what its operation declares in the OpenAPI schema, so that no input is passed over."""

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
    #: The JSON schema of each query parameter. One of type object stands for names that the view checks itself.
    parameters: dict[str, dict[str, Any]]
    takes_body: bool


class OnlyDeclaredInput(BasePermission):
    """A permission class, since DRF applies the default ones to every view, and only once the caller is known."""

    def has_permission(self, request: Request, view: object) -> bool:
        method = "GET" if request.method == "HEAD" else str(request.method)
        assert request.resolver_match
        if inputs := _inputs_of(request.resolver_match.func, method):
            check_query(request.query_params, inputs.parameters, is_write=method not in SAFE_METHODS)
            if not inputs.takes_body:
                _refuse(Problem(key, "Unknown field. This operation takes none.") for key in request.data)
        return True


def check_query(query: QueryDict, parameters: dict[str, dict[str, Any]], *, is_write: bool = False) -> None:
    _refuse(
        Problem(name, message)
        for name, values in query.lists()
        if (message := _fault(name, values, parameters, is_write))
    )


def flag(query: QueryDict, name: str, default: bool = False) -> bool:
    """The value of a boolean parameter that has been checked."""
    return str(query[name]).lower() in BooleanField.TRUE_VALUES if name in query else default


@cache
def _inputs_of(callback: Any, method: str) -> Inputs | None:
    """None for a method that the route does not have, which DRF then refuses."""
    from drf_spectacular.generators import SchemaGenerator  # it needs DRF's views, which load this module

    methods: Collection[str] = getattr(callback, "actions", None) or dir(callback.cls)
    if method == "OPTIONS" or method.lower() not in methods:
        return None
    generator = SchemaGenerator()
    view = generator.create_view(callback, method)
    inputs: Inputs = view.schema.inputs(method)  # which holds those two only weakly
    return inputs


def _fault(name: str, values: list[str], parameters: dict[str, dict[str, Any]], is_write: bool) -> str:
    if name not in parameters and not any(each.get("type") == "object" for each in parameters.values()):
        if name == "dryRun" and is_write:
            return NO_DRY_RUN
        return f"Unknown parameter.{suggestion(name, parameters)}"
    if len(values) > 1:
        return "This parameter is given more than once."
    if parameters.get(name, {}).get("type") == "boolean":
        is_known = values[0].lower() in BooleanField.TRUE_VALUES | BooleanField.FALSE_VALUES
        return "" if is_known else "Enter true or false."
    if is_write and not values[0].strip():  # as a script's unset variable leaves it
        return "This parameter is empty. Give it a value, or leave it out."
    return ""


def _refuse(problems: Iterator[Problem]) -> None:
    if found := capped(problems):
        raise Invalid(*found)
