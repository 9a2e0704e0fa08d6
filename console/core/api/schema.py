"""Adds what drf-spectacular cannot infer to the OpenAPI schema."""

import json
import re
from types import FunctionType
from typing import Any

from drf_spectacular.drainage import get_override
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import (
    ComponentRegistry,
    ResolvedComponent,
    append_meta,
    build_bearer_security_scheme_object,
    get_lib_doc_excludes,
)
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse
from rest_framework import serializers

from console.core import kinds
from console.core.http.attachments import BINARY, GENERIC_TYPES
from console.core.watch.events import TYPES

from . import shapes, watching
from .declared import Inputs
from .errors import ErrorSerializer
from .lists import ResourcePagination
from .serializers import (
    AnyObject,
    DeletedObject,
    DeleteOptions,
    ListMetadata,
    Object,
    ResourceSerializer,
    StrictSerializer,
    TheObject,
)

JSON = "application/json"
ERRORS = {
    "400": "Invalid input",
    "401": "No valid token",
    "403": "Your role or your token does not allow this",
    "404": "Missing, or not visible to you",
    "409": "Stale resourceVersion or uid, in use, or being deleted",
    "413": "The body is too large",
    "429": "You have too many requests under way",
    "503": "Nothing was done, for the reason given. Try again",
}
EXPIRED = "A watch cannot resume from this resourceVersion. List again"
TENANT = OpenApiParameter("tenant", str, description="For a superuser: the tenant to work in.")
NO_FIELDS = {"type": "object", "additionalProperties": False}


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = "console.core.auth.authentication.BearerAuthentication"
    name = "token"

    def get_security_definition(self, auto_schema: AutoSchema) -> Any:
        return build_bearer_security_scheme_object("Authorization", "Bearer")


class Schema(AutoSchema):
    def inputs(self, method: str) -> Inputs:
        """Return what the view's operation accepts, without the cost of describing its responses."""
        self.registry, self.method, self.path, self.path_regex = ComponentRegistry(), method, "", ""
        parameters = {item["name"]: item["schema"] for item in self._get_parameters() if item["in"] == "query"}
        takes_body = method == "DELETE" or (method != "GET" and self.get_request_serializer())
        return Inputs(parameters, bool(takes_body))

    def get_override_parameters(self) -> list[Any]:
        path_names = [name for name in ("parent", "name") if f"{{{name}}}" in self.path]
        parameters = [TENANT, *(OpenApiParameter(name, str, OpenApiParameter.PATH) for name in path_names)]
        if self._is_watchable:
            parameters += watching.PARAMETERS
        return [*parameters, *getattr(self.view, "write_parameters", ())]

    @property
    def _is_watchable(self) -> bool:
        is_list = getattr(self.view, "action", "") == "list"
        return is_list and getattr(self.view, "pagination_class", None) is ResourcePagination

    def get_tags(self) -> list[str]:
        return [self.view.model.plural]  # type: ignore[attr-defined]

    def _get_parameters(self) -> list[Any]:
        parameters: list[Any] = super()._get_parameters()
        for parameter in parameters:
            # Generated clients send a list as a repeated parameter, which is refused.
            if parameter["schema"].get("type") == "array":
                words = ", ".join(f"`{word}`" for word in parameter["schema"]["items"].get("enum", ()))
                parameter.update(schema={"type": "string"}, description=f"Any of {words}, with commas between.")
                parameter.pop("explode", None)
        return parameters

    def _map_serializer_field(self, field: Any, direction: Any, bypass_extensions: bool = False) -> Any:
        shape = getattr(field, "shape", None) or get_override(field, "field")
        shape = shape() if isinstance(shape, FunctionType) and isinstance(field, Object) else shape
        if isinstance(field, AnyObject):
            schema = self._any_object()
        elif isinstance(field, Object) and isinstance(shape, type) and issubclass(shape, serializers.Serializer):
            schema = self.resolve_serializer(shape, direction).ref
        elif isinstance(field, Object) and shape and not isinstance(shape, dict):
            schema = shapes.schema_of(shape, self.registry)
        elif isinstance(field, serializers.JSONField) and not shape:
            schema = shapes.any_value(self.registry)
        else:
            return super()._map_serializer_field(field, direction, bypass_extensions)
        meta = self._get_serializer_field_meta(field, direction)
        if meta.get("nullable") and "anyOf" in schema:
            schema, meta = {"anyOf": [*schema["anyOf"], {"type": "null"}]}, {**meta, "nullable": False}
        return append_meta(schema, meta)

    def _any_object(self) -> Any:
        manifests = []
        for kind in kinds.by_plural().values():
            name, serializer = kind.model.__name__, kind.api.serializer_class
            fields = self.resolve_serializer(serializer, "response").schema["properties"]
            properties = {**fields, "kind": {"type": "string", "enum": [name]}}
            schema = {"type": "object", "properties": properties, "required": ["kind"]}
            manifests.append(shapes.component(self.registry, f"{name}Manifest", schema))
        return {"anyOf": manifests}

    def _get_request_body(self, direction: Any = "request") -> Any:
        if self.method == "DELETE":
            return {"content": {JSON: {"schema": self.resolve_serializer(DeleteOptions, direction).ref}}}
        if self.method == "POST" and self.get_request_serializer() is None:
            return {"content": {JSON: {"schema": NO_FIELDS}}}
        body = super()._get_request_body(direction)
        if body and any(content["schema"].get("type") == "string" for content in body["content"].values()):
            # A file is read whatever its content type, and this is the only one for which generators send it as it is.
            return {"content": {BINARY: {"schema": {"type": "string", "format": "binary"}}}, "required": True}
        return body

    def _get_response_bodies(self, direction: Any = "response") -> Any:
        responses = {
            code: self._get_response_for_code(OpenApiResponse(ErrorSerializer, description), code)
            for code, description in ERRORS.items()
            if self.method != "GET" or code not in ("409", "413")
        }
        responses |= super()._get_response_bodies(direction)
        if self._is_watchable:
            self.resolve_serializer(ListMetadata, direction)
            responses["200"]["content"][watching.MEDIA_TYPE] = {"schema": self._watch_event()}
            responses["410"] = self._get_response_for_code(OpenApiResponse(ErrorSerializer, EXPIRED), "410")
        return responses

    def _get_response_for_code(
        self, serializer: Any, status_code: Any, media_types: Any = None, direction: Any = "response"
    ) -> Any:
        if serializer is TheObject:
            serializer = self.view.serializer_class  # type: ignore[attr-defined]
        elif isinstance(serializer, serializers.DictField):
            serializer = self._map_serializer_field(serializer, direction)
        response = super()._get_response_for_code(serializer, status_code, media_types, direction)
        content = response.get("content", {})
        for media_type in content.keys() & GENERIC_TYPES.keys():
            schema = content[media_type].get("schema") or {"type": "string"}
            content[media_type] = content[GENERIC_TYPES[media_type]] = {"schema": schema}
        return response

    def _watch_event(self) -> Any:
        listed = self.resolve_serializer(self.get_response_serializers(), "response")  # type: ignore[arg-type]
        deleted = self.resolve_serializer(DeletedObject, "response")
        properties = {
            "type": shapes.component(self.registry, "WatchEventType", {"type": "string", "enum": list(TYPES)}),
            "resourceVersion": {"type": "string", "description": "Resume from here."},
            "object": {"anyOf": [listed.ref, deleted.ref], "description": "A BOOKMARK has none."},
        }
        schema = {"type": "object", "properties": properties, "required": ["type", "resourceVersion"]}
        return shapes.component(self.registry, f"{listed.name}WatchEvent", schema)


def drop_unused_components(result: Any, generator: Any, **_: Any) -> Any:
    """Leave out what no operation refers to, such as a request's form of each status."""
    schemas = result["components"]["schemas"]
    used: set[str] = set()
    unread = [result["paths"]]
    while unread:
        names = set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(unread.pop(), default=str))) - used
        used |= names
        unread += [schemas[name] for name in names]
    for name in schemas.keys() - used:
        del generator.registry[name, ResolvedComponent.SCHEMA]
        del schemas[name]
    return result


def undocumented_bases() -> list[type]:
    """List the classes whose docstrings are for developers, and must not describe their subclasses in the schema."""
    # DRF's views load this module, so they cannot be imported above.
    from .views import Creatable, RecordViewSet, ResourceViewSet

    return [*get_lib_doc_excludes(), StrictSerializer, ResourceSerializer, RecordViewSet, ResourceViewSet, Creatable]
