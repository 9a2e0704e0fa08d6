"""Registers this app's reconcilers, finalizers, mirrors and hooks with the layers below it."""

from clusters import network_policy, post_restore
from clusters.access import grants, revocations
from clusters.kubectl import hints
from clusters.models import Cluster, sharing
from clusters.watch import mirrors
from console.core.models import Token, events
from console.core.reconcile import loop
from console.core.resource import deletion

from . import helm_apps, signals
from .models import (
    App,
    ChartGroup,
    ImageNamespace,
    Namespace,
    NamespaceGrant,
    NsEmigration,
    Platform,
    Project,
    ServiceAccount,
)
from .namespaces import access, kubectl, removal
from .namespaces import reconciler as namespace_reconciler
from .namespaces.mirror import NamespaceMirror
from .namespaces.network_mirror import NetworkMirror, wake_isolated_projects
from .projects import emigration, lifecycle
from .registry import reconciler as registry_reconciler


def connect() -> None:
    loop.register(Project, lifecycle.reconcile)
    loop.register(Namespace, namespace_reconciler.reconcile)
    loop.register(NsEmigration, emigration.reconcile)
    loop.register(App, helm_apps.reconcile)
    deletion.register(Project, [lifecycle.FINALIZER])
    deletion.register(Namespace, [removal.FINALIZER])
    deletion.register(App, [helm_apps.FINALIZER])
    for model in (ImageNamespace, ChartGroup):
        loop.register(model, registry_reconciler.reconcile)
        deletion.register(model, [registry_reconciler.FINALIZER])

    mirrors.optional += [NamespaceMirror, NetworkMirror]
    network_policy.hooks.append(wake_isolated_projects)
    post_restore.hooks += [removal.revoke_restored, helm_apps.reinstall_after_restore]
    sharing.shared_namespaces.append(access.open_to)
    hints.sources.append(kubectl.container_defaults_hint)
    grants.grant_kinds[NamespaceGrant] = signals.wake_namespaces_of_grants
    revocations.handlers[removal.REVOCATION] = removal.run_revocation
    events.shared_histories += [Project, ServiceAccount]
    Token.project_model, Token.service_account_model = Project, ServiceAccount
    Cluster.platform_model = Platform
