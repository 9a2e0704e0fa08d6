"""Visits every registered resource as a superuser. test_roles.py does so in every role."""

import pytest
from django.apps import apps
from django.contrib import admin
from django.test import Client
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.validation import validate_schema
from jsonschema import Draft202012Validator

from console.core import kinds
from console.core.models import AuditEntry, Event, Resource
from tests.support.forms import submit

from . import routes

pytestmark = pytest.mark.slow


@pytest.fixture
def world(shared, db):
    return shared[0]


@pytest.fixture(scope="session")
def openapi():
    GENERATOR_STATS.reset()
    answer = Client(SERVER_NAME="localhost").get("/api/v1/schema/?format=json")
    assert not GENERATOR_STATS, "the schema was made with warnings"
    validate_schema(answer.json())
    return answer.json()


def test_every_resource_is_registered_with_an_admin():
    resources = {model for model in apps.get_models() if issubclass(model, Resource)}
    assert resources == {kind.model for kind in kinds.by_plural().values()}
    assert all(admin.site.is_registered(model) for model in (*resources, Event, AuditEntry))


def test_nothing_is_open_without_signing_in(kind, obj):
    nobody = Client(SERVER_NAME="localhost")
    for url in (obj.url(), routes.list_url(kind, obj)):
        assert nobody.get(f"/api/v1{url}").status_code == 401
    for url in (*routes.reading_pages(kind, obj), *routes.form_pages(kind, obj), routes.list_url(kind, obj)):
        assert nobody.get(url)["Location"].startswith("/accounts/login/")


def test_what_get_returns_can_be_applied_again(world, kind, obj):
    read = world.root.get(obj.url())
    assert (read["apiVersion"], read["kind"]) == ("moorage.io/v1", obj.kind)
    assert {"name", "uid", "labels", "annotations", "resourceVersion", "generation"} <= read["metadata"].keys()
    assert read["metadata"].get("namespace") == (obj.parent and obj.parent.name)
    for method in ("PUT", "PATCH"):
        answer = world.root.api(method, obj.url(), read)
        assert answer.json() == read


def test_unknown_fields_and_stale_versions_are_refused(world, kind, obj):
    unknown = world.root.api("PATCH", obj.url(), {"spec": {"zzz": "red"}})
    assert unknown.json()["errors"] == [{"field": "spec.zzz", "message": "Unknown field.", "line": None}]
    assert world.root.api("PATCH", obj.url(), {"metadata": {"resourceVersion": "999"}}).status_code == 409


def test_saving_an_untouched_form_changes_nothing(world, kind, obj):
    if kind.is_editable:
        for url in (obj.url("edit"), routes.admin_url(obj, "change")):
            assert submit(world.root, url).status_code == 302, url
    assert type(obj).objects.get(pk=obj.pk).resource_version == obj.resource_version


def test_add_pages_open_and_an_empty_one_is_only_refused(world, kind, obj):
    page = obj.parent.url(f"{kind.plural}/_new") if obj.parent else f"/{kind.plural}/_new/"
    add = routes.admin_url(obj, "add", False)
    assert world.root.pages.get(page).status_code == (200 if kind.can_create else 404)
    assert world.root.pages.get(add).status_code == (200 if kind.can_create else 403)
    if kind.can_create:
        assert world.root.pages.post(page, {}).status_code == 400
        assert world.root.pages.post(add, {}).context["errors"]


def test_text_stays_text(world, kind, obj):
    markup = "<script>alert(1)</script>"
    fields = {name: markup for name in ("description", "displayName") if name in world.root.get(obj.url())["spec"]}
    patch = {"metadata": {"annotations": {"note": markup}}, "spec": fields}
    assert world.root.api("PATCH", obj.url(), patch).status_code == 200
    urls = [*routes.reading_pages(kind, obj), *routes.form_pages(kind, obj), routes.list_url(kind, obj), "/", "/audit/"]
    for url in (*urls, routes.admin_url(obj, "change")):
        assert markup not in world.root.pages.get(url).text, url


def test_openapi_describes_every_route(world, kind, obj, openapi):
    route = f"/api/v1/{f'{obj.parent.plural}/{{parent}}/' if obj.parent else ''}{kind.plural}/"
    assert {"get", "put", "patch", "delete"} <= openapi["paths"][f"{route}{{name}}/"].keys()
    assert ("post" in openapi["paths"][route]) == kind.can_create
    schema = openapi["paths"][route]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
    validator = Draft202012Validator({**schema, "components": openapi["components"]})
    assert [error.message for error in validator.iter_errors(world.root.get(routes.list_url(kind, obj)))] == []
