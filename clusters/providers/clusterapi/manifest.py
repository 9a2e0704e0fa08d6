"""Builds and validates the objects that a cluster's template or manifest describes."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from console.core.values import names
from console.core.values.problems import Invalid, Problem, suggestion

from . import template
from .objects import GROUP, POOL_KINDS, Object, Ref, dig, objects_at, text_at
from .settings import COLUMN, SECRET_VARIABLES, ClusterApiConfig

MAX_OBJECTS = 200
API_VERSIONS = (f"{GROUP}/v1beta1", f"{GROUP}/v1beta2")
NAMESPACE = ("", "Namespace")
CRD = ("apiextensions.k8s.io", "CustomResourceDefinition")
#: clusterctl's defaults for variables.
DEFAULTS = {"CONTROL_PLANE_MACHINE_COUNT": "1", "WORKER_MACHINE_COUNT": "0"}


@dataclass(frozen=True)
class Manifest:
    cluster: Ref
    #: Created if it is missing. It is never changed or deleted, since other clusters may share it.
    namespace_object: Object
    objects: dict[Ref, Object]

    @property
    def namespace(self) -> str:
        return text_at(self.namespace_object, "metadata", "name")

    @property
    def topology(self) -> Object | None:
        topology = dig(self.objects[self.cluster], "spec", "topology")
        return topology if isinstance(topology, dict) else None

    @property
    def references(self) -> list[Ref]:
        """The Cluster's control plane and infrastructure objects. With a topology, Cluster API creates those."""
        return [ref for ref in map(self._reference, ("controlPlaneRef", "infrastructureRef")) if ref]

    @property
    def identity(self) -> str:
        """Describes what cannot change without destroying the cluster. The text is stored and compared."""
        references = " and ".join(map(str, self.references)) or "a topology"
        return f"the Cluster {self.namespace}/{self.cluster.name} with {references}"

    @property
    def control_plane(self) -> Object:
        """The mapping that holds the control plane's version."""
        ref = self._reference("controlPlaneRef")
        return self.topology or (self.objects[ref]["spec"] if ref else {})

    @property
    def version(self) -> str:
        return text_at(self.control_plane, "version")

    @property
    def pools(self) -> dict[str, tuple[Ref, Object]]:
        """For each pool's name, the object that declares it and the mapping that holds its `replicas`."""
        declared = {ref.name: (ref, obj["spec"]) for ref, obj in self.objects.items() if ref.is_pool}
        for key, _ in POOL_KINDS.values():
            declared |= {
                text_at(pool, "name"): (self.cluster, pool) for pool in objects_at(self.topology, "workers", key)
            }
        return declared

    def _reference(self, key: str) -> Ref | None:
        return Ref.named_by(dig(self.objects[self.cluster], "spec", key))


def build(source: str, config: ClusterApiConfig, name: str, version: str) -> Manifest:
    """Render `source` for the cluster with this name and Kubernetes version. Raises Invalid."""
    try:
        manifest = _collect(_documents(source, config, name, version), config.namespace)
        _check_references(manifest)
    except ValueError as error:
        raise Invalid(Problem(config.source, str(error))) from None
    if version:
        _set_version(manifest, f"v{version}")
    pools = manifest.pools
    for index, pool in enumerate(config.node_pools):
        if pool.name not in pools:
            message = f"The manifest has no pool '{pool.name}'. It has {', '.join(pools) or 'none'}."
            raise Invalid(Problem(f"{COLUMN}.nodePools.{index}.name", message))
        pools[pool.name][1]["replicas"] = pool.replicas
    return manifest


def _documents(source: str, config: ClusterApiConfig, name: str, version: str) -> list[Any]:
    given = config.variables | config.secret_variables
    values = {**DEFAULTS, "CLUSTER_NAME": name, "NAMESPACE": config.namespace or "default", **given}
    if version:
        values["KUBERNETES_VERSION"] = f"v{version}"
    # In a manifest that clusterctl has already rendered, a `${…}` belongs to a script.
    is_template = config.configuration_endpoint or given or "${CLUSTER_NAME}" in source
    filled = template.fill(source, values if is_template else None, config.source)
    problems = []
    for key, variables in (("variables", config.variables), (SECRET_VARIABLES, config.secret_variables)):
        for unused in sorted(variables.keys() - filled.used):
            message = f"The template has no variable {unused}.{suggestion(unused, filled.used)}"
            problems.append(Problem(f"{COLUMN}.{key}", message))
    if "KUBERNETES_VERSION" in filled.missing:
        problems.append(Problem("kubernetes_version", "The template needs a Kubernetes version."))
    if missing := sorted(filled.missing - {"KUBERNETES_VERSION"}):
        problems.append(Problem(f"{COLUMN}.variables", f"The template needs {', '.join(missing)[:2000]}."))
    if problems:
        raise Invalid(*problems)
    documents: list[Any] = []
    for document in filled.documents:
        documents += objects_at(document, "items") if text_at(document, "kind") == "List" else [document]
    return documents


def _collect(documents: list[Any], namespace: str) -> Manifest:
    if len(documents) > MAX_OBJECTS:
        raise ValueError(f"A manifest holds at most {MAX_OBJECTS} objects.")
    cleaned = [_cleaned(document, position) for position, document in enumerate(documents, 1)]
    if twice := [ref for ref, count in Counter(map(Ref.of, cleaned)).items() if count > 1]:
        raise ValueError(f"The {twice[0]} appears twice.")
    objects = {Ref.of(obj): obj for obj in cleaned}
    clusters = [ref for ref in objects if ref.is_cluster]
    if len(clusters) != 1 or objects[clusters[0]]["apiVersion"] not in API_VERSIONS:
        raise ValueError(f"The manifest must hold exactly one Cluster of {' or '.join(API_VERSIONS)}.")
    namespace = namespace or text_at(objects[clusters[0]], "metadata", "namespace") or "default"
    if not names.is_dns_label(namespace):
        raise ValueError("The Cluster's namespace is not a valid name.")
    bare_namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}
    return Manifest(clusters[0], objects.pop(Ref(*NAMESPACE, namespace), bare_namespace), objects)


def _cleaned(document: Any, position: int) -> Object:
    """Drop the fields that a server adds, and validate the names, which become parts of a URL."""
    patterns = {
        ("apiVersion",): r"([a-z0-9][-.a-z0-9]{0,252}/)?v[a-z0-9]{1,30}",
        ("kind",): r"[A-Z][A-Za-z0-9]{0,62}",
        ("metadata", "name"): r"[A-Za-z0-9][-:._A-Za-z0-9]{0,252}",
    }
    for path, pattern in patterns.items():
        if not re.fullmatch(pattern, text_at(document, *path)):
            raise ValueError(f"Object {position} needs a valid {'.'.join(path)}.")
    metadata = {key: value for key in ("labels", "annotations") if (value := document["metadata"].get(key))}
    if not all(isinstance(value, dict) for value in metadata.values()):
        raise ValueError(f"The labels and annotations of object {position} must be mappings.")
    metadata |= {key: value for key in ("name", "namespace") if (value := document["metadata"].get(key))}
    return {**{key: value for key, value in document.items() if key != "status"}, "metadata": metadata}


def _check_references(manifest: Manifest) -> None:
    """Refuse references to other clusters' objects: Cluster API adopts, and later deletes, what a Cluster refers to."""
    if not (manifest.references or manifest.topology):
        raise ValueError("The Cluster needs a topology, or a controlPlaneRef and an infrastructureRef.")
    for ref in manifest.references:
        if not isinstance(dig(manifest.objects.get(ref), "spec") or {}, dict) or ref not in manifest.objects:
            raise ValueError(f"The Cluster refers to the {str(ref)[:320]}, which must be in the manifest too.")
        manifest.objects[ref]["spec"] = manifest.objects[ref].get("spec") or {}
    for ref, obj in manifest.objects.items():
        if ref[:2] in (NAMESPACE, CRD):
            raise ValueError(f"The {ref} could hold objects of other clusters. Take it out of the manifest.")
        belongs_to = {text_at(obj, "spec", "clusterName")} if ref.group == GROUP else set()
        belongs_to.add(text_at(obj, "metadata", "labels", f"{GROUP}/cluster-name"))
        if belongs_to - {"", manifest.cluster.name}:
            raise ValueError(f"The {ref} belongs to another cluster than {manifest.cluster.name}.")
        if ref.is_pool and not isinstance(dig(obj, "spec", "template", "spec"), dict):
            raise ValueError(f"The {ref} needs a spec.template.spec.")


def _set_version(manifest: Manifest, version: str) -> None:
    if not (manifest.topology or manifest.version):
        raise Invalid(Problem("kubernetes_version", "The manifest's control plane has no spec.version to set."))
    manifest.control_plane["version"] = version
    for ref, obj in manifest.objects.items():
        if ref.is_pool:
            obj["spec"]["template"]["spec"]["version"] = version
