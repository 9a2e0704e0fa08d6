"""Every operation in the schema acts on its input or refuses it by name."""

import sys
import uuid

import pytest
from django.http import JsonResponse
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter

from console.core import kinds
from console.core.api.serializers import StrictSerializer, Text
from console.core.models import Tenant
from console.core.net import addresses
from console.core.people.api import TenantViewSet
from console.core.resource import queue

from .operations import faults, operations, routes_outside_the_schema, stored_rows

pytestmark = pytest.mark.slow


@pytest.fixture
def world(shared, db):
    return shared[0]


@pytest.fixture(scope="module")
def walk(shared):
    """Every operation in the schema, with connections to the examples' addresses refused."""

    async def refuse(host, *_, **__):
        raise addresses.AddressRefused("No example is connected to.")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(addresses, "resolve", refuse)
        yield list(operations(shared[1]))


def test_every_operation_refuses_what_it_does_not_declare(world, walk):
    assert len(walk) > 300
    assert [fault for operation in walk for fault in faults(operation, world.root)] == []


def test_every_route_is_in_the_schema():
    assert routes_outside_the_schema() == []


def test_every_write_to_an_object_checks_its_uid_and_version(world, walk):
    writes = [each for each in walk if each.method != "GET" and "{name}" in each.path]
    passed = []
    for operation in writes:
        for name, value in (("uid", str(uuid.uuid4())), ("resourceVersion", "999")):
            ways = [(f"{name}={value}", {})]
            if operation.method != "POST":
                ways.append(("", {"metadata": {name: value}}))
            if operation.method == "DELETE":
                ways.append(("", {"preconditions": {name: value}}))
            for query, body in ways:
                answer = operation.send(world.root, query, body)
                if answer.status_code != 409 or "Read it again" not in answer.text:
                    passed.append(f"{operation} {query or body}: {answer.status_code}")
    assert len(writes) > 100 and passed == []


def test_a_dry_run_answers_as_the_write_would_and_keeps_nothing(
    world, walk, monkeypatch, django_capture_on_commit_callbacks
):
    writes = [
        each
        for each in walk
        if each.method != "GET" and each.path.endswith(("{name}/", f"{each.obj and each.obj.plural}/"))
    ]
    assert all("dryRun" in each.parameters for each in writes)
    monkeypatch.setattr(queue, "send", lambda *_: None)
    before, succeeded = stored_rows(), set()
    for operation in writes:
        body = _body_for(operation, world.root)
        real = operation.send(world.root, body=body)
        with django_capture_on_commit_callbacks() as after_commit:
            dry = world.root.api(operation.method, f"{operation.route}?dryRun=true", body)
        assert (dry.status_code, after_commit) == (real.status_code, []), f"{operation}: {dry.text}"
        succeeded |= {(operation.method, type(operation.obj))} if dry.status_code < 300 else set()
    assert stored_rows() == before
    counts = {method: sum(each == method for each, _ in succeeded) for method in ("POST", "PUT", "PATCH", "DELETE")}
    assert min(counts.values()) >= len(kinds.by_plural()) / 3, counts  # many a copy clashes with its original


def _body_for(operation, person):
    if operation.method in ("DELETE", "PATCH"):
        return {"metadata": {"labels": {"dry": "run"}}} if operation.method == "PATCH" else None
    current = person.get(operation.obj.path)
    name = "another" if operation.method == "POST" else operation.obj.name
    return {**current, "metadata": {"name": name, "labels": {"dry": "run"}}}


class Colour(StrictSerializer):
    colour = Text()


class Careless(TenantViewSet):
    @action(detail=True, methods=["post"])
    def undeclared(self, request, **_):
        return Response({})

    @extend_schema(request=None, responses=dict)
    @action(detail=True, methods=["post"])
    def body(self, request, **_):
        return Response({"colour": request.data.get("colour")})

    @extend_schema(request=Colour, responses=dict)
    @action(detail=True, methods=["post"])
    def unchecked(self, request, **_):
        return Response({"colour": request.data.get("colour")})

    @extend_schema(responses=dict)
    @action(detail=True)
    def parameter(self, request, **_):
        return Response({"colour": request.query_params.get("colour")})


router = SimpleRouter()
router.register("api/v1/tenants", Careless, basename="careless")
urlpatterns = [*router.urls, path("api/v1/plain/", lambda request: JsonResponse({}))]


def test_a_new_route_with_undeclared_input_fails_the_contract(world, settings):
    settings.ROOT_URLCONF = sys.modules[__name__]
    found = {fault for each in operations({Tenant: world.other_tenant}) for fault in faults(each, world.root)}
    assert {each.replace(" /api/v1/tenants/{name}", " ") for each in found} == {
        "POST /undeclared/ answers 200 to an unknown field",
        "POST /undeclared/ answers 200 to dryRun in the body",
        "POST /body/ reads a body, which it does not declare",
        "POST /unchecked/ answers 200 to an unknown field",
        "POST /unchecked/ answers 200 to dryRun in the body",
        "GET /parameter/ reads the parameter colour, which it does not declare",
    }
    assert routes_outside_the_schema() == ["api/v1/plain/"]
