"""Formats every API error as {detail, errors: [{field, message, line}]}."""

import sys
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views import defaults
from django.views.decorators.csrf import csrf_exempt
from rest_framework import serializers
from rest_framework.response import Response
from rest_framework.views import exception_handler

from console.core.http import unavailable
from console.core.values.problems import Conflict, Invalid, Problem, capped


class FieldErrorSerializer(serializers.Serializer[Any]):
    field = serializers.CharField()
    message = serializers.CharField()
    line = serializers.IntegerField(allow_null=True)


class ErrorSerializer(serializers.Serializer[Any]):
    def get_fields(self) -> dict[str, Any]:
        # Declared here, since a serializer has an attribute of its own called `errors`.
        return {"detail": serializers.CharField(), "errors": FieldErrorSerializer(many=True)}


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, serializers.ValidationError):
        error = Invalid(*capped(flatten(error.detail)))
    if isinstance(error, Invalid):
        return Response(body_of(error), status=400)
    if isinstance(error, Conflict):
        return Response({"detail": str(error), "errors": []}, status=409)
    response = exception_handler(error, context)
    if response is not None:
        response.data = {"detail": response.data["detail"], "errors": []}
    return response


def body_of(invalid: Invalid) -> dict[str, Any]:
    first = (f"{problem.field}: {problem}" if problem.field else str(problem) for problem in invalid.problems[:5])
    return {"detail": " ".join(first), "errors": list(map(asdict, invalid.problems))}


@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    hint = "" if request.path.endswith("/") else " Routes end in a slash."
    return JsonResponse({"detail": f"There is no such route.{hint}", "errors": []}, status=404)


def server_error(request: HttpRequest) -> HttpResponse:
    if refusal := unavailable.cause_of(sys.exception()):  # raised by a middleware, as when it reads the session
        return unavailable.response_for(request, refusal)
    if request.path.startswith("/api/"):
        return JsonResponse(
            {"detail": "Something went wrong. The console's log has the cause.", "errors": []}, status=500
        )
    return defaults.server_error(request)


def flatten(detail: Any, path: tuple[str, ...] = ()) -> Iterator[Problem]:
    if isinstance(detail, dict):
        for key, inner in detail.items():
            yield from flatten(inner, path if key == "non_field_errors" else (*path, str(key)))
    elif isinstance(detail, list):
        for inner in detail:
            yield from flatten(inner, path)
    else:
        yield Problem(".".join(path), str(detail))
