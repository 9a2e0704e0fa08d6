"""Checks for the kinds whose only health problem is a failed or blocked reconcile."""

from collections.abc import Iterator

from clusters.models import Cluster
from console.core import kinds
from console.core.models import Reconciled
from console.core.values.conditions import BLOCKED
from console.site.alerts.findings import Finding
from console.site.alerts.notifications.models import NotificationChannel
from nodes.inventory.models import Host
from nodes.models import AddOn, CloudCredential, EtcdCluster, Node, NodePool, NodeTemplate, Snapshot
from tenancy.models import Project

from .scan import Scan

#: The kinds that have a check of their own for the aspect "health".
CHECKED_KINDS = {Cluster, EtcdCluster, AddOn, Snapshot, Project, NotificationChannel}
CHECKED_KINDS |= {CloudCredential, NodeTemplate, Node, Host, NodePool}


def check_snapshots(scan: Scan) -> Iterator[Finding]:
    """Reports only failed deletions. A snapshot that could not be taken shows as its cluster's failed backup."""
    for snapshot, failure in scan.stuck_or_matching(Snapshot):
        if failure and snapshot.deleted_at:
            yield failure


def check_projects(scan: Scan) -> Iterator[Finding]:
    for project, failure in scan.stuck_or_matching(Project):
        if failure:  # a blocked project waits for one of its parts, which has its own finding
            yield failure.muted_if(project.outcome.reason == BLOCKED)


def check_other_kinds(scan: Scan) -> Iterator[Finding]:
    for kind in kinds.by_plural().values():
        if issubclass(kind.model, Reconciled) and kind.model not in CHECKED_KINDS:
            for obj, failure in scan.stuck_or_matching(kind.model):
                if failure:
                    yield failure.muted_if(getattr(obj, "cluster_id", None) in scan.unavailable_clusters)
