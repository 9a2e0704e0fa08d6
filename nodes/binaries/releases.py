"""A release is the set of binaries for one Kubernetes version. Scripts import this before Django is set up."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from django.conf import settings

from console.variables import CONDA_FORGE
from nodes.values.configurations import AppliedConfig, AppliedConfigs

from . import conda_forge, upstream
from .conda_forge import CNI, COREDNS, ETCD, Package
from .images import ARCHITECTURES
from .pulled import Pulled
from .upstream import CNI_PLUGINS, Download

if TYPE_CHECKING:
    from clusters.models import Cluster

CNI_FOLDER = "/opt/cni/bin"
#: Newest first. Upstream and mirrors also offer every other patch of these minor versions.
VERSIONS = list(conda_forge.KUBERNETES)
#: The etcd that kubeadm pairs with each minor version.
UPSTREAM_ETCD = {"1.34": "3.6.5", "1.33": "3.5.24", "1.32": "3.5.24"}
#: For a minor version of etcd, the patch release that it must run before upgrading to the next minor version.
ETCD_REQUIRED_PATCH = {"3.5": "3.5.32"}
UPSTREAM_COREDNS = "1.12.1"
UPSTREAM_CNI = "1.8.0"
CLUSTER_PROGRAMS = ("etcd", "coredns", "bridge", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
NODE_PROGRAMS = ("kubelet", "kube-proxy")

AnyPackage = Package | Download | Pulled


@dataclass(frozen=True)
class Origin:
    """Where a cluster's binaries come from, and the versions of etcd, CoreDNS and CNI, fixed at its first build."""

    source: str = CONDA_FORGE
    etcd: str = ETCD.version
    coredns: str = COREDNS.version
    cni: str = CNI.version

    @classmethod
    def current(cls, version: str) -> "Origin":
        """Return the origin that a cluster would get if it were built now."""
        source = settings.MOORAGE.releases
        if source == CONDA_FORGE:
            return cls()
        return cls(source, UPSTREAM_ETCD[_minor(version)], UPSTREAM_COREDNS, UPSTREAM_CNI)


@dataclass(frozen=True)
class Binary:
    package: AnyPackage
    #: The path inside the package, and the path on a host. The field names are hashed into component digests.
    member: str
    target: str

    def source(self, cache: Path) -> Path:
        return self.package.folder(cache) / self.member


@dataclass(frozen=True)
class Release:
    version: str
    origin: Origin = Origin()

    @classmethod
    def of(cls, cluster: "Cluster") -> "Release":
        version, source = cluster.kubernetes_version, settings.MOORAGE.releases
        if not cluster.provider_secrets:
            return cls(version, Origin.current(version))
        origin = Origin(**json.loads(cluster.provider_secrets).get("origin", {}))
        if cluster.setups:
            configs = AppliedConfigs.model_validate_json(cluster.setups)
            version = configs.of("node").version
            origin = replace(origin, etcd=configs.of("etcd").etcd or origin.etcd)
        # Upstream and its mirrors have the same files, so a cluster follows MOORAGE_RELEASES between those.
        return cls(version, origin if CONDA_FORGE in (source, origin.source) else replace(origin, source=source))

    def with_config(self, config: AppliedConfig) -> "Release":
        return Release(config.version, replace(self.origin, etcd=config.etcd or self.origin.etcd))

    def etcd_after_upgrade(self, version: str) -> str:
        """Return the etcd version that an upgrade to this Kubernetes version installs."""
        current = self.origin.etcd
        paired = current if self.origin.source == CONDA_FORGE else UPSTREAM_ETCD.get(_minor(version), current)
        if version_tuple(paired) <= version_tuple(current):
            return current
        required = ETCD_REQUIRED_PATCH.get(_minor(current), current)
        lacks_patch = version_tuple(current) < version_tuple(required)
        return required if lacks_patch and _minor(paired) != _minor(current) else paired

    @property
    def restore_program(self) -> str:
        """The program that turns a snapshot into a data folder. Only etcdutl can also bump its revision."""
        return "etcdutl" if version_tuple(self.origin.etcd) >= (3, 5) else "etcdctl"

    @property
    def architectures(self) -> tuple[str, ...]:
        return ("amd64",) if self.origin.source == CONDA_FORGE else tuple(ARCHITECTURES.values())

    @property
    def packages(self) -> list[AnyPackage]:
        """The packages that a cluster of amd64 hosts is built from."""
        return list(dict.fromkeys(self.binary(name).package for name in (*CLUSTER_PROGRAMS, *NODE_PROGRAMS)))

    def binary(self, name: str, architecture: str = "amd64") -> Binary:
        package: Package | Download
        if self.origin.source == CONDA_FORGE:
            package, member = self._conda_package(name), f"{'lib/cni' if name in CNI_PLUGINS else 'bin'}/{name}"
        else:
            package, member = self._download(name, architecture), name
        folder = CNI_FOLDER if name in CNI_PLUGINS else f"/opt/moorage/{package.name}-{package.version}"
        return Binary(package, member, f"{folder}/{name}")

    def _conda_package(self, name: str) -> Package:
        others = {"etcd": ETCD, "etcdctl": ETCD, "coredns": COREDNS, **dict.fromkeys(CNI_PLUGINS, CNI)}
        return others.get(name) or conda_forge.kubernetes(self.version, name)

    def _download(self, name: str, architecture: str) -> Download:
        origin = self.origin
        if name in ("etcd", "etcdctl", "etcdutl"):
            return upstream.etcd(origin.source, origin.etcd, architecture, name)
        if name == "coredns":
            return upstream.coredns(origin.source, origin.coredns, architecture)
        if name in CNI_PLUGINS:
            return upstream.cni(origin.source, origin.cni, architecture)
        return upstream.kubernetes(origin.source, self.version, architecture, name)


def resolve(text: str, source: str = "") -> str | None:
    """Return the full version for `1.34`, `v1.34.3` and the like, or None if the source does not offer it."""
    wanted = text.strip().lower().removeprefix("v")
    is_patch = re.fullmatch(r"[0-9]+\.[0-9]+\.(0|[1-9][0-9]{0,2})", wanted) and _minor(wanted) in UPSTREAM_ETCD
    if is_patch and (source or settings.MOORAGE.releases) != CONDA_FORGE:
        return wanted
    return next((version for version in VERSIONS if wanted in (version, _minor(version))), None)


def not_offered(version: str, source: str = "") -> str:
    others = "" if (source or settings.MOORAGE.releases) == CONDA_FORGE else ", or another patch of one of them"
    return f"Kubernetes {version[:40]} is not offered. Choose one of {', '.join(VERSIONS)}{others}."


def architectures(cluster: "Cluster") -> tuple[str, ...]:
    """Return the architectures that this cluster's release is built for."""
    return Release.of(cluster).architectures


def architecture_of(machine: str) -> str:
    """Return Go's name for the output of `uname -m`, or an empty string if no release is built for it."""
    name = machine.strip().lower()
    return name if name in ARCHITECTURES.values() else ARCHITECTURES.get(name, "")


def version_tuple(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def _minor(version: str) -> str:
    return version.rpartition(".")[0]
