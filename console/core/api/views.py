"""The API routes that every resource has."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, cast

from django.http import HttpResponseBase
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.models import Bearer, Resource, ResourceQuerySet, Tenant, TenantResource, User
from console.core.models.resource import Preconditions
from console.core.resource import deletion, writes
from console.core.resource.filters import ResourceFilter
from console.core.resource.lookup import Scope
from console.core.values.nested import merge_patch, misspelt_removals
from console.core.values.problems import Invalid, Problem, capped, no_such
from console.core.watch import journal
from console.core.watch.events import Source

from . import watching
from .declared import flag
from .lists import ListFilter, ResourcePagination
from .parsers import JSONParser, MergePatchParser
from .serializers import API_VERSION, DeleteOptions, ResourceSerializer, StrictSerializer, TheObject

DRY_RUN = OpenApiParameter("dryRun", bool, description="Check and answer as usual, and keep nothing.")
PRECONDITIONS = [
    OpenApiParameter("uid", str, description="If given, the object must have this one."),
    OpenApiParameter("resourceVersion", str, description="If given, it must be current."),
]


class Leftovers(StrictSerializer):
    leftovers = serializers.ListField(child=serializers.CharField())


class ResourceList(mixins.ListModelMixin, viewsets.GenericViewSet[Any]):
    model: type[Resource]
    filter_backends = [ListFilter]
    filterset_class = ResourceFilter
    pagination_class = ResourcePagination

    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    @cached_property
    def scope(self) -> Scope:
        return Scope.of(self.request, self.model, self.kwargs)

    def get_queryset(self) -> ResourceQuerySet:
        return self.model.objects.none() if getattr(self, "swagger_fake_view", False) else self.scope.rows().for_lists()

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Any:
        if watching.is_asked_for(request):
            return self._watch()
        return journal.read_consistently(partial(super().list, request))

    def _watch(self) -> HttpResponseBase:
        def authenticate() -> User:
            authenticator: Any = self.request.successful_authenticator
            return cast(User, authenticator.authenticate(self.request)[0])

        def rows(user: User) -> Any:
            self.request.user, self.scope = user, replace(self.scope, user=user)  # this drops the cached parent
            return self.filter_queryset(self.get_queryset())

        self.filter_queryset(self.get_queryset())  # a missing parent is an error only now, and later ends the watch
        source = Source(self.model, API_VERSION, authenticate, rows, self.get_serializer().to_representation)
        return watching.respond(self.request, self.user, source)


class ResourceViewSet(mixins.RetrieveModelMixin, ResourceList):
    """The API of one kind: list, get, PUT, PATCH and DELETE, with access checks, dry runs and preconditions.

    A subclass sets `model` and `serializer_class`, and is named in the model's `Kind`. Derive from `Creatable` to add
    POST, from `ReconciledViewSet` to add `retry`, or from both. A subclass's own docstring is published in OpenAPI.

    Add an action with DRF's `@action`, and declare its body and parameters with `@extend_schema`, since undeclared
    input is refused. In the action, use `self.get_object()` and `self.read(BodySerializer)`, and make changes through
    `console.core.resource.writes` as `self.user`.
    """

    lookup_field = "name"
    lookup_value_regex = "[^/]+"
    parser_classes = [JSONParser, MergePatchParser]
    #: These write only to the database, so a rollback undoes them. Other actions refuse a dry run.
    DRY_RUN_ACTIONS = ("create", "update", "partial_update", "destroy")

    def dispatch(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        with ExitStack() as self._exit_stack:
            return super().dispatch(request, *args, **kwargs)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self._preconditions: list[Preconditions] = []
        if self.is_dry_run:
            self._exit_stack.enter_context(writes.dry_run())
        if request.method in SAFE_METHODS or not (self.action and self.detail):
            return
        sources: list[Any] = [request.query_params]
        if request.method == "DELETE":
            sources += _validated(DeleteOptions, request.data).values()
        stated = (Preconditions(entry.get("uid", ""), entry.get("resourceVersion", "")) for entry in sources)
        self._preconditions = [entry for entry in stated if entry != Preconditions()]
        for precondition in self._preconditions:  # checked here too, for actions that take no lock
            precondition.check(self.scope.get(self.kwargs["name"]))

    @property
    def write_parameters(self) -> Sequence[OpenApiParameter]:
        """The query parameters that the schema adds to this operation."""
        parameters = [DRY_RUN] if self.action in self.DRY_RUN_ACTIONS else []
        if self.detail and self.action != self.action_map.get("get"):
            parameters += PRECONDITIONS
        return parameters

    @property
    def is_dry_run(self) -> bool:
        return self.action in self.DRY_RUN_ACTIONS and flag(self.request.query_params, "dryRun")

    def get_object(self) -> Any:
        return self._with_preconditions(self.scope.get(self.kwargs["name"]))

    def update(self, request: Request, **_: str) -> Response:
        """Replace the spec. What is left out takes its default; secrets that are left out stay."""
        return Response(self._write(self._get_for_lock(), lambda current: request.data))

    def partial_update(self, request: Request, **_: str) -> Response:
        """Apply a JSON merge patch."""

        def patched(obj: Resource) -> Any:
            current = self.serializer.writable(obj)
            patch = dict(request.data)
            misspelt = capped(misspelt_removals(current["spec"], patch.get("spec"), "spec"))
            if problems := misspelt or capped(self.serializer.unknown_removals(patch)):
                raise Invalid(*problems)
            return merge_patch(current, patch)

        return Response(self._write(self._get_for_lock(), patched))

    @extend_schema(
        parameters=[OpenApiParameter("force", bool, description="Give up on a deletion that is stuck.")],
        responses={200: Leftovers, 202: TheObject, 204: None},
    )
    def destroy(self, request: Request, **_: str) -> Response:
        """Answers 202 with the object while its finalizers run, and 204 if it is gone at once."""
        if flag(request.query_params, "force"):
            return Response({"leftovers": deletion.force(self.user, self.get_object())})
        marked = deletion.delete(self.user, self.get_object())
        return self.accepted(marked) if marked else Response(status=204)

    def accepted(self, obj: Resource) -> Response:
        return Response(self.get_serializer(obj).data, status=202)

    def read(self, body: type[StrictSerializer]) -> dict[str, Any]:
        """Validate and return an action's body. On a detail route, this first requires the right to change."""
        if self.detail:
            writes.require_change(self.user, self.get_object())
        return _validated(body, self.request.data)

    @contextmanager
    def preview_with(self, spec: dict[str, Any]) -> Iterator[Any]:
        """Yield the object as a merge patch of its spec would leave it, and then roll that back."""
        with writes.dry_run():
            if spec:
                self._write(self.get_object(), lambda obj: merge_patch(self.serializer.writable(obj), {"spec": spec}))
            yield self.get_object()

    @cached_property
    def serializer(self) -> ResourceSerializer:
        """One serves a whole write, since its fields are slow to build."""
        return cast(ResourceSerializer, self.get_serializer())

    def _write(self, obj: Resource, wanted: Callable[[Resource], Any]) -> Any:
        written = self.serializer.write(self.user, obj, wanted)
        if self.is_dry_run and isinstance(written, Bearer):
            written.secret = ""  # the token will be rolled back
        return self.serializer.to_representation(written)

    def _get_for_lock(self) -> Any:
        return self._with_preconditions(self.scope.get_for_lock(self.kwargs["name"]))

    def _with_preconditions(self, obj: Resource) -> Any:
        obj.preconditions = self._preconditions
        return obj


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
        """Read `spec.tenantID` before the other fields, since references are looked up in that tenant."""
        spec = data.get("spec")
        name = spec.get("tenantID") if isinstance(spec, dict) else None
        if not name:
            return None
        if self.scope.tenant_name not in ("", name):
            raise Invalid(Problem("spec.tenantID", "This differs from the tenant in the URL."))
        if tenant := Tenant.objects.for_user(self.user).filter(name=str(name)).first():
            return tenant
        raise Invalid(Problem("spec.tenantID", no_such("tenant", name)))


class ReconciledViewSet(ResourceViewSet):
    @extend_schema(request=None, responses={202: TheObject})
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, **_: str) -> Response:
        """Run again now, after a failure or ahead of the next attempt."""
        return self.accepted(writes.retry(self.user, self.get_object()))


def _validated(body: type[StrictSerializer], data: Any) -> dict[str, Any]:
    serializer = body(data=data or {})
    serializer.is_valid(raise_exception=True)
    return serializer.validated_data


class RecordViewSet(viewsets.ReadOnlyModelViewSet[Any]):
    """The list and detail routes of read-only records that are not resources, such as events and audit entries."""

    model: Any
    filter_backends = [ListFilter]
    lookup_field = "uid"
    lookup_url_kwarg = "name"

    def get_queryset(self) -> Any:
        if getattr(self, "swagger_fake_view", False):
            return self.model.objects.none()
        return self.rows_for(cast(User, self.request.user))

    def rows_for(self, user: User) -> Any:
        raise NotImplementedError
