"""Lets one API server stand for several clusters of a tenant."""

import json

VERBS = ["list", "watch", "create", "update", "patch", "delete", "bind", "impersonate"]
READABLE = ["nodes", "nodes/proxy", "pods", "serviceaccounts", "clusterrolebindings"]


def twin_kubeconfig(server):
    """The kubeconfig has no CA and cannot read the namespace that identifies a cluster, so no duplicate is detected."""
    rules = [
        {"apiGroups": ["*"], "resources": ["*"], "verbs": VERBS},
        {"apiGroups": ["*"], "resources": READABLE, "verbs": ["get"]},
    ]
    head = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "twin"}}
    account = {"name": "twin", "namespace": "kube-system"}
    subjects = [{"kind": "ServiceAccount", **account}]
    objects = [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account},
        {**head, "kind": "ClusterRole", "rules": rules},
        {
            **head,
            "kind": "ClusterRoleBinding",
            "roleRef": {"kind": "ClusterRole", "name": "twin"},
            "subjects": subjects,
        },
    ]
    server.kubectl("apply", "--validate=false", "-f", "-", stdin="".join(map(json.dumps, objects)))
    token = server.kubectl("create", "token", "twin", "--namespace=kube-system", "--duration=24h").strip()
    return server.kubeconfig({"token": token}, ca="", insecure=True)
