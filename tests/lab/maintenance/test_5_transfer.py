"""The cluster moves to a second console and on to a third. Only one manages it at a time."""

import pytest

from tests.support.console import Console
from tests.support.units import certificate_serials
from tests.support.upgrade import CLUSTER, rollout_condition
from tests.support.waiting import eventually

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
PASSPHRASE = "a long way from shore"


@pytest.fixture(scope="module")
def bundle(console):
    """The body of a request to adopt the cluster."""
    released = console.api.post(f"{CLUSTER}release/", json={"passphrase": PASSPHRASE})
    return {"bundle": released.json()["bundle"], "passphrase": PASSPHRASE}


@pytest.fixture(scope="module")
def second():
    with Console() as console:
        yield console.start()
        assert "Traceback" not in console.output


@pytest.fixture(scope="module")
def third():
    with Console() as console:
        yield console.start()
        assert "Traceback" not in console.output


def test_a_released_cluster_says_so(console, bundle):
    assert console.get(CLUSTER)["status"]["phase"] == "Released"


def test_a_second_console_adopts_the_cluster_and_grows_it(console, second, bundle):
    assert second.api.post("clusters/_adopt/", json=bundle).status_code == 201
    second.patch(f"{CLUSTER}nodepools/web/", quantity=2)
    second.until_nodes_ready("c", "control-1", "web-1", "web-2")
    assert console.get(CLUSTER)["status"]["phase"] == "Superseded"


def test_the_second_console_rotates_the_certificates(second):
    eventually(lambda: ("web-2", "kubelet") in certificate_serials(second))
    before = certificate_serials(second)
    second.api.post(f"{CLUSTER}rotatecertificates/").raise_for_status()
    eventually(lambda: len(certificate_serials(second).items() & before.items()) == 3, 120)


def test_the_superseded_console_can_only_forget_the_cluster(console):
    assert console.api.patch(f"{CLUSTER}nodepools/web/", json={"spec": {"quantity": 0}}).status_code == 409
    assert console.api.delete(CLUSTER).status_code == 204
    assert len(console.host_folders()) == 3


def test_a_bundle_cannot_be_adopted_twice(third, bundle):
    assert third.api.post("clusters/_adopt/", json=bundle).status_code == 409


def test_a_pivoted_cluster_is_taken_over_with_a_kubeconfig_and_the_passphrase(second, third):
    second.patch(CLUSTER, managementStrategy="pivoted", recoveryPassphrase=PASSPHRASE)
    second.until_condition(CLUSTER, "StateCopied", "True")
    kubectl = second.kubectl("c")
    request = {"kubeconfig": kubectl.path.read_text(), "passphrase": PASSPHRASE}
    assert third.api.post("clusters/_adopt/", json=request).status_code == 201
    second.until_phase(CLUSTER, "Superseded")
    third.until_condition(CLUSTER, "Managed", "True")
    third.until_nodes_ready("c", "control-1", "web-1", "web-2")
    assert not kubectl.can_list_nodes()
    assert rollout_condition(third)["status"] == "True"


def test_the_last_console_deletes_the_hosts_that_the_first_one_created(console, third):
    third.delete(CLUSTER)
    assert console.host_folders() == []
