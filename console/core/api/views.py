"""The routes that every resource has."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, cast

from django.db import transaction
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from .. import deletion, writes
from ..filters import ResourceFilter
from ..lookup import Scope
from ..models import Resource, ResourceQuerySet, Tenant, TenantResource, User
from ..nested import merge_patch, misspelt_removals
from ..problems import Invalid, Problem, no_such
from .lists import ListFilter
from .parsers import JSONParser, MergePatchParser
from .serializers import Part, ResourceSerializer


class Leftovers(Part):
    leftovers = serializers.ListField(child=serializers.CharField())


class ResourceList(mixins.ListModelMixin, viewsets.GenericViewSet[Any]):
    model: type[Resource]
    filter_backends = [ListFilter]
    filterset_class = ResourceFilter

    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    @cached_property
    def scope(self) -> Scope:
        return Scope.of(self.request, self.model, self.kwargs)

    def get_queryset(self) -> ResourceQuerySet:
        return self.model.objects.none() if getattr(self, "swagger_fake_view", False) else self.scope.rows().for_lists()


class ResourceViewSet(mixins.RetrieveModelMixin, ResourceList):
    lookup_field = "name"
    lookup_value_regex = "[^/]+"
    parser_classes = [JSONParser, MergePatchParser]

    def get_object(self) -> Any:
        return self.scope.get(self.kwargs["name"])

    def update(self, request: Request, **_: str) -> Response:
        """Replace the spec. What is left out takes its default; secrets that are left out stay."""
        return Response(self._write(self.scope.handle(self.kwargs["name"]), lambda current: request.data))

    def partial_update(self, request: Request, **_: str) -> Response:
        """Apply a JSON merge patch."""

        def patched(obj: Resource) -> Any:
            current = self.serializer.writable(obj)
            if problems := list(misspelt_removals(current["spec"], dict(request.data).get("spec"), "spec")):
                raise Invalid(*problems)
            return merge_patch(current, request.data)

        return Response(self._write(self.scope.handle(self.kwargs["name"]), patched))

    @extend_schema(
        parameters=[OpenApiParameter("force", bool, description="Give up on a deletion that is stuck.")],
        responses={200: Leftovers, 202: dict, 204: None},
    )
    def destroy(self, request: Request, **_: str) -> Response:
        """Answers 202 with the object while its finalizers run, and 204 if it is gone at once."""
        if request.query_params.get("force", "").lower() in ("true", "1"):
            return Response({"leftovers": deletion.force(self.user, self.get_object())})
        marked = deletion.delete(self.user, self.get_object())
        return self.accepted(marked) if marked else Response(status=204)

    def accepted(self, obj: Resource) -> Response:
        return Response(self.get_serializer(obj).data, status=202)

    def read(self, body: type[Part]) -> dict[str, Any]:
        """The input of an action."""
        if self.detail:
            writes.require_change(self.user, self.get_object())
        serializer = body(data=self.request.data or {})
        serializer.is_valid(raise_exception=True)
        return serializer.validated_data

    @contextmanager
    def supposing(self, spec: dict[str, Any]) -> Iterator[Any]:
        """The object as a merge patch would leave it. Nothing is kept."""
        with transaction.atomic():
            if spec:
                self._write(self.get_object(), lambda obj: merge_patch(self.serializer.writable(obj), {"spec": spec}))
            yield self.get_object()
            transaction.set_rollback(True)

    @cached_property
    def serializer(self) -> ResourceSerializer:
        """One serves a whole write, since its fields are slow to build."""
        return cast(ResourceSerializer, self.get_serializer())

    def _write(self, obj: Resource, wanted: Callable[[Resource], Any]) -> Any:
        return self.serializer.to_representation(self.serializer.write(self.user, obj, wanted))


class Creatable(ResourceViewSet):
    """For the kinds that people create, and not only Moorage."""

    def create(self, request: Request, **_: str) -> Response:
        """Create one. All that has a default may be left out."""
        obj = self.scope.new()
        if isinstance(obj, TenantResource) and not obj.parent:
            obj.tenant = self._tenant_in(request.data) or obj.tenant
        writes.require_create(self.user, obj)
        return Response(self._write(obj, lambda new: request.data), status=201)

    def _tenant_in(self, data: Any) -> Tenant | None:
        """Read ahead of the rest, since the object's references are looked up in it."""
        spec = data.get("spec")
        if not (name := isinstance(spec, dict) and spec.get("tenantID")):
            return None
        if self.scope.tenant_name not in ("", name):
            raise Invalid(Problem("spec.tenantID", "This differs from the tenant in the URL."))
        if tenant := Tenant.objects.for_user(self.user).filter(name=str(name)).first():
            return tenant
        raise Invalid(Problem("spec.tenantID", no_such("tenant", name)))


class ReconciledViewSet(ResourceViewSet):
    @extend_schema(request=None, responses={202: dict})
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, **_: str) -> Response:
        """Run again now, after a failure or ahead of the next attempt."""
        return self.accepted(writes.retry(self.user, self.get_object()))
