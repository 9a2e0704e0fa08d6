import pytest

from nodes.drivers.cloud import api

from .harnesses import Ec2Harness, HetznerHarness


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(api, "FIRST_PAUSE_SECONDS", 0.002)


@pytest.fixture(
    params=[
        pytest.param(Ec2Harness, marks=(*Ec2Harness.marks, pytest.mark.long), id="amazonec2"),
        pytest.param(HetznerHarness, id="hetzner"),
    ]
)
def cloud(request):
    with request.param() as harness:
        yield harness
