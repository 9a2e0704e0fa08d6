"""Rancher's objects, with only the fields that a test is about."""

import json

from console.core.formats import yaml

CLUSTER_ID = "c-m-aaaa1111"
SHOP = f"{CLUSTER_ID}:p-shop1"


def rancher(kind, name, metadata=None, version="management.cattle.io/v3", **fields):
    document = {"apiVersion": version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}
    return "---\n" + yaml.dump(document)


def cluster(title="prod", name=CLUSTER_ID, **spec):
    return rancher("Cluster", name, spec={"displayName": title, **spec})


def project(title="Shop", rancher_id=SHOP, metadata=None, **spec):
    cluster_id, name = rancher_id.split(":")
    spec = {"clusterName": cluster_id, "displayName": title, **spec}
    return rancher("Project", name, {"namespace": cluster_id, **(metadata or {})}, spec=spec)


def quota(total, default, resource="limitsCpu"):
    return {
        "resourceQuota": {"limit": {resource: total}},
        "namespaceDefaultResourceQuota": {"limit": {resource: default}},
    }


def user(name, **fields):
    return rancher("User", f"u-{name}", **{"username": name, "principalIds": [f"local://u-{name}"], **fields})


def binding(name, role, rancher_id=SHOP, **fields):
    subject = {"userName": f"u-{name}"} if name else {}
    return rancher(
        "ProjectRoleTemplateBinding", "prtb", projectName=rancher_id, roleTemplateName=role, **subject, **fields
    )


def cluster_binding(name, role):
    return rancher(
        "ClusterRoleTemplateBinding", "crtb", clusterName=CLUSTER_ID, roleTemplateName=role, userName=f"u-{name}"
    )


def namespace(name, rancher_id=SHOP, labels=None, **annotations):
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in annotations.items()}
    given = {f"field.cattle.io/{key}": value for key, value in {"projectId": rancher_id, **texts}.items()}
    return rancher("Namespace", name, {"annotations": given, "labels": labels or {}}, "v1")


def warned(outcome, *words):
    """Returns the lines of the warnings that have all these words."""
    assert not outcome.errors, outcome.errors
    return [line for line, message in outcome.warnings if all(each in message for each in words)]


def line_of(text, words):
    return next(number for number, line in enumerate(text.splitlines(), 1) if words in line)
