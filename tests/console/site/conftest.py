import pytest

from tests.support.imported_cluster import ImportedCluster


@pytest.fixture
def fleet(world):
    return ImportedCluster(world)
