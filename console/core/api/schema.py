"""What OpenAPI cannot work out by itself."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import build_bearer_security_scheme_object
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse

from .errors import ErrorSerializer

ERRORS = {
    "400": "Invalid input",
    "401": "No valid token",
    "403": "Visible to you, but not yours to change",
    "404": "Missing, or not visible to you",
    "409": "Stale resourceVersion, in use, or being deleted",
}


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = "console.core.api.authentication.BearerAuthentication"
    name = "token"

    def get_security_definition(self, auto_schema: AutoSchema) -> Any:
        return build_bearer_security_scheme_object("Authorization", "Bearer")


class Schema(AutoSchema):
    def get_override_parameters(self) -> list[Any]:
        path_names = [name for name in ("parent", "name") if f"{{{name}}}" in self.path]
        return [
            OpenApiParameter("tenant", str, description="For a superuser: the tenant to work in."),
            *(OpenApiParameter(name, str, OpenApiParameter.PATH) for name in path_names),
        ]

    def get_tags(self) -> list[str]:
        return [self.view.model.plural]  # type: ignore[attr-defined]

    def _get_response_bodies(self, direction: Any = "response") -> Any:
        errors = {
            code: self._get_response_for_code(OpenApiResponse(ErrorSerializer, description), code)
            for code, description in ERRORS.items()
            if self.method != "GET" or code in ("400", "401", "404")
        }
        return {**errors, **super()._get_response_bodies(direction)}
