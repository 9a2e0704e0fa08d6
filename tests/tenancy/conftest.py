import pytest

from console.core.reconcile import loop
from console.core.values.conditions import Condition
from tenancy.models import ChartGroup, ImageNamespace, Namespace, NsEmigration, Project
from tests.support.world import Person, kubeconfig_text, reconcile_due

MODELS = (Project, Namespace, NsEmigration, ImageNamespace, ChartGroup)


def on(cluster="prod", **hard):
    return {cluster: {"hard": hard}}


def work():
    """Runs the reconcilers until deletions and emigrations have ended, skipping every delay."""
    for _ in range(12):
        for model in MODELS:
            model.objects.exclude(due_at=None).update(due_at="2000-01-01T00:00Z")
        reconcile_due(*MODELS)
        is_deleting = any(model.objects.exclude(deleted_at=None).exists() for model in MODELS)
        if not (is_deleting or NsEmigration.objects.exclude(stage__in=("Finished", "Failed")).exists()):
            return


def used(person, project, cluster="prod"):
    return person.get(f"projects/{project}/")["status"]["clusters"][cluster]["used"]


@pytest.fixture
def teams(world, monkeypatch):
    """Two clusters that are never contacted. A namespace becomes Available as soon as it is reconciled."""

    def mark_available(record, run):
        run.write(Condition("Ready", True, "Available"))

    monkeypatch.setitem(loop._reconcilers, Namespace, mark_available)
    for name in ("prod", "test"):
        world.admin.create("clusters/", name, importedConfig={"kubeconfig": kubeconfig_text(f"https://{name}.invalid")})
    world.viewer = Person("vic", world.tenant)
    return world


@pytest.fixture
def shop(teams):
    """The project `shop` has 4 CPUs, with mel as its member and vic as its viewer."""
    teams.admin.create("projects/", "shop", members=["mel"], viewers=["vic"], clusters=on(cpu=4))
    return teams
