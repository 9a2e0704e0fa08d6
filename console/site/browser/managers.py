"""Says whether Moorage or Helm manages an object, and where it is changed."""

from dataclasses import dataclass
from typing import Any

from clusters.kube import ownership
from clusters.kube.client import FIELD_MANAGER
from clusters.models import Cluster
from clusters.providers.clusterapi import objects as cluster_api
from console.core.models import User
from console.site.workloads.objects import Object
from console.site.workloads.scope import WorkloadScope
from nodes.models import AddOn
from tenancy.models import App, Namespace
from tenancy.namespaces.manifests import CLAIM

RELEASES = "releases"
RELEASE_NAME, RELEASE_NAMESPACE = "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"


@dataclass(frozen=True)
class Manager:
    #: Such as "the add-on traefik".
    title: str
    #: Empty if the user cannot see it.
    url: str
    is_moorage: bool = True


def of(scope: WorkloadScope, user: User, obj: Object) -> Manager | None:
    meta, cluster = obj["metadata"], scope.cluster
    labels, annotations = meta.get("labels") or {}, meta.get("annotations") or {}
    if (name := annotations.get(RELEASE_NAME)) and (namespace := annotations.get(RELEASE_NAMESPACE)):
        if record := record_of_release(cluster, namespace, name):
            return through(record, user)
        is_here = scope.namespace in ("", namespace) and "/" not in f"{namespace}{name}"
        url = release_url(scope, namespace, name) if is_here and scope.may_change(user, namespace) else ""
        return Manager(f"the Helm release {name}", url, is_moorage=False)
    if (obj["apiVersion"], obj["kind"]) == ("v1", "Node"):
        node = cluster.nodes.for_display().filter(name=meta["name"], imported=False).first()
        return through(node, user) if node else None
    namespaces = Namespace.objects.for_display().filter(cluster=cluster, detached=False)
    if (obj["apiVersion"], obj["kind"]) == ("v1", "Namespace") and CLAIM in labels:
        claimed = namespaces.filter(real_uid=meta["uid"]).first()
        return through(claimed, user) if claimed else None
    if cluster_api.OWNER in labels:
        made = Cluster.objects.for_display().filter(management_cluster=cluster)
        return next((through(each, user) for each in made if str(each.pk) == labels[cluster_api.OWNER]), None)
    if not _is_ours(meta):
        return None
    return through(namespaces.filter(namespace=meta.get("namespace", "")).first() or cluster, user)


def through(record: Any, user: User) -> Manager:
    return Manager(f"the {record.noun()} {record}", record.url() if record.is_accessible_to(user, "view") else "")


def record_of_release(cluster: Cluster, namespace: str, name: str) -> AddOn | App | None:
    """Returns the add-on or app that has installed this release. One that was refused as NotOurs has not."""
    add_ons = AddOn.objects.for_display().filter(cluster=cluster, name=name, target_namespace=namespace)
    apps = App.objects.for_display().filter(
        namespace__cluster=cluster, namespace__namespace=namespace, release_name=name
    )
    started = (record for rows in (add_ons, apps) for record in rows.filter(was_started=True))
    return next((record for record in started if record.condition("Installed").reason != "NotOurs"), None)


def release_url(scope: WorkloadScope, namespace: str, name: str, below: str = "") -> str:
    return scope.page_owner.url("/".join(filter(None, (RELEASES, namespace, name, below))))


def _is_ours(meta: Object) -> bool:
    if manager := (meta.get("labels") or {}).get(ownership.LABEL):
        return bool(manager == ownership.VALUE)
    return any(entry.get("manager") == FIELD_MANAGER for entry in meta.get("managedFields") or ())
