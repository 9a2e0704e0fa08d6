"""Writes down what each host should have, for its examinations to compare it with."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from console.core.resource.queue import wake_all
from nodes.binaries.releases import CNI_FOLDER, Binary
from nodes.engine.components import runtime
from nodes.engine.components.base import Component, digest_of
from nodes.engine.components.etcd import CLIENT_PORT, PEER_PORT
from nodes.engine.install import plan
from nodes.engine.install.build import Build, HostJob
from nodes.engine.topology import image_labels
from nodes.engine.topology.layout import API_PORT, Host, Layout
from nodes.host_paths import BIN
from nodes.models import HostHealth, Node
from nodes.values.health.manifest import Manifest, Target, UnitManifest


def record(build: Build) -> None:
    known = dict(HostHealth.objects.filter(node__cluster=build.cluster).values_list("pk", "manifest_digest"))
    for job in build.jobs:
        if job.node.deleted_at or not (job.plan and plan.REGISTRATION in job.node.applied):
            continue
        targets = list(_targets(build.layout, job.host))
        digest = digest_of(sorted(job.node.applied.items()), [unit.unit for unit in installed(job)], targets)
        if known.get(job.node.pk) != digest:
            manifest = of_job(build, job).model_dump()
            row = Node.objects.filter(pk=job.node.pk)
            if job.node.pk in known:
                HostHealth(node=job.node).store(manifest=manifest, manifest_digest=digest)
            elif row.exists():
                HostHealth.objects.update_or_create(
                    node=job.node, defaults={"manifest": manifest, "manifest_digest": digest}
                )
                wake_all(row)


def installed(job: HostJob) -> list[Component]:
    """Return the components that the host has been given as they are now. The install phases see to the others."""
    assert job.plan
    pending = {name for name, digest in job.plan.pending.items() if job.node.applied.get(name) != digest}
    return [component for unit, component in job.plan.components.items() if unit not in pending]


def of_job(build: Build, job: HostJob) -> Manifest:
    layout, components = build.node_layout(job), installed(job)
    # Another pod network may bring its own copies of the CNI plug-ins.
    manifest = of_components(components, build.cache, any_size_in="" if layout.has_own_network else CNI_FOLDER)
    manifest.targets = list(_targets(build.layout, job.host))
    manifest.ctr, manifest.images = runtime.ctr(job.host.runtime), list(images_of(job))
    for component in components:
        if component.unit == runtime.UNIT:
            manifest.units[runtime.UNIT].binaries |= {f"{BIN}/{binary.member}": 0 for binary in component.binaries}
    return manifest


def images_of(job: HostJob) -> dict[str, str]:
    """Return each image that the console has brought, with its key in `Node.applied`. The pause image has none."""
    assert job.plan
    applied = job.node.applied
    images = {name: image_labels.key_of(name) for name in image_labels.recorded(applied)}
    if applied.get(plan.DNS_IMAGE):
        images.setdefault(applied[plan.DNS_IMAGE], plan.DNS_IMAGE)
    return images | {image.name: "" for component in installed(job) for image in component.images}


def of_components(components: Iterable[Component], cache: Path, any_size_in: str = "") -> Manifest:
    def size(binary: Binary) -> int:
        source = binary.source(cache)
        return source.stat().st_size if source.exists() and str(Path(binary.target).parent) != any_size_in else 0

    units = {
        component.unit: UnitManifest(
            files={path: hashlib.sha256(text.encode()).hexdigest() for path, text in component.files.items()},
            binaries={binary.target: size(binary) for binary in component.binaries},
            certificates=list(component.certificates),
        )
        for component in components
    }
    return Manifest(units=units)


def _targets(layout: Layout, host: Host) -> Iterator[Target]:
    ports = [(other, API_PORT) for other in layout.control_planes]
    if host.runs("control"):
        ports += ((member, CLIENT_PORT) for member in layout.etcd_members)
    if host.runs("etcd"):
        ports += ((member, PEER_PORT) for member in layout.etcd_members)
    for other, port in ports:
        if other.name != host.name:
            yield Target(node=other.name, address=other.internal_address, port=port)
