"""Installs an add-on with helm, and says how its workloads are."""

import json
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone
from lightkube.core.generic_client import ALL_NS
from lightkube.resources.apps_v1 import DaemonSet, Deployment, StatefulSet

from clusters.helm import charts, lifecycle
from clusters.helm.installed import tidy
from clusters.helm.program import Release
from clusters.kube.calls import call_api
from clusters.kube.client import Api
from clusters.models import Cluster
from clusters.pki import console_keys
from clusters.values.addressing import Addressing
from console.core.formats import yaml
from console.core.outcomes import Failed, Wait
from console.core.reconcile.run import Run
from console.core.resource import deletion, writes
from console.core.resource.queue import wake_all
from console.core.values.conditions import Condition
from console.core.values.problems import Invalid
from nodes.models import AddOn
from nodes.values.addons import manifests
from nodes.values.addons.presets import CANAL_PODS, NETWORKS

from . import definitions

STARTING = timedelta(minutes=5)
STARTING_SECONDS, SETTLED_SECONDS = 3, 60


def reconcile(add_on: AddOn, run: Run) -> float:
    cluster, connection = add_on.cluster, add_on.cluster.connection
    if not (connection and cluster.is_built) or cluster.restore or cluster.deleted_at:
        raise Wait("Waiting", "Waiting for the cluster.", 600)
    lifecycle.recognise(add_on, run)
    if not add_on.is_current:
        with lifecycle.installing(add_on, run, f"The release {add_on.target_namespace}/{add_on} is installed."):
            authorities = console_keys.for_registries()
            lifecycle.call(add_on, run, lambda release: _install(release, add_on, authorities))
            run.write(Condition("Ready", None, "InProgress", "Reading its workloads."))
    workloads = call_api(run, connection, lambda api: _workloads(api, add_on))
    run.write(ready := _readiness(add_on, workloads), workloads=workloads)
    return STARTING_SECONDS if ready.status is None else SETTLED_SECONDS


def uninstall(add_on: AddOn, run: Run) -> None:
    if add_on.was_started and add_on.cluster.connection:
        lifecycle.uninstall(add_on, run)


def install_again(cluster: Cluster, run: Run) -> None:
    lifecycle.uninstall_revived(cluster, run)
    cluster.addons.update(installed_generation=0)
    wake_all(cluster.addons.all())


def ensure_network_addon(cluster: Cluster) -> None:
    """The cluster's `networkPlugin` decides which network add-on it has."""
    wanted = cluster.rke.network_plugin
    for other in cluster.addons.filter(preset__in=NETWORKS).exclude(preset=wanted):
        deletion.drop(other)  # the plug-in changes only before the build, so nothing is installed
    if wanted in NETWORKS and not cluster.addons.filter(preset=wanted).exists():
        writes.save(None, AddOn(cluster=cluster, preset=wanted))


async def _install(release: Release, add_on: AddOn, authorities: str) -> None:
    addressing, offer = Addressing.of(add_on.cluster.rke), add_on.offer
    source: Any = add_on if add_on.has_own_source else offer
    trusted, version = (add_on.trusted, add_on.chart_version) if source is add_on else (True, source.version)
    if source.chart.startswith("oci://"):
        logins = add_on.cluster.registry_logins
        chart = await charts.from_registry(source.chart, version, logins, trusted=trusted, authorities=authorities)
    elif add_on.repository:
        chart = await charts.from_repository(add_on.repository, add_on.chart, add_on.chart_version, trusted=trusted)
    elif source.chart:
        chart = await charts.from_url(source.chart, trusted=trusted)
    else:
        text = add_on.manifest or await charts.text_from_url(source.manifest_url, yaml.MAX_BYTES, trusted=trusted)
        if add_on.preset == "canal":
            text = text.replace(CANAL_PODS, str(addressing.pods))
        chart = await _wrapped(release.api, text, adopt=add_on.adopt)
    values = [json.dumps(offer.values(addressing) if offer else {}), add_on.values, add_on.secret_values]
    await release.install(chart, list(filter(None, values)), trusted=trusted, adopt=add_on.adopt)


async def _wrapped(api: Api, manifest: str, *, adopt: bool) -> bytes:
    try:
        documents = manifests.split(tidy(manifest))
    except Invalid as invalid:
        line = invalid.problems[0].line
        raise Failed("BadManifest", f"Line {line}: {invalid.problems[0].message}" if line else str(invalid)) from None
    others = []
    for each in documents:
        if each.kind == "CustomResourceDefinition":
            await definitions.apply(api, each, adopt=adopt)
        else:
            others.append(each.text)
    return charts.wrap_manifest("\n---\n".join(others))


async def _workloads(api: Api, add_on: AddOn) -> list[dict[str, Any]]:
    ours = {"meta.helm.sh/release-name": add_on.name, "meta.helm.sh/release-namespace": add_on.target_namespace}
    kinds: list[Any] = [Deployment, DaemonSet, StatefulSet]
    listings = [api.list(kind, namespace=ALL_NS, labels={"app.kubernetes.io/managed-by": "Helm"}) for kind in kinds]
    found: list[Any] = [each for listing in listings async for each in listing]
    return [_state(each) for each in found if ours.items() <= (each.metadata.annotations or {}).items()]


def _state(workload: Any) -> dict[str, Any]:
    meta, status = workload.metadata, workload.status
    if isinstance(workload, DaemonSet):
        wanted, counts = status.desiredNumberScheduled, (status.numberReady, status.updatedNumberScheduled)
    else:
        wanted, counts = workload.spec.replicas, (status.readyReplicas, status.updatedReplicas)
    is_seen, ready = status.observedGeneration == meta.generation, min(each or 0 for each in counts)
    place = {"kind": type(workload).__name__, "namespace": meta.namespace, "name": meta.name}
    return {**place, "wanted": wanted if is_seen else max(wanted, 1), "ready": ready if is_seen else 0}


def _readiness(add_on: AddOn, workloads: list[dict[str, Any]]) -> Condition:
    if not (short := [each for each in workloads if each["ready"] < each["wanted"]]):
        return Condition("Ready", True, "Ready", "Its workloads are ready." if workloads else "It has no workloads.")
    message = " ".join(
        "{kind} {namespace}/{name} has {ready} of {wanted} pods ready.".format(**each) for each in short[:5]
    )
    is_starting = timezone.now() - datetime.fromisoformat(add_on.condition("Installed").since) < STARTING
    return Condition("Ready", None if is_starting else False, "InProgress" if is_starting else "PodsNotReady", message)


FINALIZER = deletion.Finalizer(
    "Uninstalling",
    uninstall,
    lambda add_on: [f"The Helm release {add_on.target_namespace}/{add_on}, with its objects"] * add_on.was_started,
    loses_data=lambda add_on: add_on.was_started,
)
