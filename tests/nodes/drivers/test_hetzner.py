import json
import time

import pytest

from console.core.outcomes import Failed, Retry
from nodes.drivers import registry
from nodes.drivers.cloud.driver import cluster_name, firewall_name
from nodes.drivers.hetzner import driver
from tests.support.clouds import Bench
from tests.support.hetzner import Hetzner


@pytest.fixture
def hetzner():
    with Hetzner() as stand_in:
        yield stand_in


@pytest.fixture
def bench(hetzner):
    return Bench(registry.named("hetzner"), hetzner.credential)


def test_a_server_boots_with_its_labels_key_firewall_and_network_in_place(hetzner, bench):
    machine = bench.machine("a" * 53 + "-long-name", serverType="CAX11", serverLabel={"example.org/team": "web"})
    login = bench.create(machine)
    [server], [key], [firewall] = hetzner.servers, hetzner.ssh_keys, hetzner.firewalls
    assert server["labels"] == {
        "example.org/team": "web",
        "moorage.io/tenant": bench.account.tenant.hex,
        "moorage.io/cluster": bench.cluster.hex,
        "moorage.io/node": machine.uid.hex,
    }
    assert (server["image"]["architecture"], key["public_key"]) == ("arm", machine.authorized_key)
    assert firewall["applied_to"] == [{"type": "server", "server": {"id": server["id"]}}]
    assert (login.address, login.internal_address) == (server["public_net"]["ipv4"]["ip"], "10.0.0.2")
    assert [each["command"] for each in hetzner.actions] == ["create_server", "poweron"]
    assert bench.test() == "Hetzner accepts the token. Its project has 1 server."


@pytest.mark.parametrize("allowed", [False, True])
def test_pods_are_kept_from_the_user_data_unless_the_template_allows_them(hetzner, bench, allowed):
    bench.create(bench.machine(podsReadMetadata=allowed))
    [text] = hetzner.user_data.values()
    assert ("write_files" in json.loads(text.partition("\n")[2])) != allowed


def test_pickers_follow_location_and_architecture_and_leave_out_what_is_deprecated(hetzner, bench):
    hetzner.page_size = 2
    assert bench.choices("serverLocation")["ash"] == "ash: Ashburn, VA, US (us-east)"
    assert list(bench.choices("serverType")) == ["cax11", "cx23", "cx33"]
    assert list(bench.choices("serverType", serverLocation="ASH")) == ["cpx21"]
    assert bench.choices("serverType", serverLocation="hel1")["cx33"].endswith("80 GB disk, sold out just now")
    assert list(bench.choices("image")) == ["debian-12", "debian-13", "ubuntu-24.04", "900"]
    assert list(bench.choices("image", serverType="cax11")) == ["ubuntu-24.04"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"serverLocation": "ber1"}, "no location 'ber1'. Choose one of fsn1, nbg1, hel1, ash"),
        ({"serverLocation": "ash"}, "no server type 'cx23' in ash. Choose one of cpx21"),
        ({"serverType": "cpx21"}, "withdrew the server type 'cpx21' from nbg1 on 2025-12-31"),
        ({"image": "ubuntu-20.04"}, "withdrew the image"),
        ({"image": "debian-12", "serverType": "cax11"}, r"no image 'debian-12' for cax11 \(arm\)"),
        ({"image": 900}, "needs 80 GB, and cx23 has 40 GB"),
    ],
)
def test_what_hetzner_would_refuse_is_named_before_anything_is_made(hetzner, bench, settings, words):
    for attempt in (lambda: bench.check(**settings), lambda: bench.create(bench.machine(**settings))):
        with pytest.raises(Failed, match=words):
            attempt()
    assert hetzner.holdings() == []


def test_a_deprecated_type_serves_until_it_is_withdrawn(hetzner, bench):
    bench.create(bench.machine(serverType="cx22"))
    assert hetzner.servers[0]["server_type"]["name"] == "cx22"


def test_a_cluster_has_one_network_zone_and_one_range(bench):
    bench.create(bench.machine())
    assert bench.create(bench.machine(serverLocation="hel1")).internal_address == "10.0.0.3"
    with pytest.raises(Failed, match="in the zone eu-central, and ash is in us-east"):
        bench.create(bench.machine(serverLocation="ash", serverType="cpx21"))
    with pytest.raises(Failed, match=r"is 10\.0\.0\.0/16, not 10\.1\.0\.0/16"):
        bench.create(bench.machine(networkRange="10.1.0.0/16"))


def test_a_server_that_breaks_as_it_is_made_fails_and_can_be_tried_again(hetzner, bench):
    machine, hetzner.break_servers = bench.machine(), "the host caught fire"
    with pytest.raises(Failed, match="could not create the server: the host caught fire"):
        bench.create(machine)
    hetzner.break_servers = None
    bench.create(machine)
    assert [each["status"] for each in hetzner.servers] == ["running"]


def test_a_firewall_that_is_deleted_during_creation_is_recreated(hetzner, bench):
    machine, hetzner.before["POST /servers"] = bench.machine(), hetzner.firewalls.clear
    with pytest.raises(Retry, match="will be recreated"):
        bench.create(machine)
    bench.create(machine)
    assert hetzner.firewalls[0]["applied_to"]


def test_a_network_that_is_deleted_during_creation_is_recreated(hetzner, bench):
    def take_network():
        hetzner.advance()
        hetzner.delete("networks", hetzner.networks[0])

    hetzner.before["GET /actions/1005"] = take_network
    assert bench.create(bench.machine()).internal_address == "10.0.0.2"
    assert [each["command"] for each in hetzner.actions] == ["create_server", "attach_to_network", "poweron"]


def test_a_firewall_and_network_that_another_server_uses_are_not_deleted(hetzner, bench):
    machine = bench.machine()
    bench.create(machine)
    hetzner.add_server("db", networks=[cluster_name(machine)], firewalls=[{"firewall": firewall_name(machine)}])
    bench.remove(machine)
    assert hetzner.holdings() == [
        "servers db",
        f"firewalls {firewall_name(machine)}",
        f"networks {cluster_name(machine)}",
    ]


def test_a_firewall_of_our_name_without_our_labels_is_neither_used_nor_removed(hetzner, bench):
    machine = bench.machine()
    hetzner.create_firewalls({"name": firewall_name(machine), "rules": []})
    with pytest.raises(Failed, match="without Moorage's labels"):
        bench.create(machine)
    bench.remove(machine)
    assert hetzner.holdings() == [f"firewalls {firewall_name(machine)}"]


def test_removal_waits_for_locks_and_late_releases_and_names_a_protection(hetzner, bench):
    machine = bench.machine()
    bench.create(machine)
    [server] = hetzner.servers
    server["protection"]["delete"], server["labels"] = True, {}
    with pytest.raises(Failed, match="is protected"):
        bench.remove(machine)
    server["protection"]["delete"] = False
    hetzner.fail("DELETE /servers", 423, "locked", times=2)
    hetzner.fail("DELETE /firewalls", 422, "resource_in_use", times=2)
    bench.remove(machine)
    assert hetzner.holdings() == []


def test_power_is_cut_only_where_the_system_does_not_shut_down(hetzner, bench, monkeypatch):
    machine = bench.machine()
    bench.create(machine)
    bench.set_power(machine, False)
    bench.set_power(machine, True)
    hetzner.ignore_shutdown = True
    monkeypatch.setattr(driver, "SHUTDOWN_SECONDS", 0.01)
    bench.set_power(machine, False)
    assert [each["command"] for each in hetzner.actions[2:]] == ["shutdown", "poweron", "shutdown", "poweroff"]
    assert bench.power(machine) == "off"


def test_the_wait_is_one_requests_share_of_the_time_until_the_limit_has_recovered(hetzner, bench):
    headers = {"RateLimit-Limit": 6, "RateLimit-Reset": int(time.time()) + 3600}
    hetzner.fail("", 429, "rate_limit_exceeded", headers=headers)
    with pytest.raises(Retry, match=r"for another (5\d\d|600) s"):
        bench.test()


def test_neither_the_consoles_netrc_nor_its_proxy_is_used_and_no_redirect_is_followed(
    hetzner, bench, monkeypatch, tmp_path
):
    (tmp_path / "netrc").write_text("default login console password secret\n")
    with Hetzner() as elsewhere:
        for name, value in {"NETRC": str(tmp_path / "netrc"), "http_proxy": elsewhere.url, "no_proxy": ""}.items():
            monkeypatch.setenv(name, value)
        assert "accepts" in bench.test()
        hetzner.fail("", 307, "moved", headers={"Location": f"{elsewhere.url}/servers"})
        with pytest.raises(Retry, match="redirects"):
            bench.test()
        assert elsewhere.calls == []
