"""The people that in-process tests share, and short ways to make objects as they would."""

import copy
import importlib
import json

import asyncssh
from django.apps import apps
from django.core.cache import cache
from django.test import Client

from clusters.kube import kubeconfig
from clusters.kube.connection import Connection
from console.core.models import Reconciled, Tenant, Token, User
from console.core.reconcile import loop
from console.core.resource import writes

PASSWORD = "correct horse battery"
# The tests that use it never connect to it.
SERVER = "https://kubernetes.invalid:6443"


def kubeconfig_text(server=SERVER, token="a-token", **connection):
    return kubeconfig.write("far", Connection(server=server, **connection), "ops", {"token": token})


def new_key(algorithm="ssh-ed25519"):
    return asyncssh.generate_private_key(algorithm).export_private_key().decode()


def conditions(obj):
    return {each["type"]: each for each in obj["status"]["conditions"]}


def errors(response):
    assert response.status_code == 400, response.content
    return {each["field"]: each["message"] for each in response.json()["errors"]}


def reconcile_due(*models):
    """Do a worker's job until nothing of these kinds is due."""
    models = models or [model for model in apps.get_models() if issubclass(model, Reconciled)]
    for _ in range(50):
        due = [
            (model, uid)
            for model in models
            for uid in model.objects.filter(loop.queue.CLAIMABLE).values_list("pk", flat=True)
        ]
        if not due:
            return
        for model, uid in due:
            loop.reconcile(model, uid)
    raise AssertionError(f"These keep waking each other: {due}")


class Person:
    def __init__(self, name, tenant, **rights):
        self.user = User(name=name, tenant=tenant, **rights)
        self.user.new_password = PASSWORD
        writes.save(None, self.user)
        self.token = writes.save(self.user, Token(tenant=tenant))
        self.pages = Client(SERVER_NAME="localhost")
        self.pages.force_login(self.user)
        self._api = Client(SERVER_NAME="localhost", headers={"Authorization": f"Bearer {self.token.secret}"})

    def through_token(self, **spec):
        """The same person, whose API calls carry a new token."""
        made, other = self.create("tokens/", "", **spec), copy.copy(self)
        other.token = Token.objects.get(pk=made["metadata"]["uid"])
        other.token.secret = made["status"]["token"]
        other._api = Client(SERVER_NAME="localhost", headers={"Authorization": f"Bearer {other.token.secret}"})
        return other

    def api(self, method, route, body=None):
        data = body if isinstance(body, str | bytes) else "" if body is None else json.dumps(body)
        return self._api.generic(method, f"/api/v1/{route.lstrip('/')}", data, content_type="application/json")

    def get(self, route):
        response = self.api("GET", route)
        assert response.status_code == 200, response.content
        return response.json()

    def try_create(self, route, name, **spec):
        return self.api("POST", route, {"metadata": {"name": name}, "spec": spec})

    def create(self, route, name, **spec):
        response = self.try_create(route, name, **spec)
        assert response.status_code == 201, response.content
        return response.json()

    def patch(self, route, **spec):
        return self.api("PATCH", route, {"spec": spec})


class World:
    """`root` is a superuser. `admin` and `member` share its tenant, and `stranger` administers another."""

    def __init__(self):
        # A test that commits leaves the tables empty, without what the migrations put there.
        importlib.import_module("console.core.migrations.0002_default_tenant").add_default_tenant(apps, None)
        importlib.import_module("nodes.migrations.0002_local_driver").add_local_driver(apps, None)
        importlib.import_module("nodes.migrations.0004_built_in_drivers").add_drivers(apps, None)
        importlib.import_module("nodes.migrations.0008_hosted_drivers").add_drivers(apps, None)
        importlib.import_module("nodes.inventory.migrations.0002_driver").add_driver(apps, None)
        cache.clear()
        self.tenant = Tenant.objects.get(name="default")
        self.other_tenant = writes.save(None, Tenant(name="other"))
        self.root = Person("root", self.tenant, is_superuser=True)
        self.admin = Person("ada", self.tenant, is_administrator=True)
        self.member = Person("mel", self.tenant)
        self.stranger = Person("sam", self.other_tenant, is_administrator=True)

    def local_cluster(self, name="lab", workers=2, **spec):
        """Only its records: no worker runs, so no machine is made."""
        if self.root.api("GET", "nodetemplates/hosts/").status_code == 404:
            self.root.create("nodetemplates/", "hosts", driver="local")
        self.root.create("clusters/", name, **{"rkeConfig": {}, **spec})
        pools = f"clusters/{name}/nodepools/"
        self.root.create(pools, "control", nodeTemplateName="hosts", etcd=True, controlPlane=True)
        self.root.create(pools, "web", nodeTemplateName="hosts", quantity=workers)
