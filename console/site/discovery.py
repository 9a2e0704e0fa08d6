"""Tells a client who it is, and which kinds and actions this console has. It is read from the API's own routes."""

import inspect
import re
from functools import cache
from typing import Any, cast

from drf_spectacular.generators import EndpointEnumerator, SchemaGenerator
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console import VERSION
from console.core import kinds
from console.core.api.serializers import Flag, StrictSerializer, Text, TextList
from console.core.models import Tenant, User
from console.core.resource.lookup import Scope
from console.core.values import phases

from .apply.order import DECLARATIVE_KINDS

ROUTE = re.compile(
    r"/api/v1/(?:(?P<parent>\w+)/\{parent\}/)?(?P<plural>\w+)/(?P<object>\{name\}/)?(?:(?P<action>[\w/]+)/)?"
)
#: The first match names a field's type.
FIELD_TYPES: dict[str, Any] = {
    "boolean": serializers.BooleanField,
    "integer": serializers.IntegerField,
    "object": serializers.DictField | serializers.BaseSerializer | serializers.JSONField,
    "array": serializers.ListField,
    "string": serializers.Field,
}
READY_PHASES = (*phases.GOOD, *phases.OFF)
#: The parameters that every operation on an object takes.
COMMON_PARAMETERS = ("tenant", "uid", "resourceVersion")


class DiscoveredField(StrictSerializer):
    name = Text()
    type = serializers.ChoiceField(list(FIELD_TYPES))
    inQuery = Flag(help_text="It is a query parameter, and not a field of the body.")
    description = Text()


class DiscoveredAction(StrictSerializer):
    path = Text(help_text="Below the object, or below the list if it starts with an underscore.")
    method = Text()
    description = Text()
    inputs = DiscoveredField(many=True)


class DiscoveredKind(StrictSerializer):
    kind = Text()
    plural = Text()
    parentPlural = Text(help_text="Empty for a kind that has no parent.")
    listsAcrossParents = Flag()
    isRecord = Flag(help_text="Its entries can only be read.")
    actions = DiscoveredAction(many=True)


class Discovery(StrictSerializer):
    version = Text()
    userName = Text()
    tenantID = Text(help_text="The tenant that was asked for, or else the caller's.")
    superuser = Flag()
    phases = TextList(help_text="Every phase that an object can be in.")
    readyPhases = TextList(help_text="The phases of an object that is as its spec asks.")
    kinds = DiscoveredKind(many=True, help_text="In the order in which an apply writes them.")


class DiscoveryView(APIView):
    @extend_schema(tags=["discovery"], responses=Discovery)
    def get(self, request: Request) -> Response:
        """Name the caller, and list every kind with its actions."""
        user = cast(User, request.user)
        return Response(
            {
                "version": VERSION,
                "userName": user.name,
                "tenantID": Scope.of(request, Tenant, {}).tenant.name,
                "superuser": user.is_superuser,
                "phases": phases.ALL,
                "readyPhases": READY_PHASES,
                "kinds": _kinds(),
            }
        )


@cache
def _kinds() -> list[dict[str, Any]]:
    routes = [
        (route, method, callback)
        for path, _, method, callback in EndpointEnumerator().get_api_endpoints()
        if (route := ROUTE.fullmatch(path))
    ]
    listed = {
        (route["parent"], route["plural"]): callback.cls.model
        for route, method, callback in routes
        if getattr(callback, "actions", {}).get(method.lower()) == "list" and not route["object"]
    }
    found = {}
    for (_, plural), model in listed.items():
        kind = kinds.by_plural().get(plural)
        parent = kind.model.parent_model() if kind else None
        found[plural] = {
            "kind": model.__name__,
            "plural": plural,
            "parentPlural": parent.plural if parent else "",
            "listsAcrossParents": bool(parent) and (None, plural) in listed,
            "isRecord": kind is None,
            "actions": [],
        }
    for route, method, callback in routes:
        if route["action"] and route["plural"] in found and (action := _action(route["action"], method, callback)):
            found[route["plural"]]["actions"].append(action)
    ranks = {model.plural: rank for rank, model in enumerate(DECLARATIVE_KINDS)}
    return sorted(found.values(), key=lambda entry: (ranks.get(entry["plural"], len(ranks)), entry["plural"]))


def _action(path: str, method: str, callback: Any) -> dict[str, Any] | None:
    """Returns None for an operation whose body is a file."""
    generator = SchemaGenerator()  # the schema holds only weak references to this and the view
    view = generator.create_view(callback, method)
    schema = view.schema
    declared = schema.inputs(method)
    body = schema.get_request_serializer() if declared.takes_body else None
    body = body() if isinstance(body, type) else body
    if isinstance(body, dict):
        return None
    inputs = {
        name: {"name": name, "type": given.get("type", "string"), "inQuery": True, "description": ""}
        for name, given in declared.parameters.items()
        if name not in COMMON_PARAMETERS
    }
    for name, field in getattr(body, "fields", {}).items():
        type_name = next(word for word, classes in FIELD_TYPES.items() if isinstance(field, classes))
        inputs[name] = {"name": name, "type": type_name, "inQuery": False, "description": str(field.help_text or "")}
    handler = getattr(view, getattr(view, "action", None) or method.lower())
    return {"path": path, "method": method, "description": inspect.getdoc(handler) or "", "inputs": [*inputs.values()]}
