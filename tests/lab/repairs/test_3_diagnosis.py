"""Faults that Moorage cannot undo by itself. Each shows its cause, and Repair cures those that it offers to."""

import pytest

from clusters.pki import certificates
from tests.support.health import drop_in, repair, until_finding, until_healthy
from tests.support.loop_devices import small_disk
from tests.support.packages import publish
from tests.support.traffic import api_servers
from tests.support.upgrade import CLUSTER
from tests.support.waiting import eventually

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
PKI = "/etc/moorage/pki"
# In a container under cgroup v1, systemd leaves the memory controller alone.
ENFORCE_LIMIT = (
    'ExecStartPost=-/bin/sh -c "cd /sys/fs/cgroup/memory && mkdir -p %n && cd %n && '
    'echo 4M > memory.limit_in_bytes && echo $MAINPID > cgroup.procs"'
)


def test_a_failed_unit_shows_its_journals_line(console, hosts):
    [program] = hosts["web-1"].run("ls /opt/moorage/*/kube-proxy").split()
    with drop_in(hosts["web-1"], "kube-proxy", "ExecStart=", f"ExecStart={program} --no-such-flag") as path:
        finding = until_finding(console, "web-1", "UnitFailed", "kube-proxy keeps exiting")
        assert "unknown flag: --no-such-flag" in finding["evidence"]
        assert path in finding["remedy"] and finding["repair"] == ""
        assert hosts["web-1"].run(f"cat {path}")
    until_healthy(console, "web-1")


def test_a_unit_that_is_killed_for_memory(console, hosts):
    with drop_in(hosts["control-1"], "kube-scheduler", "MemoryMax=4M", ENFORCE_LIMIT) as path:
        finding = until_finding(console, "control-1", "OutOfMemory", "kube-scheduler")
        assert "MemoryMax of 4.0" in finding["remedy"] and path in finding["remedy"]
    until_healthy(console, "control-1")


def test_a_full_disk_and_then_a_full_inode_table(console, hosts, tmp_path):
    host = hosts["web-2"]
    with small_disk(host, "/var/log", tmp_path):
        host.run("cat /dev/zero > /var/log/filler || true")
        assert until_finding(console, "web-2", "DiskFull")["cause"].startswith("The disk of /var/log is")
        host.run("rm /var/log/filler; cd /var/log; seq 1000 | xargs touch || true")
        assert "/var/log" in until_finding(console, "web-2", "InodesExhausted")["cause"]
    until_healthy(console, "web-2")


def test_a_blocked_port(console, hosts):
    source = console.nodes("c")["web-1"]["status"]["rkeNode"]["address"]
    chain = "add chain ip wall in { type filter hook input priority 0; }"
    hosts["control-1"].run(
        f"nft 'add table ip wall; {chain}; add rule ip wall in ip saddr {source} tcp dport 6443 drop'"
    )
    try:
        finding = until_finding(console, "web-1", "PortBlocked")
        assert finding["cause"] == "It cannot reach port 6443 of control-1."
        assert "time out" in finding["evidence"]
    finally:
        hosts["control-1"].run("nft delete table ip wall")
    until_healthy(console, "web-1")


def test_repair_cures_a_frozen_kubelet(console, hosts):
    hosts["web-2"].run("systemctl kill --kill-whom=main --signal=STOP kubelet")
    assert until_finding(console, "web-2", "UnitFrozen", "kubelet")["repair"] == "Restart kubelet."
    repair(console, "web-2")
    until_healthy(console, "web-2")


def test_repair_cures_a_removed_package(console, hosts):
    host = hosts["web-1"]
    protocols = host.run("cat /etc/protocols")
    host.run("dpkg --purge --force-depends netbase")
    publish(host, "netbase", "99", {"/etc/protocols": protocols})
    assert until_finding(console, "web-1", "ProgramsMissing")["cause"] == "It lacks /etc/protocols."
    repair(console, "web-1")
    until_healthy(console, "web-1")
    assert host.run("cat /etc/protocols") == protocols


def test_repair_cures_an_expired_certificate_while_the_api_is_down(console, hosts):
    host = hosts["control-1"]
    authority = certificates.KeyPair(
        certificate=host.run(f"cat {PKI}/kubernetes-ca.crt"), key=host.run(f"cat {PKI}/kubernetes-ca.key")
    )
    pair = certificates.issue(
        authority, certificates.Request("kube-apiserver", names=(api_servers(console)[0],), days=0)
    )
    console.patch(CLUSTER, rkeConfig={"renewCertificates": False})
    host.write(f"{PKI}/kube-apiserver.key", pair.key)
    host.write(f"{PKI}/kube-apiserver.crt", pair.certificate)
    host.run("systemctl restart kube-apiserver")
    until_finding(console, "control-1", "CertificateExpired", "kube-apiserver")
    eventually(
        lambda: any("kube-apiserver has expired" in alert["message"] for alert in console.alerts()), 60, console.alerts
    )
    repair(console, "control-1")
    console.until_phase(CLUSTER, "Ready")
    until_healthy(console, "control-1")


def test_an_etcd_without_its_data_is_not_started(console, hosts):
    host = hosts["control-1"]
    host.run("systemctl stop etcd; mv /var/lib/etcd/member /var/lib/etcd/aside")
    until_finding(console, "control-1", "EtcdDataLost")
    assert host.attempt("systemctl is-active etcd").stdout == "inactive\n"
    host.run("mv /var/lib/etcd/aside /var/lib/etcd/member")
    console.until_nodes_ready("c", *hosts)
    until_healthy(console, "control-1")


def test_a_pool_tries_a_repair_before_it_replaces_a_machine(console, hosts):
    uid = console.nodes("c")["web-1"]["metadata"]["uid"]
    unit = "/etc/systemd/system/kubelet.service"
    console.patch(f"{CLUSTER}nodepools/web/", deleteNotReadyAfterSecs=5)
    # It runs, and reports as another node. Only an approved repair undoes that.
    hosts["web-1"].run(
        f"sed -i 's/override=web-1/override=x/' {unit}; systemctl daemon-reload; systemctl restart kubelet"
    )
    eventually(lambda: console.get("events/?search=Trying to repair web-1")["count"], 150)
    until_healthy(console, "web-1")
    assert console.nodes("c")["web-1"]["metadata"]["uid"] == uid
    console.patch(f"{CLUSTER}nodepools/web/", deleteNotReadyAfterSecs=0)
