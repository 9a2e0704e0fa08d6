"""The Cluster API provider: its admission rules, and its registration."""

import re
from typing import Any

from django.db.models import Q
from drf_spectacular.utils import extend_schema_field

from clusters import api
from clusters.models import Cluster, providers
from clusters.providers import versions
from clusters.providers.external import ExternalProvider, settings_stay_trusted
from clusters.values.hosted import Hosted
from console.core.forms import ResourceForm
from console.core.models import Change
from console.core.reconcile.run import Run
from console.core.resource import losses, status
from console.core.resource.queue import wake_all
from console.core.values.problems import no_such
from console.core.values.secrets import pack

from . import lifecycle, manifest, plan
from .form import ClusterApiForm
from .pages import lost_by_edit
from .settings import COLUMN, ENDPOINT, MANIFEST, SECRET_VARIABLES, ClusterApiConfig
from .state import State

MANAGEMENT_CLUSTER = f"{COLUMN}.managementCluster"
IMMUTABLE = "This cannot be changed once the cluster exists on the management cluster."
FULL_VERSION = r"1\.[0-9]{1,3}\.[0-9]{1,3}(?:[-+][-+.0-9A-Za-z]{1,20})?"


class ClusterApi(ExternalProvider):
    name = Cluster.CLUSTER_API
    title = "Cluster API"
    owns_cluster = True
    lead = "Cluster API builds it from a template or a manifest, on a management cluster that Moorage knows."

    def form(self) -> type[ResourceForm]:
        return ClusterApiForm

    def facts(self, cluster: Cluster) -> list[tuple[str, str]]:
        state, config = State.of(cluster), cluster.cluster_api_config or {}
        facts = {
            "Managed by": config.get("managementCluster", ""),
            "Object": f"{state.namespace}/{state.name}" if state.name else "",
            "Source": config.get(ENDPOINT, "A stored manifest"),
            "Providers": ", ".join(state.providers),
        }
        return [(title, value) for title, value in facts.items() if value]

    def admit(self, cluster: Cluster, change: Change) -> None:
        self.refuse_engine_fields(cluster, change)
        old: Cluster | None = change.old
        config = ClusterApiConfig.of(cluster)
        old_config = ClusterApiConfig.of(old) if old else None
        state = State.of(old or cluster)
        cluster.cluster_api_config, secrets = config.split()
        cluster.hosted_secrets = pack(secrets)
        if config != old_config:
            cluster.hosted_trusted = settings_stay_trusted(change)

        # Its settings become objects there. Its owner may change the rest, unless the hosts there are local.
        local = Cluster.objects.filter(tenant=cluster.tenant_id, name=config.management_cluster, superuser_only=True)
        if config != old_config or local.exists():
            _admit_management_cluster(cluster, config.management_cluster, change)
        if old_config and state.identity and config.management_cluster != old_config.management_cluster:
            change.refuse(MANAGEMENT_CLUSTER, IMMUTABLE)
        if state.identity and config.namespace not in ("", state.namespace):
            change.refuse(f"{COLUMN}.namespace", IMMUTABLE)
        if bool(config.configuration_endpoint) == bool(config.deployment_manifest):
            change.refuse(f"{COLUMN}.{MANIFEST}", f"Give either a manifest or a template URL ({ENDPOINT}).")
        if both := sorted(config.variables.keys() & config.secret_variables.keys()):
            change.refuse(f"{COLUMN}.{SECRET_VARIABLES}", f"{both[0]} is also among the variables that are not secret.")
        if old and old.deleted_at:
            change.refuse(COLUMN, "The cluster is being deleted. If that is stuck, repair its management cluster.")

        text = config.source_text(old or cluster)
        _admit_version(cluster, text, state, change)
        is_changed = not old or (config, cluster.kubernetes_version) != (old_config, old.kubernetes_version)
        if text and is_changed and change.is_valid(COLUMN, "kubernetes_version"):
            built = manifest.build(text, config, cluster.name or "unnamed", cluster.kubernetes_version)
            change.problems += plan.forbidden_changes(built, config, state)

    def reconcile(self, cluster: Cluster, run: Run) -> float:
        return lifecycle.reconcile(lifecycle.new_job(cluster, run))


def _admit_management_cluster(cluster: Cluster, name: str, change: Change) -> None:
    visible = Cluster.objects.for_user(change.actor) if change.actor else Cluster.objects.all()
    manager = visible.filter(tenant=cluster.tenant_id, name=name, deleted_at=None).first()
    if manager is None:
        change.refuse(MANAGEMENT_CLUSTER, no_such("cluster", name))
    elif change.actor and not manager.is_accessible_to(change.actor, "change"):
        cause = (
            "runs on the console's own machine, so only a superuser"
            if manager.superuser_only
            else "is not yours, so only its owners"
        )
        change.refuse(MANAGEMENT_CLUSTER, f"{name} {cause} can use it.")
    elif _descends_from(manager, cluster):
        change.refuse(MANAGEMENT_CLUSTER, "A cluster cannot be managed by itself, or by one that it manages.")
    else:
        cluster.management_cluster = manager
        if manager.superuser_only and not change.old:
            status.assign(cluster, superuser_only=True)


def _descends_from(cluster: Hosted | None, ancestor: Cluster) -> bool:
    while cluster and cluster.pk != ancestor.pk:
        cluster = cluster.management_cluster
    return cluster is not None


def _admit_version(cluster: Cluster, manifest_text: str, state: State, change: Change) -> None:
    """Cluster API needs a full version, so `1.34` becomes the first 1.34.x among the versions that are known."""
    stored = change.old.kubernetes_version if change.old else ""
    version = cluster.kubernetes_version.strip().removeprefix("v")
    if version and not re.fullmatch(FULL_VERSION, version):
        in_manifest = re.findall(rf"\bversion: [\"']?v?({FULL_VERSION})", manifest_text)
        for known in (stored, state.version, *in_manifest, *providers.named(Cluster.ENGINE).known_versions()):
            known = known.removeprefix("v")
            if re.fullmatch(FULL_VERSION, known) and "{}.{}".format(*versions.numbers(known)) == version:
                version = known
                break
        else:
            change.refuse("kubernetes_version", "Enter a version in full, such as 1.34.3.")
            return
    cluster.kubernetes_version = version
    if version != stored and (error := plan.upgrade_error(state, version)):
        change.refuse("kubernetes_version", error)


def _on_phases(objects: list[Cluster], **_: Any) -> None:
    """Wake the clusters whose management cluster is back, and unavailable ones, which may have a new kubeconfig."""
    ready = [cluster.pk for cluster in objects if cluster.phase in ("Ready", "Degraded")]
    unavailable = [cluster.pk for cluster in objects if cluster.phase == "Unavailable"]
    if ready or unavailable:
        affected = Q(management_cluster__in=ready) | Q(pk__in=unavailable)
        wake_all(Cluster.objects.filter(affected, provider_name=Cluster.CLUSTER_API))


def connect() -> None:
    providers.register(ClusterApi())
    extend_schema_field(ClusterApiConfig)(api.ClusterApiConfigField)  # type: ignore[arg-type]
    losses.register(Cluster, lost_by_edit)
    status.phases_changed.connect(_on_phases, sender=Cluster)
