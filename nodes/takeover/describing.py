"""Writes the parts of the report that say what was found, what is kept, what changes and what restarts."""

from django.utils.text import get_text_list

from clusters.values.rke import DEFAULT_NETWORK, UNITS
from console.core.net import ssh
from nodes.engine.components import proxy_settings
from nodes.engine.components.base import Component, flags_of
from nodes.host_paths import CONFIG
from nodes.values.takeover import HostSummary

from .inspection import flags, keys
from .inspection.found import Found
from .inspection.survey import API, CONTROLLER, ETCD, KUBELET, PROXY
from .readers import Reader
from .record import Record

#: Pod networks, by a word in the name of their DaemonSet.
NETWORKS = ("flannel", "calico", "canal", "cilium", "weave", "kube-router", "antrea", "kube-ovn", "kindnet")


def summarise(found: Found, reader: Reader) -> None:
    report, api = found.report, found.first(API)
    members = [host for host, _ in found.running(ETCD)]
    layout = "stacked" if all(host.record.control_plane for host in members) else "on hosts of its own"
    runtimes = {node["status"]["nodeInfo"]["containerRuntimeVersion"].replace("://", " ") for node in found.nodes}
    report.origin = reader.name
    report.facts = {
        "Built by": reader.name,
        "Kubernetes": api.version,
        "etcd": f"{found.first(ETCD).version}, {layout}",
        "Pod range": found.first(CONTROLLER).flags.get("cluster-cidr", "") if found.running(CONTROLLER) else "",
        "Service range": api.flags.get("service-cluster-ip-range", ""),
        "Runtime": ", ".join(sorted(runtimes)),
        "Pod network": _network(found),
        "DNS": f"kube-dns at {found.dns_address}" if found.dns_address else "No Service kube-dns",
        **report.facts,
    }
    for host in found.hosts:
        record = host.record
        chosen = {"etcd": record.etcd, "controlplane": record.control_plane, "worker": record.worker}
        roles = [role for role, has_it in (chosen | {"loadbalancer": record.load_balancer}).items() if has_it]
        fingerprint = ssh.fingerprint(record.host_key)
        report.hosts.append(
            HostSummary(name=host.name, address=record.login["address"], roles=roles, fingerprint=fingerprint)
        )


def describe(found: Found, record: Record, wanted: dict[str, dict[str, Component]]) -> None:
    found.report.config = record.columns["rke_config"]
    _kept(found, record)
    _changes(found, record, wanted)
    _restarts(found, record, wanted)


def _network(found: Found) -> str:
    if any(host.survey.has(f"{CONFIG}/network.peers") for host in found.hosts):
        return f"Moorage's {DEFAULT_NETWORK}"
    names = [each["metadata"]["name"] for each in found.daemon_sets]
    return next((network for network in NETWORKS if any(network in name for name in names)), "The cluster's own")


def _kept(found: Found, record: Record) -> None:
    report, services = found.report, record.columns["rke_config"]["services"]
    authorities = [title for name, (title, _) in keys.TRUSTED.items() if name not in record.renewed]
    earlier, report.kept = report.kept, []
    report.keep("The data in etcd, and the versions of Kubernetes and etcd.")
    report.keep(f"The service-account key, and the certificate authority for {get_text_list(authorities, 'and')}.")
    report.keep("Every kubeconfig and token that works now.")
    report.keep(f"The API's names and addresses: {', '.join(keys.names_of_api(found))}.")
    has_own_network = record.columns["rke_config"]["networkPlugin"] == DEFAULT_NETWORK
    if has_own_network and not record.inherited.keeps_dns:
        report.keep("The pod network and DNS.")
    else:
        report.keep("The pod network and DNS. Upgrading them stays your job, as does setting them up on a new node.")
    for key, unit in UNITS.items():
        service = services.get(key, {})
        settings = [*service.get("config", ()), *service.get("extraConfig", ())]
        variables = [entry.partition("=")[0] for entry in service.get("extraEnv", ())]
        names = [
            *(f"--{flag}" for flag in service.get("extraArgs", ())),
            *service.get("files", ()),
            *settings,
            *variables,
        ]
        if names:
            report.keep(f"Of {unit}: {', '.join(names)}.")
    for host in record.hosts:
        if host.facts.kubelet:
            report.keep(f"Of the kubelet, on these hosts only: {', '.join(sorted(host.facts.kubelet))}.", host.name)
        if host.facts.runtime and (options := host.facts.runtime.options):
            report.keep(f"Of containerd: {', '.join(dict.fromkeys(key[-1] for key, _ in options))}.", host.name)
    report.kept += earlier


def _changes(found: Found, record: Record, wanted: dict[str, dict[str, Component]]) -> None:
    report = found.report
    report.change("The services run as systemd units, from the release's programs, and with new certificates.")
    for unit in UNITS.values():
        for host, process in found.running(unit)[:1]:
            before = flags.WHEN_ABSENT.get(unit, {}) | process.flags
            after = flags_of(wanted[host.name][unit]) if unit != PROXY else {}
            added = [
                f"--{flag}={value}"
                for flag, value in after.items()
                if before.get(flag) != value and not (flags.is_replaced(unit, flag) or value.startswith(CONFIG))
            ]
            if added:
                report.change(f"{unit} gets {', '.join(added)}.")
    if found.first(CONTROLLER).flags.get("allocate-node-cidrs") == "true":
        report.change("Moorage gives each new node its pod range, a /24, in place of the controller manager.")
    if record.inherited.proxy_daemon_set:
        report.change("kube-proxy moves from its DaemonSet to a unit. Finishing deletes the DaemonSet.")
    if not record.verifies_kubelets:
        report.change("Finishing restarts each API server once more, after which it checks the kubelets' certificates.")
    if record.renewed:
        titles = get_text_list([keys.TRUSTED[name][0] for name in record.renewed], "and")
        report.change(f"Finishing makes a new authority for {titles}. Other clients of it need new certificates.")
    for host in found.hosts:
        if not host.record.is_node:
            report.change("Once the takeover is finished, the host joins as a node that runs no workloads.", host.name)
    proxy_flags = record.columns["rke_config"]["services"].get("kubeproxy", {}).get("extraArgs", {})
    for host in found.hosts if found.running(PROXY) else ():
        for program in set(proxy_settings.programs(proxy_flags) or ["nft"]) - set(host.survey["programs"].split()):
            report.block(f"kube-proxy will need {program}, which the host lacks.", "Install it.", host.name)


def _restarts(found: Found, record: Record, wanted: dict[str, dict[str, Component]]) -> None:
    for host in record.hosts:
        units = [unit for unit in (*UNITS.values(), "containerd") if unit in wanted[host.name]]
        found.report.restart(f"{get_text_list(units, 'and') if host.is_node else ETCD}.", host.name)
    for host in record.hosts:
        if host.handover.needs_drain:
            found.report.restart("Every pod. A worker is drained first.", host.name)
    if not any(host.handover.needs_drain for host in record.hosts):
        found.report.keep(
            f"The containers of your pods. One with a readiness probe is unready until its {KUBELET} probes it again."
        )
