import pytest

from clusters.models import Cluster
from tests.support.built import built

from .helpers import NAMES


@pytest.fixture
def clusters(world):
    """Three built clusters on 1.33, as rows. No host is contacted."""
    for name in NAMES:
        built(world, name, workers=1, kubernetesVersion="1.33")
    Cluster.objects.update(labels={"env": "prod"})
    return {cluster.name: cluster for cluster in Cluster.objects.all()}
