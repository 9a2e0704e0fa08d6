import json

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from clusters.models import Cluster
from nodes.models import Node, NodePool
from tests.support.world import new_key, reconcile_due


def migrate(target=None):
    executor = MigrationExecutor(connection)
    return executor.migrate([target] if target else executor.loader.graph.leaf_nodes()).apps


@pytest.mark.lab
@pytest.mark.long
@pytest.mark.django_db(transaction=True)
def test_a_pool_from_before_credentials_opens_whole_and_is_not_outdated(world):
    world.root.create("clusters/", "c", rkeConfig={})
    owners, key = {"tenant_id": world.tenant.pk, "cluster_id": Cluster.objects.get().pk}, new_key()
    try:
        old = migrate(("nodes", "0002_local_driver"))
        template = old.get_model("nodes", "NodeTemplate").objects.create(
            tenant_id=world.tenant.pk,
            name="hosts",
            driver=old.get_model("nodes", "NodeDriver").objects.get(name="local"),
            config={"routeOut": False},
            superuser_only=True,
        )
        shared = {**owners, "template": template, "worker": True}
        pool = old.get_model("nodes", "NodePool").objects.create(name="web", hostname_prefix="web", **shared)
        snapshot = {"displayName": "", "driver": "local", "config": {"routeOut": False}}
        machine = {"ssh_key": key, "driver_state": json.dumps({"hostKey": key}), "template_snapshot": snapshot}
        old.get_model("nodes", "Node").objects.create(name="web1", pool=pool, **shared, **machine)
    finally:
        migrate()

    node = Node.objects.get()
    assert (node.hop.key, node.hop.trusted, node.machine.state) == (key, True, {"hostKey": key})
    world.root.api("POST", "clusters/c/nodepools/web/retry/")
    reconcile_due(NodePool)
    assert world.root.get("clusters/c/nodepools/web/")["status"]["outdatedNodes"] == {}
    assert world.root.get("clusters/c/nodes/")["count"] == 1
