"""Adds what drf-spectacular cannot infer to the OpenAPI schema."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import (
    ComponentRegistry,
    ResolvedComponent,
    build_bearer_security_scheme_object,
    get_lib_doc_excludes,
)
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse

from console.core.watch.events import TYPES

from . import watching
from .declared import Inputs
from .errors import ErrorSerializer
from .lists import ResourcePagination
from .serializers import DeletedObject, DeleteOptions, ListMetadata, ResourceSerializer, StrictSerializer

ERRORS = {
    "400": "Invalid input",
    "401": "No valid token",
    "403": "Visible to you, but not yours to change",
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

    def _get_request_body(self, direction: Any = "request") -> Any:
        if self.method == "DELETE":
            return {"content": {"application/json": {"schema": self.resolve_serializer(DeleteOptions, direction).ref}}}
        if self.method == "POST" and self.get_request_serializer() is None:
            return {"content": {"application/json": {"schema": NO_FIELDS}}}
        return super()._get_request_body(direction)

    def _get_response_bodies(self, direction: Any = "response") -> Any:
        errors = {
            code: self._get_response_for_code(OpenApiResponse(ErrorSerializer, description), code)
            for code, description in ERRORS.items()
            if self.method != "GET" or code in ("400", "401", "404", "429", "503")
        }
        responses = {**errors, **super()._get_response_bodies(direction)}
        if self._is_watchable:
            self.resolve_serializer(ListMetadata, direction)
            responses["200"]["content"][watching.MEDIA_TYPE] = {"schema": self._watch_event()}
            responses["410"] = self._get_response_for_code(OpenApiResponse(ErrorSerializer, EXPIRED), "410")
        return responses

    def _watch_event(self) -> Any:
        listed = self.resolve_serializer(self.get_response_serializers(), "response")  # type: ignore[arg-type]
        deleted = self.resolve_serializer(DeletedObject, "response")
        properties = {
            "type": {"type": "string", "enum": list(TYPES)},
            "resourceVersion": {"type": "string", "description": "Resume from here."},
            "object": {"anyOf": [listed.ref, deleted.ref], "description": "A BOOKMARK has none."},
        }
        schema = {"type": "object", "properties": properties, "required": ["type", "resourceVersion"]}
        name = f"{listed.name}WatchEvent"
        event = ResolvedComponent(name, ResolvedComponent.SCHEMA, schema, name)
        self.registry.register_on_missing(event)
        return event.ref


def undocumented_bases() -> list[type]:
    """List the classes whose docstrings are for developers, and must not describe their subclasses in the schema."""
    # DRF's views load this module, so they cannot be imported above.
    from .views import Creatable, RecordViewSet, ResourceViewSet

    return [*get_lib_doc_excludes(), StrictSerializer, ResourceSerializer, RecordViewSet, ResourceViewSet, Creatable]
