import pytest

from console.core.resource import writes
from tenancy.models import ChartGroup, ImageNamespace, Namespace, Project
from tests.support.world import Person, reconcile_due

from .site import Site

IMAGES, CHARTS = "projects/shop/imagenamespaces/web/", "projects/shop/chartgroups/web/"


def work():
    reconcile_due(ImageNamespace, ChartGroup)


def add_namespace(project, name):
    """Only its record, on a cluster that is never built."""
    return writes.save(None, Namespace(project=Project.objects.get(name=project), name=name))


@pytest.fixture
def site(tmp_path_factory, monkeypatch, world):
    with Site(tmp_path_factory.mktemp("site"), monkeypatch) as made:
        yield made


@pytest.fixture
def shop(world):
    """A project with a member, a viewer, an image namespace and a chart group."""
    world.viewer = Person("vic", world.tenant)
    world.admin.create("clusters/", "c", rkeConfig={})
    world.admin.create("projects/", "shop", members=["mel"], viewers=["vic"], clusters={"c": {}})
    reconcile_due(Project)
    world.member.create("projects/shop/imagenamespaces/", "web")
    world.member.create("projects/shop/chartgroups/", "web")
    return world
