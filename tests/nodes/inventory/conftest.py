import pytest

from tests.support.inventory import Inventory


@pytest.fixture
def inventory(world):
    return Inventory(world)
