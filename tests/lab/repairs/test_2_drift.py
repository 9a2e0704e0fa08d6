"""The console puts back files, programs, images and units."""

import pytest

from tests.support.health import diagnosis, repair, until_finding, until_healthy, until_repaired
from tests.support.units import invocations, restarted_since
from tests.support.upgrade import CLUSTER
from tests.support.waiting import eventually
from tests.support.workloads import assert_pods_reach_each_other

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
SETTINGS = "/etc/moorage/kubelet.json"
CTR = "ctr --namespace k8s.io"


def test_a_kubelet_that_its_overwritten_settings_broke_is_repaired(console, hosts):
    host = hosts["web-1"]
    ours = host.run(f"cat {SETTINGS}")
    host.run(f"echo theirs > {SETTINGS}; systemctl restart kubelet")
    until_repaired(console, "web-1", f"{SETTINGS} was changed. Put it back, and restarted kubelet")
    until_healthy(console, "web-1")
    assert host.run(f"cat {SETTINGS}") == ours
    assert host.run(f"cat /opt/moorage/replaced{SETTINGS}") == "theirs\n"


def test_what_running_units_have_not_read_is_put_back_without_a_restart(console, hosts):
    host, before = hosts["control-1"], invocations(console)
    ours = host.run("cat /etc/systemd/system/kube-apiserver.service /etc/moorage/encryption.json")
    host.run(
        """
        echo '# edited' >> /etc/systemd/system/kube-apiserver.service
        rm /etc/moorage/encryption.json /etc/moorage/pki/etcd.key /opt/moorage/kubernetes-server-*/kube-scheduler
        chmod 644 /etc/moorage/pki/service-account.key
        systemctl disable --quiet kube-controller-manager
        """
    )
    for text in ("kube-apiserver.service was changed", "encryption.json was deleted", "pki/etcd lost", "was opened"):
        until_repaired(console, "control-1", text)
    until_repaired(console, "control-1", "kube-scheduler was deleted")
    until_repaired(console, "control-1", "kube-controller-manager was disabled")
    assert host.run("cat /etc/systemd/system/kube-apiserver.service /etc/moorage/encryption.json") == ours
    assert host.run("cd /etc/moorage/pki; stat -c '%a %U' service-account.key etcd.key") == "600 root\n600 etcd\n"
    assert host.run("/opt/moorage/kubernetes-server-*/kube-scheduler --version").startswith("Kubernetes")
    assert restarted_since(console, before) == set()


def test_a_stopped_unit_and_a_pruned_image_come_back(console, hosts):
    host = hosts["web-2"]
    [image] = [name for name in host.run(f"{CTR} images list -q").split() if "coredns" in name]
    host.run(f"systemctl stop kube-proxy; {CTR} images rm {image}")
    until_repaired(console, "web-2", "kube-proxy was stopped. Started it again")
    eventually(lambda: image in host.run(f"{CTR} images list -q"), 120)
    assert host.run("systemctl is-active kube-proxy") == "active\n"


def test_a_repair_that_would_disrupt_waits_for_approval(console, hosts):
    host, unit = hosts["control-1"], "/etc/systemd/system/kubelet.service"
    host.run(f"sed -i 's/--node-ip=/--v=1 --node-ip=/' {unit}; systemctl daemon-reload; systemctl restart kubelet")
    before = invocations(console)
    finding = until_finding(console, "control-1", "RepairAwaitsApproval", unit)
    assert finding["repair"] == f"Put {unit} back, and restart kubelet."
    assert "--v=1" in host.run(f"cat {unit}") and invocations(console) == before

    repair(console, "control-1")
    until_healthy(console, "control-1")
    assert "--v=1" not in host.run(f"cat {unit}")
    assert restarted_since(console, before) == {("control-1", "kubelet")}
    assert console.api.post(f"{CLUSTER}nodes/control-1/repair/").status_code == 409


def test_a_worker_that_lost_all_of_moorages_files_gets_them_back(console, hosts, kubectl):
    hosts["web-2"].run("rm -r /etc/moorage /opt/cni/bin; systemctl restart kubelet kube-proxy")
    until_repaired(console, "web-2", "kubelet.json was deleted")
    until_healthy(console, "web-2")
    kubectl("delete", "pods", "--selector=app=web")
    assert_pods_reach_each_other(kubectl, ("web-1", "web-2"))
    assert diagnosis(console, "web-2")["repairFailure"] == ""
