import pytest

from .fleet import Fleet


@pytest.fixture
def fleet(world):
    return Fleet(world)
