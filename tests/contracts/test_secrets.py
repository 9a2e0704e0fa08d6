"""Each secret column holds a marker, and every route is visited in every role."""

import io
import logging

import asyncssh
import pytest
import redis
from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection

from clusters.models import Cluster
from console.core import kinds
from console.core.live.publish import render_row
from console.core.values.secrets import SecretField
from nodes.models import CloudCredential, Node, NodePool, NodeTemplate
from tests.support.clouds import without_ssh
from tests.support.hetzner import Hetzner
from tests.support.world import PASSWORD, kubeconfig_text, new_key, reconcile_due

from . import routes
from .examples import make_examples

MARKER = "MARKER-7c1e"


def secret_columns():
    return [
        (model, field.name)
        for model in apps.get_models()
        for field in model._meta.fields
        if isinstance(field, SecretField)
    ]


def database_dump():
    with connection.cursor() as cursor:
        rows = []
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT row_to_json(t)::text FROM "{table}" t')
            rows += cursor.fetchall()
    return str(rows)


def marked(name):
    """A value that the column's reader accepts."""
    if name == "manifest":
        return f"apiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\nstringData: {{key: {MARKER}}}\n"
    if name == "ssh_key":
        return asyncssh.generate_private_key("ssh-ed25519").export_private_key().decode() + MARKER
    return f'{{"server": "https://x.invalid", "token": "{MARKER}"}}'


def assert_unseen(world, objects, seen, caplog):
    for person in (world.root, world.admin, world.member, world.stranger):
        seen += [
            person.api("GET", "events/?limit=1000").text,
            person.pages.get("/").text,
            person.pages.get("/events/").text,
            person.pages.get("/audit/").text,
            person.api("GET", "audit/?limit=1000").text,
        ]
        for obj in objects:
            kind = kinds.of(type(obj))
            pages = [*routes.reading_pages(kind, obj), *routes.form_pages(kind, obj), routes.list_url(kind, obj)]
            pages += [routes.admin_url(obj, view) for view in ("change", "delete", "history")]
            seen += [person.pages.get(url).text for url in pages]
            seen += [
                person.api("GET", url).text
                for url in (obj.url(), routes.list_url(kind, obj), *routes.api_actions(kind, obj, "get"))
            ]
    seen += [render_row(type(obj).objects.get(pk=obj.pk)) for obj in objects]
    call_command("dumpdata", stdout=(fixture := io.StringIO()))
    tasks = redis.from_url(settings.MOORAGE.broker_url).lrange("moorage", 0, -1)
    assert tasks

    everything = "\n".join([*seen, fixture.getvalue(), database_dump(), str(tasks), caplog.text])
    for secret in (MARKER, "PRIVATE KEY", PASSWORD, world.admin.token.secret):
        assert secret not in everything


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_no_secret_column_shows_anywhere(world, caplog):
    examples = make_examples(world)
    caplog.set_level(logging.DEBUG)
    route = examples[Cluster].url()
    assert world.admin.patch(route, importedConfig={"kubeconfig": kubeconfig_text(token=MARKER)}).status_code == 200
    seen = [world.admin.patch(route, importedConfig={"kubeconfig": f"token: [{MARKER}"}).text]
    Node.objects.update(template_snapshot={"driver": "local", "config": {}})
    for model, name in secret_columns():
        model.objects.update(**{name: marked(name)})

    assert_unseen(world, examples.values(), seen, caplog)
    assert MARKER in Cluster.objects.get(pk=examples[Cluster].pk).kubeconfig


@pytest.mark.lab
@pytest.mark.django_db(transaction=True)
def test_secrets_inside_settings_show_nowhere(world, caplog, monkeypatch):
    without_ssh(monkeypatch)
    caplog.set_level(logging.DEBUG)
    key = asyncssh.generate_private_key("ssh-ed25519").export_private_key("pkcs8-pem", MARKER).decode()
    hop = {"address": "host.invalid", "sshKey": key, "passphrase": MARKER}
    with Hetzner() as cloud:
        cloud.token = MARKER
        world.root.create("cloudcredentials/", "cloud", driver="hetzner", config=cloud.credential)
        world.admin.create("nodetemplates/", "t", driver="hetzner", cloudCredentialName="cloud", authKey=new_key())
        world.admin.create("clusters/", "c", rkeConfig={})
        world.admin.create("clusters/c/nodepools/", "p", nodeTemplateName="t")
        reconcile_due()
        world.admin.patch("nodetemplates/t/", authKey=new_key())
        reconcile_due()
        world.admin.create("cloudcredentials/", "ops", driver="ssh", config={"sshKey": key, "passphrase": MARKER})
        world.admin.create("clusters/c/nodes/", "own", customConfig={**hop, "bastion": hop})
        seen = [
            world.admin.patch("cloudcredentials/ops/", config={"sshKey": MARKER}).text,
            world.admin.patch("clusters/c/nodes/own/", customConfig={"sshKey": key, "passphrase": f"{MARKER}!"}).text,
            world.admin.api("POST", "cloudcredentials/cloud/test/").text,
        ]
        objects = [obj for model in (CloudCredential, NodeTemplate, NodePool, Node) for obj in model.objects.all()]
        assert_unseen(world, objects, seen, caplog)
