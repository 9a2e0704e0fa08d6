"""The rules that nodes.drivers.base sets for every driver. To check a new driver, add a harness to HARNESSES.

A harness gives the driver a provider, real or a stand-in, and lets the tests inspect it: see `harnesses.Harness`.
"""

import asyncio
import json
from dataclasses import replace
from ipaddress import ip_address

import pytest

from console.core.net import ssh
from console.core.outcomes import Failed
from console.core.values.nested import Trait
from nodes.drivers import registry
from nodes.drivers.base import Progress
from tests.support.clouds import together

from .harnesses import Ec2Harness, HetznerHarness, InventoryHarness, LocalHarness, PluginHarness

HARNESSES = {
    "local": LocalHarness,
    "amazonec2": Ec2Harness,
    "hetzner": HetznerHarness,
    "plugin": PluginHarness,
    "inventory": InventoryHarness,
}


ALL_HARNESSES = [pytest.param(kind, marks=kind.marks, id=name) for name, kind in HARNESSES.items()]
TAGGING = [each for each in ALL_HARNESSES if each.values[0].lists_machines]


@pytest.fixture(params=ALL_HARNESSES)
def harness(request):
    with request.param() as instance:
        yield instance


def comparable(login):
    """The same key is a different text each time it is exported."""
    return replace(login, key=login.key and ssh.public_text(ssh.load_key(login.key)))


async def whoami(login, key):
    hop = ssh.Hop(
        address=login.address, port=login.port, user=login.user, key=key, host_key=login.host_key, trusted=True
    )
    session = await ssh.connect(hop)
    try:
        return (await session.connection.run("sudo -n id -un", check=True)).stdout.strip()
    finally:
        session.close()


@pytest.mark.parametrize("name", [driver.name for driver in registry.built_in()])
def test_every_built_in_setting_has_a_description(name):
    driver = registry.named(name)
    assert driver in registry.built_in()
    for schema in filter(None, (getattr(driver, "config_schema", None), driver.credential_schema)):
        assert [key for key, info in schema.declared().items() if not info.description] == []


def test_settings_have_titles_and_the_defaults_pass_the_check(harness):
    bench, driver = harness.bench, harness.bench.driver
    assert driver.missing() == driver.unavailable(bench.config()) == ""
    for schema in filter(None, (driver.config_schema, driver.credential_schema)):
        assert all(each.title for each in schema.declared().values())
    bench.check()
    for setting, info in driver.config_schema.declared(Trait.PICKED).items():
        offered = bench.choices(setting)
        value = info.default or next(iter(offered))
        assert value in offered
        bench.check(**{setting: value})
    assert bench.choices("noSuchSetting") == {}
    assert harness.holdings() == []


def test_a_machine_is_made_switched_and_removed_and_each_step_can_run_twice(harness):
    bench = harness.bench
    machine = bench.machine()
    assert machine.hostname in bench.driver.describe(machine)
    login = bench.create(machine)
    assert ip_address(login.internal_address).version == 4 and login.address and login.user
    assert comparable(bench.create(machine)) == comparable(login) and harness.machines() == 1
    assert json.loads(json.dumps(bench.states[machine.uid])) == bench.states[machine.uid]
    assert bench.power(machine) == "on"
    for on in (False, False, True, True) if harness.has_power_switch else ():
        bench.set_power(machine, on)
        assert bench.power(machine) == ("on" if on else "off")
    if harness.answers_ssh:
        assert asyncio.run(whoami(login, login.key or bench.keys[machine.uid])) == "root"
    assert "PRIVATE KEY" not in "".join([*bench.log, bench.driver.describe(bench.stored(machine)), repr(login)])
    for _ in range(2):
        bench.remove(machine)
        assert harness.holdings() == []
    assert bench.power(machine) == "missing"


@pytest.mark.parametrize("harness", TAGGING, indirect=True)
def test_a_second_attempt_finds_the_machine_even_if_no_state_was_saved(harness):
    bench = harness.bench
    machine = bench.machine()

    async def ignore(_): ...

    first = asyncio.run(bench.driver.create(machine, Progress(ignore, ignore)))
    assert bench.create(machine) == first and harness.machines() == 1
    asyncio.run(bench.driver.remove(machine))
    assert harness.holdings() == []


@pytest.mark.slow
def test_machines_made_at_once_are_told_apart_though_they_share_a_name(harness):
    bench = harness.bench
    first, second = machines = bench.machine("web-1"), bench.machine("web-1")
    together(*map(bench.creating, machines))
    assert harness.machines() == 2
    bench.remove(first)
    assert (bench.power(first), bench.power(second)) == ("missing", "on")
    if harness.lists_machines:
        [tagged] = bench.tagged()
        assert second.uid.hex.startswith(tagged.node) and len(tagged.node) >= 12 and tagged.description
    else:
        assert bench.tagged() is None
    bench.remove(second)
    assert harness.holdings() == []


def test_a_machine_that_vanished_or_never_existed_is_missing_and_can_be_removed(harness):
    bench = harness.bench
    lost, unmade = bench.machine("web-1"), bench.machine("web-2")
    bench.create(lost)
    harness.lose_machines()
    with pytest.raises(Failed):
        bench.set_power(lost, True)
    for machine in (unmade, lost):
        assert bench.power(machine) == "missing"
        bench.remove(machine)
    assert harness.holdings() == []
