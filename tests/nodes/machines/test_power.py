"""What becomes of a node whose driver refuses to switch its machine."""

import pytest

from console.core.models import Event
from console.core.outcomes import Failed
from nodes.models import Node
from tests.support.built import built
from tests.support.inventory import run_node


@pytest.mark.parametrize(("power", "is_halted"), [("on", False), ("missing", True)])
def test_a_refused_switch_halts_the_node_only_if_its_machine_is_gone(world, monkeypatch, power, is_halted):
    async def refuse(*_):
        raise Failed("DriverError", "It has no switch.")

    async def read(*_):
        return power

    built(world)
    driver = type(Node.objects.get(name="control-1").driver)
    monkeypatch.setattr(driver, "set_power", refuse)
    monkeypatch.setattr(driver, "power", read)
    assert world.root.api("POST", "clusters/c/nodes/control-1/poweroff/").status_code == 202
    node = run_node("c", "control-1")
    assert (node.halted, node.power, node.power_request) == (is_halted, power, "")
    assert Event.objects.get(reason="PowerRefused").message == "Not powered off. It has no switch."
