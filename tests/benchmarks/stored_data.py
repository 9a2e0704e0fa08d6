"""Fills a running console's database with clusters of ten nodes, and counts the queries behind pages.

Run in the console's own environment: `python -m tests.benchmarks.stored_data CLUSTERS URL...`.
"""

import copy
import json
import os
import sys
import uuid

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
django.setup()

from django.db import connection  # noqa: E402
from django.test.utils import CaptureQueriesContext  # noqa: E402
from lightkube.resources import core_v1  # noqa: E402

from clusters.models import Cluster  # noqa: E402
from clusters.watch import health  # noqa: E402
from console.core.db import bulk  # noqa: E402
from console.core.models import Tenant  # noqa: E402
from console.site.alerts import sync  # noqa: E402
from nodes.models import Node  # noqa: E402
from nodes.status.mirror import NodeMirror  # noqa: E402
from tests.support import kubelets  # noqa: E402
from tests.support.world import Person, kubeconfig_text  # noqa: E402

NODES_EACH = 10


def copy_of(original, **changes):
    other = copy.copy(original)
    other.__dict__.update(uid=uuid.uuid4(), due_at=None, **changes)
    return other


def main(count, urls):
    """One cluster goes through the watcher's code, and the rest are copies. In one of ten, a node is not ready."""
    admin = Person("ada", Tenant.objects.get(), is_administrator=True)
    admin.create("clusters/", "shop-0", importedConfig={"kubeconfig": kubeconfig_text()})
    uid = Cluster.objects.get().pk
    mirror = NodeMirror(uid)
    for number in range(NODES_EACH + 1):
        node = kubelets.node(number)
        node["status"]["conditions"][-1]["status"] = str(number > 0)
        mirror.observe(core_v1.Node.from_dict(node), deleted=False)
    mirror.flush()()
    health.record(uid, health.Health(health.READY, "v1.34.3"))
    first, nodes = Cluster.objects.get(), list(Node.objects.all())
    clusters = [copy_of(first, name=f"shop-{number}") for number in range(1, count)]
    bulk.insert(clusters)
    bulk.insert(
        [
            copy_of(node, cluster_id=cluster.pk, name=f"{node.name}-{number}")
            for number, cluster in enumerate(clusters)
            for node in (nodes[1:] if number % 10 else nodes[:-1])
        ]
    )
    connection.cursor().execute("VACUUM ANALYZE")
    for _ in range(2):
        sync.update()
    counts = {}
    for url in urls:
        with CaptureQueriesContext(connection) as captured:
            answer = admin.api("GET", url[8:]) if url.startswith("/api/") else admin.pages.get(url)
        assert answer.status_code == 200, url
        counts[url] = len(captured)
    print(json.dumps({"queries": counts, "token": admin.token.secret, "session": admin.pages.session.session_key}))


main(int(sys.argv[1]), sys.argv[2:])
