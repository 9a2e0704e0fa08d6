"""Works out the settings under which Moorage's services do what the cluster's old ones do."""

import copy
import json
import re
from ipaddress import IPv4Network
from typing import Any
from urllib.parse import urlsplit

from clusters.models import Cluster
from clusters.values.addressing import Addressing
from clusters.values.inherited import Inherited
from clusters.values.rke import HOST_RUNTIME, NO_NETWORK, UNITS
from console.core.models import Change
from nodes.engine import admission, components
from nodes.engine.components import audit, etcd
from nodes.engine.components.base import Component, flags_of
from nodes.engine.components.node import ROLE
from nodes.engine.install.plan import free_pod_ranges
from nodes.engine.topology import loader
from nodes.engine.topology.keys import ClusterKeys
from nodes.engine.topology.layout import API_NAME
from nodes.host_paths import CONFIG, PKI
from nodes.releases import sources
from nodes.values.addons.defaults import DEFAULTS
from nodes.values.releases.origin import Origin
from nodes.values.runtime.settings import SOCKET

from .inspection import flags, keys, kubelet, proxy, runtime
from .inspection.found import Found
from .inspection.survey import API, CONTROLLER, ETCD, KUBELET, PROXY
from .readers import Draft, Reader
from .record import Record

SPEC_COLUMNS = ("rke_config", "service_files", "registry_passwords")
CONTROL_PLANE_LABELS = tuple(f"{ROLE}/{name}" for name in ("control-plane", "controlplane", "master"))
DEFAULT_SERVICE_RANGE = "10.0.0.0/24"
#: Where these flags are absent, old audit logs are never deleted.
KEEP_AUDIT_LOGS = {"audit-log-maxage": "0", "audit-log-maxbackup": "0"}


class Drafter:
    def __init__(self, cluster: Cluster, found: Found, reader: Reader, cluster_keys: ClusterKeys) -> None:
        self.cluster, self.found, self.reader, self.keys = cluster, found, reader, cluster_keys
        self.report, self.version = found.report, found.first(API).version

    def record(self, source: str, offered: Origin) -> Record | None:
        """Draft twice: what the old services have beyond Moorage's own settings is known only once those are."""
        origin = Origin(offered.source, self.found.first(ETCD).version, offered.coredns, offered.cni)
        draft = Draft(self._first_config(source), origin)
        self._read_runtimes(draft)
        self.reader.complete(draft, offered)
        if not (first := self._admitted(draft)):
            return None
        self._carry_over(draft, self.components(first))
        return self._admitted(draft)

    def components(self, record: Record) -> dict[str, dict[str, Component]]:
        """Return what each host will run once the takeover is finished."""
        finished = record.model_copy(update={"verifies_kubelets": True})
        cluster, nodes = finished.as_built(self.cluster, trusted=False)
        configs, release = loader.applied_configs(cluster), sources.release_of(cluster)
        layout = loader.load_layout(cluster, nodes, configs, loader.Routes(), release)
        return {host.name: components.for_host(layout, host) for host in layout.hosts}

    def _first_config(self, source: str) -> dict[str, Any]:
        api, settings = self.found.first(API), kubelet.settings_of(self.found.first(KUBELET))
        policy = api.file("audit-policy-file") if api.flags.get("audit-log-path") else ""
        audit_log: dict[str, Any] = {"enabled": bool(policy)}
        if policy and policy != audit.default_policy():
            audit_log["policy"] = policy
        services: dict[str, Any] = {key: {} for key in UNITS}
        service_range = api.flags.get("service-cluster-ip-range", DEFAULT_SERVICE_RANGE)
        services["kubeAPI"] = {"serviceClusterIPRange": service_range, "auditLog": audit_log}
        services["kubeController"] = {"clusterCIDR": self.found.first(CONTROLLER).flags["cluster-cidr"]}
        dns = self.found.dns_address or next(iter(settings.get("clusterDNS", ())), None)
        services["kubelet"] = {"clusterDomain": settings["clusterDomain"], "clusterDNSServer": dns}
        return {
            "releaseSource": source,
            "networkPlugin": NO_NETWORK,
            "containerRuntime": HOST_RUNTIME,
            "defaults": {default.setting: False for default in DEFAULTS},
            "services": services,
        }

    def _read_runtimes(self, draft: Draft) -> None:
        is_docker = self.reader.moves_from_docker
        for host in self.found.hosts:
            seen = runtime.read(host.survey, self.report, host.name, moves_from_docker=is_docker)
            draft.logins |= seen.logins
            is_own = not host.survey["containerd.words"].startswith("/opt/moorage/")
            facts = {"runtime": seen.inherited.model_copy(update={"is_hosts_own": is_own})}
            pause = {"pause_image": seen.pause_image} if seen.pause_image else {}
            host.record.facts = host.record.facts.model_copy(update=facts | pause)
            if seen.socket != SOCKET:
                host.record.login["dockerSocket"] = seen.socket
            if is_own and seen.pause_image and not host.record.facts.containerd:
                self.report.block(
                    "containerd is not on the host's usual path.", "Link it into /usr/local/bin.", host.name
                )

    def _carry_over(self, draft: Draft, own: dict[str, dict[str, Component]]) -> None:
        services = draft.config["services"]
        for key, unit in UNITS.items():
            if running := self.found.running(unit):
                given = {host.name: self._flags(draft, host.name, unit) for host, _ in running}
                service = flags.service(self.found, unit, self.keys, given)
                usual = flags_of(own[running[0][0].name][unit])
                extra = {flag: text for flag, text in service.get("extraArgs", {}).items() if usual.get(flag) != text}
                services[key] |= service | {"extraArgs": extra}
        services["kubeAPI"]["sans"] = self._extra_names(own)
        old = {host.name: kubelet.settings_of(process) for host, process in self.found.running(KUBELET)}
        if self.reader.moves_from_docker:  # its pods start anew, so it need not keep Docker's driver
            old = {name: {key: each[key] for key in each if key != "cgroupDriver"} for name, each in old.items()}
        ours = {
            name: kubelet.comparable(json.loads(own[name][KUBELET].files[f"{CONFIG}/kubelet.json"])) for name in old
        }
        shared, of_hosts = kubelet.split(old, ours)
        services["kubelet"] |= shared
        for host, _ in self.found.running(KUBELET):
            host.record.facts = host.record.facts.model_copy(update={"kubelet": of_hosts[host.name]})

    def _flags(self, draft: Draft, host: str, unit: str) -> dict[str, str]:
        process = next(process for each, process in self.found.running(unit) if each.name == host)
        if unit == PROXY:
            given = proxy.flags_of(self.found, process, host)
            pods = draft.config["services"]["kubeController"]["clusterCIDR"]
            return {flag: text for flag, text in given.items() if (flag, text) != ("cluster-cidr", pods)}
        given = flags.carried(self.found, process, host)
        if unit == API and draft.config["services"]["kubeAPI"]["auditLog"]["enabled"]:
            return KEEP_AUDIT_LOGS | {flag: text for flag, text in given.items() if flag != "audit-policy-file"}
        return {flag: text for flag, text in given.items() if unit != KUBELET or flag not in kubelet.FLAGS_IN_FILE}

    def _extra_names(self, own: dict[str, dict[str, Component]]) -> list[str]:
        usual = own[self.found.running(API)[0][0].name][API].certificates[f"{PKI}/{API}"][1].names
        return [name for name in keys.names_of_api(self.found) if name not in (*usual, API_NAME)]

    def _admitted(self, draft: Draft) -> Record | None:
        """Check the draft by the rules of every cluster's spec."""
        inherited, cluster = self._inherited(), copy.copy(self.cluster)
        config = copy.deepcopy(draft.config)
        config["privateRegistries"] = [
            {"url": url, "user": user, "password": password} for url, (user, password) in sorted(draft.logins.items())
        ]
        cluster.provider_name, cluster.kubernetes_version, cluster.rke_config = Cluster.ENGINE, self.version, config
        cluster.kube_context, cluster.stored_inheritance = "", inherited.model_dump(mode="json")
        change = Change(None, None)
        with change.collecting():
            admission.admit(cluster, change)
        for problem in change.problems:
            setting = re.sub(r"^rke_config\.(services\.)?", "", problem.field)
            self.report.block(f"The setting {setting} cannot be kept. {problem.message}", "Change it in the cluster.")
        if change.problems:
            return None
        hosts = [host.record for host in self.found.hosts]
        if not self._assign_pod_ranges(Addressing.of(cluster.rke).pods):
            return None
        wanted = loader.desired_config(cluster)
        return Record(
            keys=self.keys.model_copy(update={"origin": draft.origin}),
            config=wanted.model_copy(
                update={"origin": draft.origin, "etcd": draft.origin.etcd, "edition": draft.revision}
            ),
            columns={name: getattr(cluster, name) for name in SPEC_COLUMNS},
            inherited=inherited,
            # As a member that joins, so that one which has lost its data can never start an empty cluster.
            etcd_seed=etcd.joining_flags({host.name: host.internal_address for host in hosts if host.etcd}),
            hosts=hosts,
            verifies_kubelets=all(
                each.flags.get("kubelet-certificate-authority") for _, each in self.found.running(API)
            ),
        )

    def _assign_pod_ranges(self, pods: IPv4Network) -> bool:
        hosts = [host.record for host in self.found.hosts]
        free = iter(free_pod_ranges(pods, [host.pod_cidr for host in hosts]))
        for host in hosts:
            host.pod_cidr = host.pod_cidr or str(next(free, ""))
            if not host.pod_cidr:
                remedy = "Give the controller managers a wider --cluster-cidr."
                self.report.block(f"Each node needs a /24 of {pods}, and none is left.", remedy, host.name)
        return all(host.pod_cidr for host in hosts)

    def _inherited(self) -> Inherited:
        control_planes = [host for host, _ in self.found.running(API)]
        labels = control_planes[0].node["metadata"].get("labels", {})
        own = {"localhost", "127.0.0.1", *(host.record.internal_address for host in control_planes)}
        own |= {host.record.login["address"] for host in control_planes}
        server, daemon_set = self.cluster.api_endpoint, self.found.daemon_set("kube-system", PROXY)
        name = urlsplit(server).hostname
        is_balanced = name in keys.names_of_api(self.found) and name not in own
        return Inherited(
            origin=self.reader.name,
            keeps_dns=not self.found.is_dns_ours,
            lacks_kube_proxy=not self.found.running(PROXY),
            proxy_daemon_set=daemon_set["metadata"]["uid"] if daemon_set and self.found.running(PROXY) else "",
            control_plane_labels={key: labels[key] for key in CONTROL_PLANE_LABELS if key in labels},
            api_url=server if is_balanced else "",
        )
