"""Forms save what they show, in the tenant that they show, once."""

import re
import uuid

import pytest
from django.urls import URLResolver, get_resolver

from console.core import kinds
from console.core.models import AuditEntry, TenantResource
from console.core.pages.base import Page
from tests.support.forms import inputs

from . import routes

pytestmark = pytest.mark.slow

TOP_KINDS = [
    kind
    for kind in kinds.by_plural().values()
    if kind.can_create and issubclass(kind.model, TenantResource) and not kind.model.parent_field
]


@pytest.fixture
def root(shared, db):
    return shared[0].root


def all_routes(patterns, prefix=""):
    for each in patterns:
        if isinstance(each, URLResolver):
            yield from all_routes(each.url_patterns, prefix + str(each.pattern))
        else:
            yield prefix + str(each.pattern), each.callback


def test_every_view_that_takes_a_form_is_a_page():
    others = {
        route
        for route, view in all_routes(get_resolver().url_patterns)
        if hasattr(getattr(view, "view_class", None), "post") and not issubclass(view.view_class, Page)
    }
    assert {route for route in others if not route.startswith(("api/", "accounts/", "admin/"))} == {"favicon.ico"}


def test_every_form_and_button_names_the_object_that_was_shown(root, kind, obj):
    for url in (*routes.reading_pages(kind, obj), *routes.form_pages(kind, obj)):
        page = root.pages.get(url).text
        assert f'"X-Shown": "{obj.plural}:{obj.pk}"' in page or url in map(obj.url, kinds.by_plural()), url
        for form in re.findall(r'<form[^>]* method="post".*?</form>', page, re.S):
            assert 'name="_form"' in form and f'value="{obj.plural}:{obj.pk}"' in form, url


def test_a_form_opened_on_a_deleted_object_does_not_act_on_a_new_one_of_that_name(root, kind, obj):
    earlier, entries = f"{obj.plural}:{uuid.uuid4()}", AuditEntry.objects.count()
    urls = [*routes.form_pages(kind, obj), *routes.page_buttons(kind, obj)]
    urls += [obj.url(f"{child.plural}/_new") for child in kind.children if child.can_create]
    for url in urls:
        from_form = root.pages.post(url, {"confirm": obj.name, "_shown": earlier})
        from_button = root.pages.post(url, headers={"HX-Request": "true", "X-Shown": earlier})
        for answer in (from_form, from_button):
            assert (answer.status_code, "has been deleted since" in answer.text) == (409, True), url
    assert AuditEntry.objects.count() == entries


def test_an_edit_that_is_sent_twice_is_saved_once(root, kind, obj):
    for number, url in enumerate([obj.url("edit"), routes.admin_url(obj, "change")] if kind.is_editable else []):
        data = inputs(root, url) | {"labels-key": "try", "labels-value": str(number)}
        first, second = root.pages.post(url, data), root.pages.post(url, data)
        assert (first.status_code, second.status_code, second.get("Location")) == (302, 302, first["Location"]), url
    assert type(obj).objects.get(pk=obj.pk).resource_version == obj.resource_version + 2 * kind.is_editable


def test_a_deletion_that_is_sent_twice_gets_the_same_answer(root, obj):
    data = inputs(root, obj.url("delete")) | {"confirm": obj.name}
    first = root.pages.post(obj.url("delete"), data)
    entries = AuditEntry.objects.count()
    second = root.pages.post(obj.url("delete"), data)
    assert (second.status_code, second.get("Location")) == (first.status_code, first.get("Location"))
    assert AuditEntry.objects.count() == entries


@pytest.mark.parametrize("kind", TOP_KINDS, ids=lambda kind: kind.plural)
def test_a_tenants_list_leads_to_forms_in_that_tenant(root, kind):
    page = root.pages.get(f"/{kind.plural}/?tenant=other").text
    links = re.findall(rf'href="(/{kind.plural}/_(?:{"|".join(["new", *kind.list_pages])})/[^"]*|/import/[^"]*)"', page)
    assert 'id="tenant-filter"' in page and len(links) == 2 + len(kind.list_pages)
    for url in links:
        is_own = url.startswith("/tokens/")  # a token is in its maker's tenant
        assert inputs(root, url).get("tenant") == (None if is_own else ["other"]), url


@pytest.mark.parametrize("kind", [each for each in TOP_KINDS if each.plural != "tokens"], ids=lambda kind: kind.plural)
def test_picking_a_tenant_keeps_what_was_typed_and_saves_nothing(root, kind):
    url, entries = f"/{kind.plural}/_new/", AuditEntry.objects.count()
    typed = {"name": "typed", "labels-key": "team", "labels-value": "web", "tenant": "other"}
    page = root.pages.post(url, inputs(root, url) | typed | {"_redraw": "tenant"})
    form = page.context["form"]
    assert (page.status_code, form.errors, form.instance.tenant.name) == (200, {}, "other")
    assert form["labels"].value() == [("team", "web")]
    assert "name" not in form.fields or form["name"].value() == "typed"
    assert f'action="{url}?tenant=other' in page.text
    assert AuditEntry.objects.count() == entries
