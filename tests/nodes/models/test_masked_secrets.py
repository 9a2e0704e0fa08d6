"""Secrets inside a manifest or an environment are encrypted, masked wherever they show, and survive a round trip."""

import html
from importlib import import_module
from pathlib import Path

import pytest
from django.apps import apps
from django.core.management.sql import emit_post_migrate_signal
from django.db import connection

from console.site.apply import export
from nodes import migrations
from nodes.engine.transfer import bundle
from nodes.models import AddOn, Node, NodeTemplate
from nodes.values.addons import manifests
from tests.contracts.test_secrets import database_dump
from tests.support.built import built
from tests.support.forms import submit
from tests.support.world import errors

ROUTE = "clusters/c/addons/"
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: hunter2}\n"
NOTE = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: note}\ndata: {text: plain}\n"
LISTED = '{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Secret", '
LISTED += '"metadata": {"name": "a"}, "stringData": {"a": "hunter2"}}]}'
ENVIRONMENT = {"HTTPS_PROXY": "http://me:hunter2@proxy:3128", "http_proxy": "me:hunter2@proxy", "NO_PROXY": "a,b"}
MASKED = {"HTTPS_PROXY": "http://xxxxx@proxy:3128", "http_proxy": "xxxxx@proxy", "NO_PROXY": "a,b"}


@pytest.mark.parametrize(
    "manifest",
    [
        SECRET,
        SECRET.strip(),
        f"{SECRET}---\n{NOTE}",
        f"---\n{NOTE}--- # it\n{SECRET}---\n{SECRET}",
        f"{NOTE}--- {LISTED}",
    ],
)
def test_a_manifests_secrets_are_hidden_and_kept_by_what_is_read_back(world, manifest):
    world.admin.create("clusters/", "c", rkeConfig={})
    made = world.admin.create(ROUTE, "a", manifest=manifest)
    pages = (world.admin.pages.get(f"/{ROUTE}a/{tab}").text for tab in ("", "edit/", "yaml/", "events/"))
    exported = export.to_yaml([AddOn.objects.get()])
    assert "hunter2" not in "".join([str(made), *pages, exported, database_dump()])
    assert "# Secrets left out: spec.manifest" in exported
    shown = made["spec"]["manifest"]
    assert world.admin.patch(f"{ROUTE}a/", manifest=shown).json()["metadata"] == made["metadata"]
    assert world.admin.patch(f"{ROUTE}a/", manifest=f"{NOTE.replace('note', 'new')}---\n{shown}").status_code == 200
    stored = AddOn.objects.get().manifest
    assert [each.text.strip() for each in manifests.split(stored)[1:]] == [
        each.text.strip() for each in manifests.split(manifest)
    ]
    assert "none is stored" in errors(world.admin.try_create(ROUTE, "b", manifest=shown))["spec.manifest"]


def test_the_form_keeps_a_hidden_secret_and_an_edited_stub_is_refused(world):
    world.admin.create("clusters/", "c", rkeConfig={})
    shown = world.admin.create(ROUTE, "a", manifest=f"{NOTE}---\n{SECRET}")["spec"]["manifest"]
    typed = shown.replace("plain", "edited").replace("\n", "\r\n")
    assert submit(world.admin, f"/{ROUTE}a/edit/", manifest=typed).status_code == 302
    assert AddOn.objects.get().manifest == f"{NOTE.replace('plain', 'edited')}---\n{SECRET}"
    refused = submit(world.admin, f"/{ROUTE}a/edit/", manifest=f"{shown}type: Opaque\n")
    assert "Line 6: To change a hidden Secret, give all of it again." in html.unescape(refused.text)


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ("# why\n\napiVersion: v1\nmetadata: {name: lost}\n", "The document 'lost' needs a kind."),
        ("\n\napiVersion: v1\nkind: Pod\n", "The Pod needs a metadata.name."),
        ("\n\n{apiVersion: v1, kind: List, items: [{metadata: {name: a}}]}", "'a' needs an apiVersion and a kind."),
        ("\n\n{apiVersion: v1, kind: [a], metadata: {name: a}}", "'a' needs a kind."),
    ],
)
def test_an_incomplete_document_is_refused_on_save_with_its_line_and_name(world, document, words):
    world.admin.create("clusters/", "c", rkeConfig={})
    [problem] = world.admin.try_create(ROUTE, "a", manifest=f"{NOTE}---\n{document}").json()["errors"]
    assert problem["line"] == 8 and problem["message"].endswith(words)


def with_proxy(world):
    world.root.create("nodetemplates/", "hosts", driver="local", engineEnv=ENVIRONMENT)
    built(world, workers=0)


@pytest.mark.slow
def test_a_proxys_password_reaches_the_host_and_shows_nowhere(world):
    with_proxy(world)
    node, template = Node.objects.get(), world.root.get("nodetemplates/hosts/")
    assert (node.runtime.environment, template["spec"]["engineEnv"]) == (ENVIRONMENT, MASKED)
    seen = [world.root.pages.get(f"/nodetemplates/hosts/{tab}").text for tab in ("", "edit/", "yaml/")]
    assert "hunter2" not in "".join([*seen, str(world.root.get(node.url())), database_dump()])
    assert "spec.engineEnv.HTTPS_PROXY" in export.to_yaml([NodeTemplate.objects.get()])

    assert world.root.patch("nodetemplates/hosts/", engineEnv=MASKED).json()["metadata"] == template["metadata"]
    elsewhere = world.root.patch("nodetemplates/hosts/", engineEnv={"HTTPS_PROXY": "http://xxxxx@other"})
    assert "Give its whole value" in errors(elsewhere)["spec.engineEnv"]
    world.root.patch("nodetemplates/hosts/", engineEnv={"HTTPS_PROXY": "http://me:new@proxy:3128"})
    assert NodeTemplate.objects.get().diff_function()(node) == ["its secrets"]


@pytest.mark.slow
def test_what_the_first_release_stored_in_the_clear_is_encrypted_and_outdates_no_node(world):
    with_proxy(world)
    world.root.create(ROUTE, "a", manifest=SECRET)
    NodeTemplate.objects.update(engine_env=ENVIRONMENT, engine_secrets="")
    snapshot = {**Node.objects.get().template_snapshot, "engineEnv": ENVIRONMENT}
    Node.objects.update(template_snapshot=snapshot, snapshot_secrets="")
    revived = bundle.from_row(Node, bundle.to_row(Node.objects.get()))
    assert (revived.template_snapshot["engineEnv"], revived.runtime.environment) == (MASKED, ENVIRONMENT)
    with connection.cursor() as cursor:
        cursor.execute("UPDATE nodes_addon SET manifest = %s", [SECRET])
    [path] = Path(migrations.__file__).parent.glob("*_encrypt_manifests_and_proxy_passwords.py")
    import_module(f"nodes.migrations.{path.stem}").encrypt(apps, None)
    emit_post_migrate_signal(0, False, "default", plan=[path.stem])
    assert "hunter2" not in database_dump()
    node = Node.objects.get()
    assert (AddOn.objects.get().manifest, node.runtime.environment) == (SECRET, ENVIRONMENT)
    assert NodeTemplate.objects.get().diff_function()(node) == []
