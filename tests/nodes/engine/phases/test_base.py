"""How the engine goes through its list of phases."""

import asyncio
from types import SimpleNamespace

import pytest
from asgiref.sync import async_to_sync

from console.core.outcomes import Failed, Wait
from nodes.engine.phases.base import InstallPhase, Phase, run_concurrently, run_in_order


def records(title, delay=None, **options):
    def run(titles):
        titles.append(title)
        return delay

    return Phase(title, run, **options)


def raises(error):
    def run(titles):
        raise error

    return Phase("Raise", run)


def test_should_run_sees_what_earlier_phases_did():
    ran = []
    phases = [
        records("a"),
        records("b", should_run=lambda titles: "a" in titles),
        records("c", should_run=lambda titles: "b" not in titles),
    ]
    run_in_order(phases, ran)
    assert ran == ["a", "b"]


def test_the_shortest_delay_is_returned():
    assert run_in_order([records("a", 60), records("b"), records("c", 30)], []) == 30
    assert run_in_order([records("a")], []) is None


def test_an_early_exit_skips_later_phases_unless_they_ask_to_run():
    ran = []
    with pytest.raises(Wait):
        run_in_order([raises(Wait("InProgress", "")), records("a"), records("b", even_after_exit=True)], ran)
    assert ran == ["b"]


def test_an_internal_error_skips_every_later_phase():
    ran = []
    with pytest.raises(KeyError):
        run_in_order([raises(KeyError()), records("a", even_after_exit=True)], ran)
    assert ran == []


@pytest.fixture
def build():
    """A stand-in that keeps the last `steps` written as `states`."""
    states = {}
    run = SimpleNamespace(write=lambda steps: states.update({step["name"]: step["state"] for step in steps}))
    return SimpleNamespace(run=run, states=states)


def test_independent_install_phases_overlap_and_a_skipped_one_is_not_shown(build):
    started = asyncio.Event()

    async def first(build):
        await asyncio.wait_for(started.wait(), 10)

    async def skipped(build):
        raise AssertionError

    async def second(build):
        started.set()

    phases = [
        InstallPhase("First", first),
        InstallPhase("Skipped", skipped, should_run=lambda build: False),
        InstallPhase("Second", second, after=[skipped]),
    ]
    async_to_sync(run_concurrently)(phases, build)
    assert build.states == {"First": "Done", "Second": "Done"}


def test_a_failed_install_phase_keeps_its_dependants_from_starting(build):
    async def fails(build):
        raise Failed("UnitFailed", "")

    async def dependant(build):
        raise AssertionError

    with pytest.raises(ExceptionGroup):
        async_to_sync(run_concurrently)([InstallPhase("A", fails), InstallPhase("B", dependant, after=[fails])], build)
    assert build.states == {"A": "Failed", "B": "Pending"}
