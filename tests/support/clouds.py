"""Helpers that call a driver directly, as a node's reconciler would."""

import asyncio
import uuid
from dataclasses import replace

from console.core.net import ssh
from console.core.values import nested
from nodes.drivers.base import Account, Machine, Progress
from nodes.hostprep import setup
from nodes.machines import lifecycle

from .world import new_key


def without_ssh(monkeypatch):
    """For a stand-in whose servers are only records: SSH and host preparation succeed without connecting."""

    async def answers(hop, seconds):
        return hop.host_key

    monkeypatch.setattr(lifecycle, "_await_ssh", answers)
    monkeypatch.setattr(setup, "prepare", lambda node, run: None)


class Bench:
    """One tenant's use of one driver, with the stored state of each machine."""

    def __init__(self, driver, credential=None, config=None):
        self.driver, self.defaults, self.cluster = driver, config or {}, uuid.uuid4()
        settings = credential and nested.parse(driver.credential_schema, credential, "config")
        self.account = Account(settings, uuid.uuid4(), trusted=True)
        self.states, self.keys, self.log = {}, {}, []

    def config(self, **settings):
        return nested.parse(self.driver.config_schema, self.defaults | settings, "config")

    def machine(self, hostname="web-1", cluster=None, **settings):
        uid, key = uuid.uuid4(), new_key()
        self.keys[uid], self.states[uid] = key, self.driver.initial_state()
        public, config = ssh.public_text(ssh.load_key(key)), self.config(**settings)
        return Machine(uid, hostname, cluster or self.cluster, config, self.account, public, self.states[uid])

    def stored(self, machine):
        return replace(machine, state=dict(self.states[machine.uid]))

    async def creating(self, machine):
        async def log(text):
            self.log.append(text)

        async def save(state):
            self.states[machine.uid] = state

        return await self.driver.create(self.stored(machine), Progress(log, save))

    def create(self, machine):
        return asyncio.run(self.creating(machine))

    def remove(self, machine):
        asyncio.run(self.driver.remove(self.stored(machine)))

    def power(self, machine):
        return asyncio.run(self.driver.power(self.stored(machine)))

    def set_power(self, machine, on):
        asyncio.run(self.driver.set_power(self.stored(machine), on))

    def test(self):
        return asyncio.run(self.driver.test(self.account))

    def check(self, **settings):
        asyncio.run(self.driver.check(self.config(**settings), self.account))

    def choices(self, setting, **chosen):
        return {each.value: each.label for each in asyncio.run(self.driver.choices(setting, chosen, self.account))}

    def tagged(self):
        return asyncio.run(self.driver.tagged(self.config(), self.account))


def together(*calls):
    async def gather():
        return await asyncio.gather(*calls)

    return asyncio.run(gather())
