"""Which reconciler each model has, and what follows, in the same transaction, from each write."""

from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db.models import F, Func, Q, UUIDField, Value

from clusters import post_restore
from clusters.access import grants as access
from clusters.access import revocations
from clusters.kubectl import hints
from clusters.models import Cluster, KubectlToken, sharing
from clusters.watch import mirrors
from console.core.live import publish
from console.core.models import Event, ResourceQuerySet, Token, User, events
from console.core.ops import bootstrap
from console.core.reconcile import loop
from console.core.resource import deletion, status, writes
from console.core.resource.queue import wake_all

from . import helm_apps as charts
from .models import App, ChartGroup, ImageNamespace, Namespace, NamespaceGrant, NsEmigration, Platform, Project
from .models.base import edited
from .models.projects import PEOPLE_FIELDS, listing
from .namespaces import people, reconciler, removal
from .namespaces.enforcement import NetworkMirror
from .namespaces.hints import about_defaults
from .namespaces.mirror import NamespaceMirror
from .projects import emigration, lifecycle, platforms
from .quota import ledger
from .registry import wiring as registry


def _on_project(obj: Project, before: Project | None, **_: Any) -> None:
    old_parent = before.parent_project_id if before else None
    has_moved = before is not None and old_parent != obj.parent_project_id
    if before and has_moved:
        _carry_subtree(obj, len(before.lineage))
    if has_moved or not before or before.clusters != obj.clusters:
        ledger.recount_allocated(obj.parent_project, before and before.parent_project)
    if has_moved or obj.deleted_at:
        ledger.recount_consumed([obj.parent_project_id, old_parent])
    if before is None:
        return
    if has_moved or edited(before, obj) & set(PEOPLE_FIELDS):
        wake_all(Namespace.objects.filter(project__lineage__contains=[obj.pk]))
        affected = {*before.people("member"), *before.people("viewer"), *(before.roles() if has_moved else ())}
        for user in User.objects.filter(name__in=affected):
            publish.access_changed(user)
    elif before.container_defaults != obj.container_defaults:
        wake_all(Namespace.objects.filter(project__lineage__contains=[obj.pk]))
    elif before.network_isolation != obj.network_isolation:
        wake_all(obj.namespaces.all())


def _carry_subtree(project: Project, old_depth: int) -> None:
    keys = ArrayField(UUIDField())
    lineage = Func(Value(project.lineage, keys), F("lineage")[old_depth:], function="array_cat", output_field=keys)
    project.subtree.exclude(pk=project.pk).update(lineage=lineage)


def _on_namespace(obj: Namespace, before: Namespace | None, **_: Any) -> None:
    if before is None or before.hard != obj.hard:
        ledger.recount_allocated(obj.project)
    if before is None and obj.used:
        ledger.recount_consumed([obj.project_id])


def _on_emigration(obj: NsEmigration, **_: Any) -> None:
    ledger.recount_allocated(obj.destination)


def _on_grant(obj: NamespaceGrant | App, **_: Any) -> None:
    """Each needs its subject in the namespace's bindings."""
    wake_all(Namespace.objects.filter(pk=obj.namespace_id))


def _on_kubectl_token(obj: KubectlToken, **_: Any) -> None:
    """The projects that it opens list it among their kubeconfigs."""
    if not obj.user.is_staff or obj.namespace:
        records = people.open_to(obj.user, "view").filter(cluster=obj.cluster_id)
        records = records.filter(namespace=obj.namespace) if obj.user.is_staff else records
        for project in Project.objects.filter(pk__in=records.values("project")).for_display():
            publish.touched(project)


def _on_part_dropped(obj: Any, **_: Any) -> None:
    wake_all(Project.objects.filter(pk__in=[obj.parent_project_id if isinstance(obj, Project) else obj.project_id]))


def _on_project_dropped(obj: Project, **_: Any) -> None:
    """After a forced deletion, all below it goes with its row."""
    for record in Namespace.objects.for_display().filter(project__lineage__contains=[obj.pk]):
        removal.revoke_later(record)
    for token in Token.objects.for_display().filter(project_uid__in=obj.subtree.values("pk")):
        deletion.drop(token)


def _on_namespace_dropped(obj: Namespace, **_: Any) -> None:
    removal.revoke_later(obj)


def _wake_namespaces_behind(grants: ResourceQuerySet[NamespaceGrant]) -> None:
    wake_all(Namespace.objects.filter(pk__in=grants.values("namespace")))


def _on_namespace_phases(objects: list[Namespace], **_: Any) -> None:
    with writes.exclusively(objects[0]):
        wake_all(Project.objects.filter(pk__in={record.project_id for record in objects}))


def _on_cluster_phases(objects: list[Cluster], **_: Any) -> None:
    """A run that is under way may have read the phase from before."""
    answering = [cluster for cluster in objects if cluster.phase != "Unavailable"]
    wake_all(Namespace.objects.filter(cluster__in=answering, detached=False).exclude(phase="Available", lease=None))


def _listing(user: User) -> Any:
    return Project.objects.filter(listing(user))


def _wake_namespaces_of(user: User) -> None:
    reached = Namespace.objects.filter(project__lineage__overlap=_listing(user).order_by().values("pk")).values("pk")
    held = NamespaceGrant.objects.filter(user=user).values("namespace")
    wake_all(Namespace.objects.filter(Q(pk__in=reached) | Q(pk__in=held) | Q(bound_members__contains=[user.name])))


def _on_user(obj: User, before: User | None, **_: Any) -> None:
    changed = edited(before, obj) if before else {"groups"} if obj.groups else set()
    if changed & {"is_active", "is_administrator", "administrator_by_group", "is_superuser", "groups"}:
        _wake_namespaces_of(obj)
    if before and "groups" in changed:
        _wake_namespaces_of(before)


def _on_user_dropped(obj: User, **_: Any) -> None:
    """A later user of the same name must inherit nothing."""
    _wake_namespaces_of(obj)
    for project in _listing(obj).for_display():
        project.members, project.viewers = (
            [name for name in listed if name != obj.name] for listed in (project.members, project.viewers)
        )
        writes.save(None, project)
    platforms.take_off(obj)


def _on_cluster(obj: Cluster, **_: Any) -> None:
    if obj.deleted_at:
        _take_away_limits(obj)


def _take_away_limits(obj: Cluster, **_: Any) -> None:
    """It has no namespaces by now, so every project loses it together and no rule is broken on the way."""
    holders = list(Project.objects.for_display().locked().filter(tenant=obj.tenant, clusters__has_key=obj.name))
    for project in holders:
        project.clusters = {name: limits for name, limits in project.clusters.items() if name != obj.name}
        project.resource_version += 1
        project.generation += 1
        writes.store(project, "clusters", "resource_version", "generation")
        Event.record(project, "Updated", f"Lost its limits on {obj}, which was deleted")
    if uids := [project.pk for project in holders]:
        wake_all(Project.objects.filter(pk__in=uids))
        ledger.recount_allocated(*holders)
        ledger.recount_consumed(uids)


def _on_start(**_: Any) -> None:
    """The registry may have come, gone or moved while the console was down."""
    wake_all(Namespace.objects.filter(pk__in=reconciler.with_outdated_pull_secret()))


def connect() -> None:
    loop.register(Project, lifecycle.reconcile)
    loop.register(Namespace, reconciler.reconcile)
    loop.register(NsEmigration, emigration.reconcile)
    loop.register(App, charts.reconcile)
    deletion.register(App, [charts.FINALIZER])
    deletion.register(Project, [lifecycle.FINALIZER])
    deletion.register(Namespace, [removal.FINALIZER])
    mirrors.optional += [NamespaceMirror, NetworkMirror]
    sharing.shared_namespaces.append(people.open_to)
    hints.sources.append(about_defaults)
    access.grant_kinds[NamespaceGrant] = _wake_namespaces_behind
    revocations.handlers[removal.REVOCATION] = removal.revoke_left
    events.shared_histories.append(Project)
    Token.project_model = Project
    registry.connect()

    writes.written.connect(_on_project, sender=Project)
    writes.written.connect(_on_namespace, sender=Namespace)
    writes.written.connect(_on_emigration, sender=NsEmigration)
    writes.written.connect(_on_grant, sender=NamespaceGrant)
    writes.written.connect(_on_grant, sender=App)
    writes.written.connect(_on_kubectl_token, sender=KubectlToken)
    writes.written.connect(_on_cluster, sender=Cluster)
    deletion.dropping.connect(_take_away_limits, sender=Cluster)
    post_restore.steps += [removal.revoke_revived, charts.install_again]
    writes.written.connect(_on_user, sender=User)
    writes.written.connect(platforms.on_user, sender=User)
    writes.written.connect(platforms.on_platform, sender=Platform)
    deletion.dropping.connect(platforms.on_platform_dropped, sender=Platform)
    deletion.dropping.connect(_on_user_dropped, sender=User)
    deletion.dropping.connect(_on_project_dropped, sender=Project)
    deletion.dropping.connect(_on_namespace_dropped, sender=Namespace)
    for model in (Project, Namespace, ImageNamespace, ChartGroup):
        deletion.dropping.connect(_on_part_dropped, sender=model)
    status.phases_changed.connect(_on_namespace_phases, sender=Namespace)
    status.phases_changed.connect(_on_cluster_phases, sender=Cluster)
    bootstrap.starting.connect(_on_start)
