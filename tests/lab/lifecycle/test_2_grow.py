import pytest

from tests.support.upgrade import CLUSTER
from tests.support.waiting import eventually
from tests.support.workloads import assert_pods_reach_each_other, deploy_web, web_pods

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.ordered]


def test_a_larger_pool_adds_a_ready_worker(console):
    console.patch(f"{CLUSTER}nodepools/web/", quantity=2)
    console.until_nodes_ready("c", "control-1", "web-1", "web-2")
    roles = {name: node["status"]["rkeNode"]["role"] for name, node in console.nodes("c").items()}
    assert roles == {"control-1": ["etcd", "controlplane"], "web-1": ["worker"], "web-2": ["worker"]}


def test_capacity_is_the_sum_over_the_workers(console):
    def pod_counts():
        status = console.get(CLUSTER)["status"]
        return status["capacity"]["pods"], status["allocatable"]["pods"]

    eventually(lambda: pod_counts() == ("220", "220"), what=pod_counts)


def test_pods_on_the_old_and_the_new_worker_reach_each_other_by_service_name(kubectl):
    deploy_web(kubectl, 2)
    assert_pods_reach_each_other(kubectl, ("web-1", "web-2"))


def test_a_pods_log_shows_its_callers_own_address(kubectl):
    first, second = web_pods(kubectl).values()
    assert f"{first['status']['podIP']}]" in kubectl("logs", second["metadata"]["name"])
