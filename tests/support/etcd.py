"""A local host's etcd, behind the console's back."""

import json

TLS = "--cacert=/etc/moorage/pki/etcd-ca.crt --cert=/etc/moorage/pki/etcd.crt --key=/etc/moorage/pki/etcd.key"
ETCDCTL = f"/opt/moorage/etcd-*/etcdctl --endpoints=https://127.0.0.1:2379 {TLS}"


def voters(host):
    members = json.loads(host.run(f"{ETCDCTL} member list -w json"))["members"]
    return sorted(member["name"] for member in members if not member.get("isLearner"))
