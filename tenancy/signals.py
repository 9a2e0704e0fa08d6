"""What follows from a write or a deletion, in the same transaction, and from a change of phase or a start."""

from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db.models import F, Func, Q, UUIDField, Value
from django.dispatch import receiver

from clusters.models import Cluster, KubectlToken
from console.core.live import publish
from console.core.models import Event, ResourceQuerySet, Token, User
from console.core.ops import bootstrap
from console.core.resource import deletion, status, writes
from console.core.resource.queue import wake_all

from .models import App, ChartGroup, ImageNamespace, Namespace, NamespaceGrant, NsEmigration, Project
from .models.projects import PEOPLE_FIELDS
from .namespaces import access, reconciler, removal
from .projects import platforms, service_accounts  # noqa: F401
from .quota import ledger

ACCESS_FIELDS = {"is_active", "is_administrator", "administrator_by_group", "is_superuser", "groups"}


@receiver(writes.written, sender=Project)
def update_lineages_and_totals(obj: Project, before: Project | None, **_: Any) -> None:
    if before and before.parent_project_id != obj.parent_project_id:
        uids = ArrayField(UUIDField())
        below = F("lineage")[len(before.lineage) :]
        lineage = Func(Value(obj.lineage, uids), below, function="array_cat", output_field=uids)
        obj.subtree.exclude(pk=obj.pk).update(lineage=lineage)
        ledger.recount_allocated(obj.parent_project, before.parent_project)
        ledger.recount_consumed([obj.parent_project_id, before.parent_project_id])
        return
    if before is None and obj.parent_project and not obj.deleted_at:
        ledger.allocate(obj.parent_project, obj.limits)
    elif before is None or before.clusters != obj.clusters:
        ledger.recount_allocated(obj.parent_project)
    if obj.deleted_at:
        ledger.recount_consumed([obj.parent_project_id])


@receiver(writes.written, sender=Project)
def propagate_project_edit(obj: Project, before: Project | None, **_: Any) -> None:
    """Wakes the namespaces and refreshes the pages that the edit affects."""
    if before is None:
        return
    changed = obj.changed_from(before)
    if "locked" in changed:
        publish.changed(list(obj.in_subtree(ImageNamespace)))
        publish.changed(list(obj.in_subtree(ChartGroup)))
    if changed & {"parent_project", "container_defaults", *PEOPLE_FIELDS}:
        wake_all(Namespace.objects.filter(project__lineage__contains=[obj.pk]))
    elif "network_isolation" in changed:
        wake_all(obj.namespaces.all())
    if "parent_project" in changed:
        for user in User.objects.filter(name__in=before.roles()):
            publish.access_changed(user)


@receiver(writes.written, sender=Namespace)
def recount_project(obj: Namespace, before: Namespace | None, **_: Any) -> None:
    if before is None and not obj.deleted_at:
        ledger.allocate(obj.project, {obj.cluster_name: obj.hard})
    elif before is None or before.hard != obj.hard:
        ledger.recount_allocated(obj.project)
    if before is None and obj.used:
        ledger.recount_consumed([obj.project_id])


@receiver(writes.written, sender=NsEmigration)
def recount_destination(obj: NsEmigration, **_: Any) -> None:
    ledger.recount_allocated(obj.destination)


@receiver(writes.written, sender=NamespaceGrant)
@receiver(writes.written, sender=App)
def update_role_bindings(obj: NamespaceGrant | App, **_: Any) -> None:
    wake_all(Namespace.objects.filter(pk=obj.namespace_id))


@receiver(writes.written, sender=KubectlToken)
def refresh_kubeconfig_lists(obj: KubectlToken, **_: Any) -> None:
    records = access.open_to(obj.user, "view").filter(cluster=obj.cluster_id)
    if obj.user.is_staff:  # a project lists an administrator's token only if it starts in one of its namespaces
        records = records.filter(namespace=obj.namespace)
    for project in Project.objects.filter(pk__in=records.values("project")).for_display():
        publish.refresh_page(project)


@receiver(writes.written, sender=User)
def update_access_of_user(obj: User, before: User | None, **_: Any) -> None:
    changed = obj.changed_from(before) if before else set()
    if changed & ACCESS_FIELDS or (before is None and obj.groups) or obj.project_uid:
        _wake_namespaces_of_user(obj)
    if before and "groups" in changed:
        _wake_namespaces_of_user(before)
    platforms.sync_with_user(obj, before)


@receiver(deletion.dropping, sender=User)
def unbind_user(obj: User, **_: Any) -> None:
    _wake_namespaces_of_user(obj)


@receiver(deletion.dropping, sender=Project)
def revoke_access_to_subtree(obj: Project, **_: Any) -> None:
    """After a forced deletion, the namespaces below the project are dropped with it, without their finalizers."""
    for record in obj.in_subtree(Namespace):
        removal.queue_revocation(record)
    for token in Token.objects.for_display().filter(project_uid__in=obj.subtree.values("pk")):
        deletion.drop(token)
    wake_all(Project.objects.filter(pk__in=[obj.parent_project_id]))


@receiver(deletion.dropping, sender=Namespace)
def revoke_access_to_namespace(obj: Namespace, **_: Any) -> None:
    removal.queue_revocation(obj)


@receiver(deletion.dropping, sender=Namespace)
@receiver(deletion.dropping, sender=ImageNamespace)
@receiver(deletion.dropping, sender=ChartGroup)
def wake_project(obj: Namespace | ImageNamespace | ChartGroup, **_: Any) -> None:
    wake_all(Project.objects.filter(pk=obj.project_id))


@receiver(writes.written, sender=Cluster)
def remove_limits_once_deleted(obj: Cluster, **_: Any) -> None:
    if obj.deleted_at:
        remove_limits(obj)


@receiver(deletion.dropping, sender=Cluster)
def remove_limits(obj: Cluster, **_: Any) -> None:
    """The cluster has no namespaces by now, and all projects lose it at once, so this can skip validation."""
    projects = list(Project.objects.for_display().locked().filter(tenant=obj.tenant, clusters__has_key=obj.name))
    for project in projects:
        project.clusters = {name: limits for name, limits in project.clusters.items() if name != obj.name}
        project.resource_version += 1
        project.generation += 1
        writes.store(project, "clusters", "resource_version", "generation")
        Event.record(project, "Updated", f"Lost its limits on {obj}, which was deleted")
    if uids := [project.pk for project in projects]:
        wake_all(Project.objects.filter(pk__in=uids))
        ledger.recount_allocated(*projects)
        ledger.recount_consumed(uids)


@receiver(status.phases_changed, sender=Namespace)
def wake_projects(objects: list[Namespace], **_: Any) -> None:
    with writes.tenant_lock(objects[0]):
        wake_all(Project.objects.filter(pk__in={record.project_id for record in objects}))


@receiver(status.phases_changed, sender=Cluster)
def wake_waiting_namespaces(objects: list[Cluster], **_: Any) -> None:
    """Includes those that are being reconciled now, since that run may have read the cluster's earlier phase."""
    reachable = [cluster for cluster in objects if cluster.phase != "Unavailable"]
    wake_all(Namespace.objects.filter(cluster__in=reachable, detached=False).exclude(phase="Available", lease=None))


@receiver(bootstrap.starting)
def recheck_registry(**_: Any) -> None:
    """The registry may have been added, removed or moved while the console was down."""
    wake_all(ImageNamespace.objects.all())
    wake_all(ChartGroup.objects.all())
    wake_all(Namespace.objects.filter(pk__in=reconciler.with_outdated_pull_secret()))


def wake_namespaces_of_grants(grants: ResourceQuerySet[NamespaceGrant]) -> None:
    wake_all(Namespace.objects.filter(pk__in=grants.values("namespace")))


def _wake_namespaces_of_user(user: User) -> None:
    projects = Project.objects.filter(Project.listing(user)).order_by().values("pk")
    by_role = Namespace.objects.filter(project__lineage__overlap=projects).values("pk")
    by_grant = NamespaceGrant.objects.filter(user=user).values("namespace")
    wake_all(Namespace.objects.filter(Q(pk__in=by_role) | Q(pk__in=by_grant) | Q(bound_members__contains=[user.name])))
