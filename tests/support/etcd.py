"""Talks to a local host's etcd directly, without the console."""

import json
import ssl

import httpx2 as httpx

TLS = "--cacert=/etc/moorage/pki/etcd-ca.crt --cert=/etc/moorage/pki/etcd.crt --key=/etc/moorage/pki/etcd.key"
ETCDCTL = f"/opt/moorage/etcd-*/etcdctl --endpoints=https://127.0.0.1:2379 {TLS}"


def voters(host):
    members = json.loads(host.run(f"{ETCDCTL} member list -w json"))["members"]
    return sorted(member["name"] for member in members if not member.get("isLearner"))


def raise_nospace_alarm(host, address, folder):
    """Raises a member's NOSPACE alarm, which etcdctl has no command for."""
    member = json.loads(host.run(f"{ETCDCTL} endpoint status -w json"))[0]["Status"]["header"]["member_id"]
    (folder / "etcd.pem").write_text(host.run("cat /etc/moorage/pki/etcd.crt /etc/moorage/pki/etcd.key"))
    tls = ssl.create_default_context(cadata=host.run("cat /etc/moorage/pki/etcd-ca.crt"))
    tls.load_cert_chain(folder / "etcd.pem")
    alarm = {"action": "ACTIVATE", "memberID": str(member), "alarm": "NOSPACE"}
    httpx.post(
        f"https://{address}:2379/v3/maintenance/alarm", json=alarm, verify=tls, trust_env=False
    ).raise_for_status()
