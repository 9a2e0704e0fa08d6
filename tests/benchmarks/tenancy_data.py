"""Fills a running console's database with a tree of projects, and counts the queries behind requests.

Run in the console's own environment: `python -m tests.benchmarks.tenancy_data PROJECTS`.
"""

import json
import os
import random
import sys

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
django.setup()

from django.db import connection, transaction  # noqa: E402
from django.test.utils import CaptureQueriesContext  # noqa: E402

from clusters.models import Cluster  # noqa: E402
from console.core.models import Tenant  # noqa: E402
from console.core.values.conditions import Condition, merge  # noqa: E402
from tenancy.models import Namespace, Project  # noqa: E402
from tenancy.quota import ledger  # noqa: E402
from tests.support.world import Person  # noqa: E402

DEPTH = 10
NAMESPACES_EACH = 5
CLUSTERS = ("east", "west")
READY = {"conditions": merge([], [Condition("Ready", True)]), "due_at": None}


def hard(share):
    return {"cpu": str(share), "memory": f"{share}Gi", "pods": str(share * 10)}


def create_projects(tenant, count):
    """Creates one chain of ten projects, and puts each further one below a random project that is not too deep."""
    generator, projects, sizes = random.Random(4), [], {}
    for number in range(count):
        parent = projects[-1] if 0 < number < DEPTH else None
        while number >= DEPTH and (parent is None or len(parent.lineage) == DEPTH):
            parent = generator.choice(projects)
        project = Project(tenant=tenant, name=f"p{number}", parent_project=parent, phase="Active", **READY)
        project.lineage, project.display_name = [*(parent.lineage if parent else ()), project.pk], f"Team {number}"
        projects.append(project)
        for uid in project.lineage:
            sizes[uid] = sizes.get(uid, 0) + 1
    for project in projects:
        project.clusters = {name: {"hard": hard(sizes[project.pk] * 10)} for name in CLUSTERS}
    projects[0].members = ["mel"]
    return Project.objects.bulk_create(projects)


def fill(tenant, count):
    """Creates only rows. A namespace reaches the API server when it is first changed."""
    clusters = list(Cluster.objects.all())
    projects, records = create_projects(tenant, count), []
    for number in range(count * NAMESPACES_EACH):
        cluster, name = clusters[number % 2], f"n{number}"
        place = {"project": projects[number // NAMESPACES_EACH], "cluster": cluster, "cluster_name": cluster.name}
        state = {"hard": hard(2), "used": hard(1), "phase": "Available", **READY}
        records.append(Namespace(tenant=tenant, name=name, namespace=name, **place, **state))
    Namespace.objects.bulk_create(records)
    ledger.recount_allocated(*projects)
    ledger.recount_consumed([project.pk for project in projects])


def queries(request):
    request()
    with CaptureQueriesContext(connection) as captured:
        assert request().status_code == 200
    return len(captured)


def main(count):
    tenant, sizes = Tenant.objects.get(), iter(range(1, 100))
    member = Person("mel", tenant)
    with transaction.atomic():
        fill(tenant, count)
    connection.cursor().execute("ANALYZE")
    deepest, last = f"projects/p{DEPTH - 1}/", f"namespaces/n{DEPTH * NAMESPACES_EACH - 1}/"
    counts = {
        "project": queries(lambda: member.patch(deepest, clusters={"east": {"hard": {"pods": 80 + next(sizes)}}})),
        "namespace": queries(lambda: member.patch(deepest + last, hard={"pods": 10 + next(sizes)})),
        "tree": queries(lambda: member.pages.get("/projects/")),
    }
    print(json.dumps({"queries": counts, "token": member.token.secret, "session": member.pages.session.session_key}))


main(int(sys.argv[1]))
