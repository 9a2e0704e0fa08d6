"""A plug-in on Go's own net/rpc, in the real sandbox, against a provider on loopback."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from django.conf import settings

from console.core.net import ssh
from console.core.outcomes import Failed, Retry
from console.core.programs import sandbox
from console.environment import SOURCE_ROOT
from nodes.drivers.base import Account, Machine, Progress
from nodes.drivers.plugin import process, session
from nodes.drivers.plugin.driver import PluginDriver
from tests.support.plugin import ANNOTATIONS, TOKEN, Harbour


@pytest.fixture(scope="module")
def installed():
    with Harbour() as site:
        yield site.driver()


@pytest.fixture
def harbour():
    with Harbour() as fresh:
        yield fresh


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(process, "HEARTBEAT_SECONDS", 0.05)
    monkeypatch.setattr(session, "RECORD_SECONDS", 0.02)


class Stored:
    """Stands for a node's row: all that passes from one run to the next."""

    def __init__(self, harbour, driver, **config):
        self.driver, self.lines = driver, []
        parsed = driver.config_schema.model_validate(harbour.config(**config))
        self.machine = Machine(uuid.uuid4(), "web1", uuid.uuid4(), parsed, harbour.account(driver), "", {})

    async def log(self, line):
        self.lines.append(line)

    async def save(self, state):
        self.change(state=json.loads(json.dumps(state)))

    def change(self, **fields):
        self.machine = replace(self.machine, **fields)

    def creating(self):
        return self.driver.create(self.machine, Progress(self.log, self.save))

    def create(self):
        return asyncio.run(self.creating())

    def check(self):
        asyncio.run(self.driver.check(self.machine.config, self.machine.account))

    def call(self, method, *arguments):
        return asyncio.run(getattr(self.driver, method)(self.machine, *arguments))

    async def start_creating(self):
        """Returns once the machine's id is stored."""
        task = asyncio.ensure_future(self.creating())
        while '"ID":"0' not in self.machine.state.get("driver", ""):
            assert not task.done(), task.result()
            await asyncio.sleep(0.01)
        return task


def plugin_processes():
    children = psutil.Process().children(recursive=True)
    living = (each for each in psutil.process_iter(["name", "status"]) if each.info["status"] != "zombie")
    return [each for each in living if each in children and each.info["name"].startswith("docker-machine")]


def failure(kind, action, *arguments):
    with pytest.raises(kind) as raised:
        action(*arguments)
    return raised.value.reason, raised.value.message


def test_every_kind_of_flag_arrives_and_a_file_flag_takes_its_content(harbour, installed):
    given = {"memoryMb": "-70000", "backups": "true", "tags": ["a,b", "ü"], "userData": "#cloud-config\r\nx: 1\r\n"}
    node = Stored(harbour, installed, **given)
    login = node.create()
    [made] = harbour.machines.values()
    assert made == {
        "name": f"web1-{node.machine.uid.hex[:12]}",
        "image": "debian-12",
        "memory": -70000,
        "backups": True,
        "tags": ["a,b", "ü"],
        "userData": "#cloud-config\nx: 1\n",
        "swarm": False,
        "key": ssh.public_text(ssh.load_key(login.key)),
        "state": 1,
    }
    assert (login.address, login.port, login.user) == ("127.0.0.2", 22, "moorage")
    assert made["name"] in installed.describe(node.machine)


def test_each_step_can_run_twice_from_the_stored_state_alone(harbour, installed):
    node = Stored(harbour, installed)
    first, second = node.create(), node.create()
    assert ssh.load_key(first.key).public_data == ssh.load_key(second.key).public_data
    assert len(harbour.machines) == 1
    for on in (False, False, True):
        node.call("set_power", on)
        assert node.call("power") == ("on" if on else "off")
    assert node.call("address") == first.address
    node.call("remove")
    node.call("remove")
    assert (harbour.machines, node.call("power")) == ({}, "missing")
    assert failure(Failed, node.call, "set_power", True)[0] == "MachineGone"
    assert list((settings.MOORAGE.run_folder / "plugins").iterdir()) == []


def test_a_plugin_that_counts_on_its_users_keys_or_has_no_power_switch_says_so(harbour, installed):
    reason, message = failure(Failed, Stored(harbour, installed, trouble="keyless").create)
    assert reason == "NoKey" and "Put one in the template" in message
    node = Stored(harbour, installed, trouble="no-switch")
    node.create()
    assert "cannot stop a machine" in failure(Failed, node.call, "set_power", False)[1]
    assert node.call("power") == "on"


def test_a_plugin_from_before_the_service_was_renamed_works_too(harbour):
    Stored(harbour, harbour.driver("old")).create()
    assert len(harbour.machines) == 1


def test_heartbeats_go_on_during_a_long_call(harbour, installed):
    """This Create ends only after several."""
    assert Stored(harbour, installed, trouble="slow").create().address


def test_secrets_are_masked_in_the_log_and_in_errors(harbour, installed):
    node = Stored(harbour, installed)
    node.create()
    assert node.lines[0] == "Creating a machine with Bearer [hidden] and the password [hidden]"
    harbour.token = "another"
    assert failure(Retry, node.call, "remove") == (
        "DriverError",
        "The plug-in's Remove failed: 401 Unauthorized: 'Bearer [hidden]' is not valid",
    )


def test_a_rotated_credential_reaches_the_stored_state(harbour, installed):
    node = Stored(harbour, installed)
    node.create()
    harbour.token = "rotated"
    node.change(account=harbour.account(installed, "rotated"))
    assert node.call("power") == "on"
    node.call("remove")
    assert harbour.machines == {}


def test_a_template_may_hold_the_secret_itself(harbour, installed):
    node = Stored(harbour, installed, apiToken=TOKEN)
    node.change(account=Account(None, uuid.uuid4(), True))
    node.create()
    assert len(harbour.machines) == 1
    assert TOKEN not in "".join(node.lines)


@pytest.mark.lab
def test_a_second_attempt_removes_the_first_attempts_machine(harbour, installed):
    node = Stored(harbour, installed)

    async def die_in_the_middle():
        task = await node.start_creating()
        last_saved, running = node.machine.state, plugin_processes()
        task.cancel()
        await asyncio.wait([task])
        node.change(state=last_saved)
        return running

    harbour.may_boot.clear()
    [plugin] = asyncio.run(die_in_the_middle())
    plugin.wait(60)
    [first] = harbour.machines
    harbour.may_boot.set()
    node.create()
    [second] = harbour.machines
    assert first != second
    node.call("remove")
    assert harbour.machines == {}


def test_a_refused_create_says_why_and_its_node_can_be_removed(harbour, installed):
    node = Stored(harbour, installed, image="unknown")
    for _ in range(2):
        reason, message = failure(Failed, node.create)
        assert (reason, message.rpartition(": ")[2]) == ("DriverError", "there is no such image")
    node.call("remove")


def test_a_crash_names_the_call_and_the_panic(harbour, installed):
    assert failure(Failed, Stored(harbour, installed, trouble="crash").create) == (
        "PluginCrashed",
        "The plug-in crashed during Create: it exited with status 2. panic: lost at sea with Bearer [hidden]",
    )


def test_a_crash_before_the_machine_id_is_saved_blocks_removal(harbour, installed):
    node = Stored(harbour, installed, trouble="early-crash")
    assert failure(Failed, node.create)[0] == "PluginCrashed"
    reason, message = failure(Retry, node.call, "remove")
    assert (reason, f"web1-{node.machine.uid.hex[:12]}" in message) == ("MachineUnknown", True)


@pytest.mark.lab
def test_a_call_that_hangs_is_ended_and_its_machine_can_be_removed(harbour):
    node = Stored(harbour, harbour.driver(callTimeoutSeconds="2"), trouble="hang")
    assert failure(Failed, node.create) == (
        "PluginHung",
        "The plug-in hung during Create, and was stopped: it gave no answer within 2 s.",
    )
    assert len(harbour.machines) == 1
    node.call("remove")
    assert harbour.machines == {}


@pytest.mark.lab
def test_a_frozen_plugin_is_noticed_by_its_heartbeat(harbour, installed, monkeypatch):
    node = Stored(harbour, installed, trouble="hang")

    async def freeze():
        task = await node.start_creating()
        monkeypatch.setattr(process, "REPLY_TIMEOUT_SECONDS", 1)
        await asyncio.sleep(0.1)  # so that no heartbeat under the old limit is left
        [plugin] = plugin_processes()
        os.kill(plugin.pid, signal.SIGSTOP)
        await task

    reason, message = failure(Failed, asyncio.run, freeze())
    assert (reason, message.rpartition(": ")[2]) == ("PluginHung", "it stopped answering heartbeats.")


def test_only_small_plain_files_are_kept(harbour, installed):
    node = Stored(harbour, installed, trouble="clutter", userData="given anew each time")
    node.create()
    assert [Path(path).name for path in node.machine.state["files"]] == ["id_rsa"]


def test_a_plugin_sees_nothing_of_the_console(harbour, installed, monkeypatch):
    monkeypatch.setenv("DATABASE_PASSWORD", "of the console")
    own = settings.MOORAGE
    private = [own.home, own.run_folder, own.cache, SOURCE_ROOT / "manage.py", Path.home()]
    Stored(harbour, installed, look=[*map(str, private), "/usr/bin/env"]).check()
    assert harbour.view["present"] == ["/usr/bin/env"]
    assert harbour.view["processes"] == 2  # itself, and the sandbox's first
    names = {variable.partition("=")[0] for variable in harbour.view["environment"]}
    assert names == {"MACHINE_PLUGIN_TOKEN", "MACHINE_PLUGIN_DRIVER_NAME", "PATH", "HOME", "PWD"}
    assert harbour.machines == {}


def test_the_sandbox_also_holds_for_an_ordinary_user():
    """Outside it, that user can list the folder and every process."""
    account = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        program, *walls = sandbox.require(settings.MOORAGE)
        if account and not program.startswith("/usr/"):  # the cache may be closed to that user
            program = shutil.copytree(Path(program).parents[1], f"{folder}/copy") + "/bin/bwrap"
        script = f"ls -d {folder} /usr/bin/env /proc/[0-9]*; grep CapEff /proc/self/status"
        seen = subprocess.run([program, *walls, "/bin/sh", "-c", script], capture_output=True, cwd="/", **account)
    assert seen.stdout.split() == [b"/proc/1", b"/proc/2", b"/usr/bin/env", b"CapEff:", b"0" * 16], seen.stderr


def test_a_console_installed_below_usr_is_covered(harbour, installed, monkeypatch):
    inside = next(Path("/usr/share").iterdir())
    monkeypatch.setattr(sandbox, "SOURCE_ROOT", inside.parent)
    Stored(harbour, installed, look=[str(inside), "/usr/bin/env"]).check()
    assert harbour.view["present"] == ["/usr/bin/env"]


def test_a_tenant_cannot_point_a_plugin_at_the_console(harbour, installed):
    node = Stored(harbour, installed)
    node.change(account=harbour.account(installed, trusted=False))
    reason, message = failure(Failed, node.create)
    assert (reason, message.partition(" belongs")[0]) == ("AddressRefused", "endpoint: 127.0.0.1")
    assert harbour.requests == []


def test_a_driver_that_would_use_the_consoles_cloud_identity_needs_its_secret(harbour):
    node = Stored(harbour, harbour.driver("azure"))
    node.change(account=Account(None, uuid.uuid4(), True))
    assert failure(Failed, node.create)[0] == "NoCredential"


@pytest.mark.lab
def test_a_program_missing_from_the_cache_is_fetched_again_and_must_be_the_same(harbour):
    driver = harbour.driver()
    driver.package = replace(driver.package, checksum="")
    node = Stored(harbour, driver)
    driver.package.remove()
    node.create()
    driver.package.path(driver.release.program).write_bytes(b"damaged")
    original = harbour.pages["/docker-machine-driver-harbour"]
    harbour.publish(content=original + b"another build")
    assert failure(Retry, node.call, "remove")[0] == "PluginChanged"
    harbour.publish(content=original)
    node.call("remove")
    assert harbour.machines == {}


def test_a_machine_in_ranchers_state_not_found_is_missing(harbour, installed):
    node = Stored(harbour, installed)
    node.create()
    [made] = harbour.machines.values()
    made["state"] = 9
    assert node.call("power") == "missing"
    assert failure(Failed, node.call, "set_power", True)[0] == "MachineGone"
    made["state"] = 10
    assert failure(Retry, node.call, "power")[0] == "DriverError"


def test_a_program_that_the_plugin_cannot_find_is_named_and_is_not_a_missing_machine(
    harbour, installed, monkeypatch, tmp_path
):
    monkeypatch.setattr(sandbox, "PATH", str(tmp_path))
    node = Stored(harbour, installed, trouble="iso")
    reason, message = failure(Failed, node.create)
    assert (reason, message.startswith("The plug-in runs mkisofs, which")) == ("MissingProgram", True)
    assert failure(Failed, node.call, "power")[0] == "MissingProgram"


def test_vsphere_clones_no_machine_until_mkisofs_is_installed(harbour, installed, monkeypatch, tmp_path):
    monkeypatch.setattr(sandbox, "PATH", str(tmp_path))
    image = next(flag for flag in installed.release.flags if flag.name == "harbour-image")
    creation_type = replace(image, name="vmwarevsphere-creation-type", default="legacy")
    release = replace(installed.release, flags=[*installed.release.flags, creation_type])
    vsphere = PluginDriver("vsphere", installed.package, release, ANNOTATIONS)
    Stored(harbour, vsphere).check()
    node = Stored(harbour, vsphere, creationType="template")
    for action in (node.check, node.create):
        reason, message = failure(Failed, action)
        assert (reason, "genisoimage" in message, harbour.machines) == ("MissingProgram", True, {})
    (tmp_path / "mkisofs").touch(0o755)
    node.create()
    assert len(harbour.machines) == 1
