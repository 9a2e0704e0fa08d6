"""Installs an add-on with Helm, and reports the readiness of its workloads."""

import json
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone
from lightkube.core.generic_client import ALL_NS
from lightkube.resources.apiextensions_v1 import CustomResourceDefinition
from lightkube.resources.apps_v1 import DaemonSet, Deployment, StatefulSet
from lightkube.types import PatchType

from clusters.helm import charts, lifecycle
from clusters.helm.installed import normalize_text
from clusters.helm.program import Release
from clusters.kube import ownership
from clusters.kube.client import FIELD_MANAGER, Api, call_api
from clusters.models import Cluster
from clusters.pki import console_keys
from console.core.formats import yaml
from console.core.outcomes import Failed, Wait
from console.core.reconcile.run import Run
from console.core.resource import deletion, writes
from console.core.resource.queue import wake_all
from console.core.values.conditions import Condition
from console.core.values.problems import Invalid
from console.variables import CONDA_FORGE, UPSTREAM
from nodes.binaries import mirror
from nodes.models import AddOn
from nodes.releases import sources
from nodes.values.addons import manifests
from nodes.values.addons.defaults import DEFAULTS, is_in_place
from nodes.values.addons.manifests import Document
from nodes.values.addons.presets import NETWORKS

CRD_ROUTE = "apis/apiextensions.k8s.io/v1/customresourcedefinitions"
STARTUP_GRACE = timedelta(minutes=5)
STARTING_SECONDS = 3
SETTLED_SECONDS = 60


def reconcile(add_on: AddOn, run: Run) -> float:
    cluster, connection = add_on.cluster, add_on.cluster.connection
    if not (connection and cluster.condition("Provisioned").status) or cluster.restore or cluster.deleted_at:
        raise Wait("Waiting", "Waiting for the cluster.", 600)
    if cluster.duplicate_of:
        raise Wait("Waiting", f"Its cluster is a second record of {cluster.duplicate_of}. Add it there.", 600)
    parts = Cluster.objects.values_list("default_parts", flat=True).get(pk=cluster.pk)
    if any(add_on.replaces(default.name) and is_in_place(parts, default.name) for default in DEFAULTS):
        raise Wait("Waiting", "Waiting for the cluster to remove the default add-on that this one replaces.", 10)
    lifecycle.claim_unlabelled_release(add_on, run)
    if not add_on.is_current:
        with lifecycle.installing(add_on, run, f"The release {add_on.target_namespace}/{add_on} is installed."):
            authorities, location = console_keys.for_registries(), _preset_location(cluster)
            lifecycle.call(add_on, run, lambda release: _install(release, add_on, authorities, location))
            title = add_on.preset_details.title if add_on.preset_details else ""
            run.write(Condition("Ready", None, "InProgress", "Reading its workloads."), installed_preset=title)
    workloads = call_api(run, connection, lambda api: _workloads(api, add_on))
    if workloads or lifecycle.call(add_on, run, Release.is_ours):
        ready = _readiness(add_on, workloads)
    else:
        message = "Its Helm release is gone from the cluster, or is somebody else's now. Press Install again."
        ready = Condition("Ready", False, "ReleaseMissing", message)
    run.write(ready, workloads=workloads)
    return STARTING_SECONDS if ready.status is None else SETTLED_SECONDS


def uninstall(add_on: AddOn, run: Run) -> None:
    if add_on.was_started and add_on.cluster.connection:
        lifecycle.uninstall(add_on, run)


def reinstall_after_restore(cluster: Cluster, run: Run) -> None:
    """A post-restore hook: the snapshot may lack an add-on, or hold one that has been deleted since."""
    lifecycle.uninstall_restored_releases(cluster, run)
    cluster.addons.update(installed_generation=0)
    wake_all(cluster.addons.all())


def ensure_network_addon(cluster: Cluster) -> None:
    """The cluster's `networkPlugin` decides which network add-on it has."""
    wanted = cluster.rke.network_plugin
    for other in cluster.addons.filter(preset__in=NETWORKS).exclude(preset=wanted):
        deletion.drop(other)  # the plug-in changes only before the build, so nothing is installed
    if wanted in NETWORKS and not cluster.addons.filter(preset=wanted).exists():
        writes.save(None, AddOn(cluster=cluster, preset=wanted))


def _preset_location(cluster: Cluster) -> str:
    """A mirror's images reach a cluster over SSH, so only a built cluster can use one."""
    return sources.release_of(cluster, "addons").origin.source if cluster.uses_engine else UPSTREAM


async def _install(release: Release, add_on: AddOn, authorities: str, location: str) -> None:
    config, preset = add_on.cluster.rke, add_on.preset_details
    source: Any = add_on if add_on.has_own_source else preset
    trusted, version = (add_on.trusted, add_on.chart_version) if source is add_on else (True, source.version)
    mirrored = b""
    if preset and preset.images and source is preset and location not in (CONDA_FORGE, UPSTREAM):
        mirrored = await mirror.read_preset(preset, location)
    if mirrored and source.chart:
        chart = mirrored
    elif source.chart.startswith("oci://"):
        logins = add_on.cluster.registry_logins
        chart = await charts.from_registry(source.chart, version, logins, trusted=trusted, authorities=authorities)
    elif add_on.repository:
        chart = await charts.from_repository(add_on.repository, add_on.chart, add_on.chart_version, trusted=trusted)
    elif source.chart:
        chart = await charts.from_url(source.chart, trusted=trusted)
    else:
        text = add_on.manifest or mirrored.decode(errors="replace")
        text = text or await charts.text_from_url(source.manifest_url, yaml.MAX_BYTES, trusted=trusted)
        if preset:
            text = preset.edit(text, config)
        chart = await _chart_from_manifest(release.api, text, adopt=add_on.adopt)
    values = [json.dumps(preset.values(config) if preset else {}), add_on.values, add_on.secret_values]
    await release.install(chart, list(filter(None, values)), trusted=trusted, adopt=add_on.adopt)


async def _chart_from_manifest(api: Api, manifest: str, *, adopt: bool) -> bytes:
    try:
        documents = manifests.split(normalize_text(manifest))
    except Invalid as invalid:
        line = invalid.problems[0].line
        raise Failed("BadManifest", f"Line {line}: {invalid.problems[0].message}" if line else str(invalid)) from None
    others = []
    for document in documents:
        if document.kind == "CustomResourceDefinition":
            await _apply_crd(api, document, adopt=adopt)
        else:
            others.append(document.text)
    return charts.wrap_manifest("\n---\n".join(others))


async def _apply_crd(api: Api, document: Document, *, adopt: bool) -> None:
    """Apply a CustomResourceDefinition outside Helm, which needs it to exist first and must never delete it."""
    existing = await api.find(CustomResourceDefinition, document.name)
    if existing and not (adopt or ownership.is_ours(existing)):
        current = (await api.http.get(f"{CRD_ROUTE}/{document.name}")).raise_for_status().json()
        if (await _server_side_apply(api, document, dryRun="All"))["spec"] == current["spec"]:
            return
        raise Failed(
            "NotOurs",
            f"The cluster has another CustomResourceDefinition {document.name}, which Moorage did not make. "
            "Take it out of the manifest, or turn on adopt to replace it.",
        )
    await _server_side_apply(api, document)
    label_patch = {"metadata": {"labels": {ownership.LABEL: ownership.VALUE}}}
    await api.patch(CustomResourceDefinition, document.name, label_patch, patch_type=PatchType.MERGE)


async def _server_side_apply(api: Api, document: Document, **options: str) -> Any:
    response = await api.http.patch(
        f"{CRD_ROUTE}/{document.name}",
        content=document.text,
        params={"fieldManager": FIELD_MANAGER, "force": "true", **options},
        headers={"Content-Type": "application/apply-patch+yaml"},
    )
    if response.status_code in (400, 413, 422):
        raise Failed("BadManifest", f"The definition {document.name} was refused: {response.json().get('message')}")
    return response.raise_for_status().json()


async def _workloads(api: Api, add_on: AddOn) -> list[dict[str, Any]]:
    annotations = {"meta.helm.sh/release-name": add_on.name, "meta.helm.sh/release-namespace": add_on.target_namespace}
    kinds: list[Any] = [Deployment, DaemonSet, StatefulSet]
    listings = [api.list(kind, namespace=ALL_NS, labels={"app.kubernetes.io/managed-by": "Helm"}) for kind in kinds]
    workloads: list[Any] = [item for listing in listings async for item in listing]
    ours = [item for item in workloads if annotations.items() <= (item.metadata.annotations or {}).items()]
    return list(map(_workload_status, ours))


def _workload_status(workload: Any) -> dict[str, Any]:
    meta, status = workload.metadata, workload.status
    if isinstance(workload, DaemonSet):
        wanted, counts = status.desiredNumberScheduled, (status.numberReady, status.updatedNumberScheduled)
    else:
        wanted, counts = workload.spec.replicas, (status.readyReplicas, status.updatedReplicas)
    is_observed, ready = status.observedGeneration == meta.generation, min(count or 0 for count in counts)
    identity = {"kind": type(workload).__name__, "namespace": meta.namespace, "name": meta.name}
    return {**identity, "wanted": wanted if is_observed else max(wanted, 1), "ready": ready if is_observed else 0}


def _readiness(add_on: AddOn, workloads: list[dict[str, Any]]) -> Condition:
    unready = [item for item in workloads if item["ready"] < item["wanted"]]
    if not unready:
        return Condition("Ready", True, "Ready", "Its workloads are ready." if workloads else "It has no workloads.")
    message = " ".join(map("{kind} {namespace}/{name} has {ready} of {wanted} pods ready.".format_map, unready[:5]))
    message = f"{message} {add_on.missing_images}".strip()
    is_starting = timezone.now() - datetime.fromisoformat(add_on.condition("Installed").since) < STARTUP_GRACE
    return Condition("Ready", None if is_starting else False, "InProgress" if is_starting else "PodsNotReady", message)


def _describe_release(add_on: AddOn) -> list[str]:
    return [f"The Helm release {add_on.target_namespace}/{add_on}, with its objects"] if add_on.was_started else []


FINALIZER = deletion.Finalizer("Uninstalling", uninstall, _describe_release, loses_data=lambda obj: obj.was_started)
