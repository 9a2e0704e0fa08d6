"""Walks the OpenAPI schema, and reports operations that read undeclared input or ignore unknown input."""

import re
from contextlib import contextmanager
from dataclasses import dataclass
from unittest.mock import patch

from django.apps import apps
from django.db import transaction
from django.urls import URLResolver, get_resolver
from django.utils.datastructures import MultiValueDict
from drf_spectacular.generators import EndpointEnumerator, SchemaGenerator
from rest_framework.request import Request

from console.core import kinds

PREFIX = "/api/v1/"
#: The schema, its reference page, and the view that answers unknown routes.
NO_OPERATIONS = {"api/v1/schema/", "api/v1/docs/", "api/v1/"}


@dataclass
class Operation:
    method: str
    path: str
    declared: dict
    #: The example that the path is about, if it is about a resource.
    obj: object

    def __str__(self):
        return f"{self.method} {self.path}"

    @property
    def parameters(self):
        return {each["name"]: each["schema"] for each in self.declared.get("parameters", ()) if each["in"] == "query"}

    @property
    def body(self):
        """Its JSON schema, if it declares one."""
        return self.declared.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema")

    @property
    def takes_a_file(self):
        return "application/octet-stream" in self.declared.get("requestBody", {}).get("content", {})

    @property
    def route(self):
        names = {"parent": getattr(self.obj, "parent_name", ""), "name": getattr(self.obj, "name", "example")}
        return self.path.format(**names, extension="csv").removeprefix(PREFIX)

    def send(self, person, query="", body=None):
        """The request is rolled back."""
        with transaction.atomic():
            answer = person.api(self.method, f"{self.route}?{query}", body)
            transaction.set_rollback(True)
        return answer


def operations(examples, schema=None):
    for path, methods in (schema or SchemaGenerator().get_schema(public=True))["paths"].items():
        kind = kinds.by_plural().get(re.match(rf"{PREFIX}(?:\w+/{{parent}}/)?(\w+)", path)[1])
        for method, declared in methods.items():
            yield Operation(method.upper(), path, declared, examples[kind.model] if kind else None)


def routes_outside_the_schema():
    described = {callback for _, _, _, callback in EndpointEnumerator().get_api_endpoints()}

    def walk(patterns, prefix):
        for each in patterns:
            if isinstance(each, URLResolver):
                yield from walk(each.url_patterns, prefix + str(each.pattern))
            elif each.callback not in described:
                yield prefix + str(each.pattern)

    return [
        each for each in walk(get_resolver().url_patterns, "") if each.startswith("api/") and each not in NO_OPERATIONS
    ]


def faults(operation, person):
    def refuses(name, what, query="", body=None):
        answer = operation.send(person, query, body)
        if answer.status_code != 400 or name not in [each["field"] for each in answer.json()["errors"]]:
            yield f"{operation} answers {answer.status_code} to {what}"

    yield from refuses("noSuchThing", "an unknown parameter", "noSuchThing=1")
    yield from refuses("Tenant", "a misspelt parameter", "Tenant=default")
    for name, schema in operation.parameters.items():
        if schema.get("type") != "object":
            yield from refuses(name, f"a repeated {name}", f"{name}=1&{name}=1")
        if schema.get("type") == "boolean":
            yield from refuses(name, f"a {name} that is neither true nor false", f"{name}=ture")
    if operation.method != "GET":
        yield from refuses("tenant", "an empty tenant", "tenant=")
        if "dryRun" not in operation.parameters:
            yield from refuses("dryRun", "a dry run that it does not declare", "dryRun=true")
        if "requestBody" not in operation.declared:
            yield f"{operation} declares no body"
    if not operation.takes_a_file:
        yield from refuses("noSuchThing", "an unknown field", body={"noSuchThing": 1})
        yield from refuses("dryRun", "dryRun in the body", body={"dryRun": True})

    with _watching_reads() as (names, bodies):
        operation.send(person, body=None if operation.method == "GET" else {})
    for name in sorted(names - operation.parameters.keys()):
        yield f"{operation} reads the parameter {name}, which it does not declare"
    if bodies and (operation.body or {}).get("additionalProperties", operation.body) in (False, None):
        yield f"{operation} reads a body, which it does not declare"


def stored_rows():
    """All that the database holds, but for when tokens were last used."""
    return {
        model._meta.label: [{**row, "last_used_at": None} for row in model._base_manager.order_by("pk").values()]
        for model in apps.get_models()
    }


@contextmanager
def _watching_reads():
    """The query parameters that a view's handler asks for, and whether it asks for the body."""
    names, bodies, queries = set(), [], []
    read_item, has_item, read_data = MultiValueDict.__getitem__, MultiValueDict.__contains__, Request.data.fget

    def noting(read):
        def noted(query, name):
            if any(query is each for each in queries):
                names.add(name)
            return read(query, name)

        return noted

    def data(request):
        bodies.extend(queries)
        return read_data(request)

    def handling(view, request):
        queries.append(request.query_params)

    with (
        patch("rest_framework.views.APIView.check_throttles", handling),  # the last step before the handler
        patch.object(MultiValueDict, "__getitem__", noting(read_item)),
        patch.object(
            MultiValueDict, "getlist", lambda query, name, default=None: noting(MultiValueDict._getlist)(query, name)
        ),
        patch.object(MultiValueDict, "__contains__", noting(has_item)),
        patch.object(Request, "data", property(data)),
    ):
        yield names, bodies
