"""Checks a write, and moves its secrets to their own column."""

from clusters.models import Cluster, providers
from clusters.values.hosted import Hosted
from console.core.models import Change
from console.core.resource import status
from console.core.values.problems import no_such
from console.core.values.secrets import pack

from . import manifest, source, versions
from .notes import Notes
from .rules import obstacles
from .settings import COLUMN, ENDPOINT, MANIFEST, SECRET_VARIABLES, ClusterApiConfig

MANAGER = f"{COLUMN}.managementCluster"
FIXED = "This cannot be changed once the management cluster has the cluster."


def admit(cluster: Cluster, change: Change) -> None:
    old: Cluster | None = change.old
    config, before = ClusterApiConfig.of(cluster), ClusterApiConfig.of(old) if old else None
    notes = Notes.of(old or cluster)
    cluster.cluster_api_config, secrets = config.split()
    cluster.hosted_secrets = pack(secrets)
    if config != before:
        cluster.hosted_trusted = change.by_superuser and (old is None or old.hosted_trusted)

    _admit_manager(cluster, config.management_cluster, change)
    if before and notes.identity and config.management_cluster != before.management_cluster:
        change.refuse(MANAGER, FIXED)
    if notes.identity and config.namespace not in ("", notes.namespace):
        change.refuse(f"{COLUMN}.namespace", FIXED)
    if bool(config.configuration_endpoint) == bool(config.deployment_manifest):
        change.refuse(f"{COLUMN}.{MANIFEST}", f"Give either a manifest or a template URL ({ENDPOINT}).")
    if both := sorted(config.variables.keys() & config.secret_variables.keys()):
        change.refuse(f"{COLUMN}.{SECRET_VARIABLES}", f"{both[0]} is also among the variables that are not secret.")
    if old and old.deleted_at:
        change.refuse(COLUMN, "The cluster is being deleted. If that is stuck, mend its management cluster.")

    text = source.known_text(old or cluster, config)
    _admit_version(cluster, text, notes, change)
    is_changed = not old or (config, cluster.kubernetes_version) != (before, old.kubernetes_version)
    if text and is_changed and change.is_sound(COLUMN, "kubernetes_version"):
        built = manifest.build(text, config, cluster.name or "unnamed", cluster.kubernetes_version)
        change.problems += obstacles(built, config, notes)


def _admit_manager(cluster: Cluster, name: str, change: Change) -> None:
    rows = Cluster.objects.for_user(change.actor) if change.actor else Cluster.objects.all()
    manager = rows.filter(tenant=cluster.tenant_id, name=name, deleted_at=None).first()
    if manager is None:
        change.refuse(MANAGER, no_such("cluster", name))
    elif change.actor and not manager.is_open_to(change.actor, "change"):
        change.refuse(MANAGER, f"{name} runs on the console's own machine, so only a superuser can use it.")
    elif _descends(manager, cluster):
        change.refuse(MANAGER, "A cluster cannot be managed by itself, or by one that it manages.")
    else:
        cluster.management_cluster = manager
        if manager.superuser_only and not change.old:
            status.assign(cluster, superuser_only=True)


def _descends(cluster: Hosted | None, ancestor: Cluster) -> bool:
    while cluster and cluster.pk != ancestor.pk:
        cluster = cluster.management_cluster
    return cluster is not None


def _admit_version(cluster: Cluster, text: str, notes: Notes, change: Change) -> None:
    stored = change.old.kubernetes_version if change.old else ""
    known = [stored, notes.version, *versions.named_in(text), *providers.named(Cluster.ENGINE).versions()]
    try:
        cluster.kubernetes_version = wanted = versions.complete(cluster.kubernetes_version, known)
    except ValueError as error:
        change.refuse("kubernetes_version", str(error))
    else:
        if wanted != stored and (obstacle := versions.obstacle(notes.version, wanted)):
            change.refuse("kubernetes_version", obstacle)
