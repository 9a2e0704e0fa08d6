import pytest

from console.core.reconcile import loop
from console.core.values.conditions import Condition
from tenancy.models import ChartGroup, ImageNamespace, Namespace, NsEmigration, Project
from tests.support.world import Person, kubeconfig_text, reconcile_due

WORKED = (Project, Namespace, NsEmigration, ImageNamespace, ChartGroup)


def on(cluster="prod", **hard):
    return {cluster: {"hard": hard}}


def work():
    """Also ends every wait, since no time passes here."""
    for _ in range(12):
        for model in WORKED:
            model.objects.exclude(due_at=None).update(due_at="2000-01-01T00:00Z")
        reconcile_due(*WORKED)
        is_going = any(model.objects.exclude(deleted_at=None).exists() for model in WORKED)
        if not (is_going or NsEmigration.objects.exclude(stage__in=("Finished", "Failed")).exists()):
            return


def used(person, project, cluster="prod"):
    return person.get(f"projects/{project}/")["status"]["clusters"][cluster]["used"]


@pytest.fixture
def teams(world, monkeypatch):
    """Two clusters that are never dialled: a namespace's record is taken for the real thing."""

    def take_as_done(record, run):
        run.write(Condition("Ready", True, "Available"))

    monkeypatch.setitem(loop._reconcilers, Namespace, take_as_done)
    for name in ("prod", "test"):
        world.admin.create("clusters/", name, importedConfig={"kubeconfig": kubeconfig_text(f"https://{name}.invalid")})
    world.viewer = Person("vic", world.tenant)
    return world


@pytest.fixture
def shop(teams):
    """The project `shop` has 4 CPUs, with mel as its member and vic as its viewer."""
    teams.admin.create("projects/", "shop", members=["mel"], viewers=["vic"], clusters=on(cpu=4))
    return teams
