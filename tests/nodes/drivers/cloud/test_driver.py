"""What the built-in cloud drivers have in common, beyond what every driver does."""

import asyncio
import email
import json
import subprocess
import sys
import threading
import uuid
from dataclasses import replace

import pytest

from console.core.net import ssh
from console.core.outcomes import Failed, Retry
from nodes.drivers.cloud import api, driver
from tests.support.clouds import together

ANYWHERE = "0.0.0.0/0"


def test_cloud_init_makes_the_user_and_installs_the_host_key_that_is_pinned(cloud):
    machine = cloud.bench.machine(sshUser="no")
    login = cloud.bench.create(machine)
    first_line, _, text = cloud.user_data().partition("\n")
    settings = json.loads(text)
    [_, user] = settings["users"]
    assert (first_line, settings["hostname"], user["name"], login.user) == ("#cloud-config", "web-1", "no", "no")
    assert user["ssh_authorized_keys"] == [machine.authorized_key] and "NOPASSWD:ALL" in user["sudo"]
    assert ssh.public_text(ssh.load_key(settings["ssh_keys"]["ed25519_private"])) == login.host_key


def test_a_templates_extra_key_opens_the_machine_too(cloud):
    extra = ssh.public_text(ssh.load_key(ssh.new_key()))
    machine = cloud.bench.machine(authorizedKey=f"{extra} ops@desk\n")
    cloud.bench.create(machine)
    [_, user] = json.loads(cloud.user_data().partition("\n")[2])["users"]
    assert user["ssh_authorized_keys"] == [machine.authorized_key, extra]


@pytest.mark.parametrize(
    ("start", "kind"), [("#cloud-config", "text/cloud-config"), ("#!/bin/sh", "text/x-shellscript")]
)
def test_the_longest_user_data_travels_beside_moorages_own_within_ec2s_limit(cloud, start, kind):
    cloud.bench.create(cloud.bench.machine(userdata=f"\ufeff{start}\r\n# {'é' * 4990}\r\n"))
    ours, theirs = email.message_from_string(cloud.user_data()).get_payload()
    assert ours.get_content_type() == "text/cloud-config" and "ssh_keys" in ours.get_payload()
    assert (theirs.get_content_type(), theirs.get_payload(decode=True).decode()) == (kind, f"{start}\n# {'é' * 4990}\n")
    assert len(cloud.user_data().encode()) < 16 * 1024


@pytest.mark.slow
def test_nodes_made_at_once_share_one_firewall_which_goes_with_the_last(cloud):
    bench = cloud.bench
    *others, last = machines = [bench.machine(f"web-{number}") for number in range(5)]
    together(*map(bench.creating, machines))
    shared = [each for each in cloud.holdings() if bench.cluster.hex[:12] in each]
    assert len(shared) == 2 and cloud.open_ports() == {("tcp", "22", ANYWHERE), ("tcp", "6443", ANYWHERE)}
    bench.remove(others.pop())
    assert set(shared) < set(cloud.holdings())
    together(*(bench.driver.remove(bench.stored(each)) for each in (*others, last)))
    assert cloud.holdings() == []


def test_narrower_rules_come_with_new_machines_and_the_wide_ones_go_with_the_old(cloud):
    narrow = {"sshRanges": ["203.0.113.7"], "apiRanges": "192.0.2.0/24", "openPort": ["53/UDP", "30000-32767"]}
    old, new = cloud.bench.machine("web-1"), cloud.bench.machine("web-2", **narrow)
    together(cloud.bench.creating(old), cloud.bench.creating(new))
    cloud.bench.remove(old)
    assert cloud.open_ports() == {
        ("tcp", "22", "203.0.113.7/32"),
        ("tcp", "6443", "192.0.2.0/24"),
        ("udp", "53", ANYWHERE),
        ("tcp", "30000-32767", ANYWHERE),
    }


def test_removing_a_machine_leaves_other_clusters_resources(cloud):
    staying, leaving = cloud.bench.machine(cluster=uuid.uuid4()), cloud.bench.machine()
    cloud.bench.create(staying)
    before = cloud.holdings()
    cloud.bench.create(leaving)
    cloud.bench.remove(leaving)
    assert cloud.holdings() == before


def test_the_tenants_machines_are_listed_from_every_page_and_no_others(cloud):
    cloud.provider.page_size = 2
    nodes = [uuid.uuid4().hex for _ in range(5)]
    for node in nodes:
        cloud.add_machine(f"ours-{node}", {driver.TENANT: cloud.bench.account.tenant.hex, driver.NODE: node})
    cloud.add_machine("untagged")
    cloud.add_machine("foreign", {driver.TENANT: uuid.uuid4().hex, driver.NODE: uuid.uuid4().hex})
    assert sorted(each.node for each in cloud.bench.tagged()) == sorted(nodes)


def test_errors_keep_the_providers_words_and_say_whether_to_try_again(cloud):
    machine = cloud.bench.machine()
    for kind, outcome, reason in [
        ("capacity", Retry, "NoCapacity"),
        ("quota", Failed, "QuotaExceeded"),
        ("permission", Failed, "Forbidden"),
        ("key", Failed, "CredentialRefused"),
        ("input", Failed, "ProviderRefused"),
    ]:
        cloud.fail(kind, cloud.creation)
        with pytest.raises(outcome, match=f"the provider's words on {kind} \\({cloud.errors[kind][1]}\\)") as raised:
            cloud.bench.create(machine)
        assert raised.value.reason == reason
    cloud.bench.remove(machine)
    assert cloud.holdings() == []


def test_an_answer_lost_after_the_work_was_done_makes_no_second_machine(cloud):
    machine = cloud.bench.machine()
    cloud.fail("outage", cloud.creation, after_acting=True)
    with pytest.raises(Retry, match="outage"):
        cloud.bench.create(machine)
    cloud.bench.create(machine)
    assert cloud.machines() == cloud.provider.calls.count(cloud.creation) == 1


def test_a_cancelled_creation_waits_for_its_request_to_finish(cloud):
    machine, arrived, released = cloud.bench.machine(), threading.Event(), threading.Event()
    cloud.provider.before[cloud.creation] = lambda: (arrived.set(), released.wait(30))

    async def cancel():
        task = asyncio.create_task(cloud.bench.creating(machine))
        await asyncio.to_thread(arrived.wait, 30)
        task.cancel()
        await asyncio.wait([task], timeout=0.05)
        was_waiting = not task.done()
        released.set()
        await asyncio.wait([task])
        return was_waiting, task.cancelled(), cloud.machines()

    assert asyncio.run(cancel()) == (True, True, 1)
    cloud.bench.remove(machine)
    assert cloud.holdings() == []


def test_a_short_rate_limit_is_waited_out_and_a_lasting_one_is_a_retry(cloud):
    cloud.fail("rate", times=api.MAX_RATE_LIMITED_ATTEMPTS - 1)
    assert "accepts" in cloud.bench.test()
    cloud.fail("rate", times=api.MAX_RATE_LIMITED_ATTEMPTS)
    with pytest.raises(Retry, match="is limiting requests: the provider's words"):
        cloud.bench.test()
    assert len(cloud.provider.calls) == 2 * api.MAX_RATE_LIMITED_ATTEMPTS


def test_nothing_is_sent_before_the_time_that_the_provider_names(cloud):
    cloud.fail("rate", headers={"Retry-After": "600"})
    for _ in range(2):
        with pytest.raises(Retry, match=r"no request for another \d+ s"):
            cloud.bench.test()
    assert len(cloud.provider.calls) == 1


def test_an_unreachable_provider_is_a_retry(cloud):
    cloud.provider.stop()
    with pytest.raises(Retry, match="cannot be reached: connection refused"):
        cloud.bench.power(cloud.bench.machine())


def test_a_secret_that_the_provider_quotes_is_not_shown(cloud):
    [secret] = cloud.bench.account.credential.split()[1].values()
    cloud.provider.fail("", *cloud.errors["key"], f"{secret} is unknown")
    with pytest.raises(Failed) as raised:
        cloud.bench.test()
    assert secret not in raised.value.message and "Rotate the credential" in raised.value.message


def test_the_endpoint_passes_the_address_check_before_anything_is_sent(cloud, monkeypatch):
    def refuse(address, trusted):
        raise api.addresses.AddressRefused(f"{address} is refused.")

    # Only a superuser sets an endpoint, so loopback is let through whoever wrote the rest.
    cloud.bench.account = replace(cloud.bench.account, trusted=False)
    assert "accepts" in cloud.bench.test()
    monkeypatch.setattr(api.addresses, "check", refuse)
    with pytest.raises(Failed, match=r"127\.0\.0\.1 is refused"):
        cloud.bench.test()
    assert len(cloud.provider.calls) == 1


def test_a_missing_sdk_is_named_with_its_extra(cloud, monkeypatch):
    monkeypatch.setitem(sys.modules, cloud.bench.driver.sdk, None)
    assert "Install it: pip install " in cloud.bench.driver.missing()


@pytest.mark.lab
def test_no_sdk_is_loaded_at_start():
    script = (
        "import django, sys; django.setup(); from nodes.drivers.registry import named;"
        "assert named('hetzner').missing() == named('amazonec2').missing() == '';"
        "print(*{'boto3', 'botocore', 'hcloud'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"
