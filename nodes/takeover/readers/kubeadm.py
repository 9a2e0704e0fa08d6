"""kubeadm: static pods below a kubelet that is a unit. An external etcd may be either."""

import shlex
from pathlib import PurePosixPath

from clusters.values.inherited import KUBEADM
from nodes.takeover.inspection.found import FoundHost
from nodes.takeover.inspection.survey import API, ETCD, KUBELET, MEMBER_UNITS, PROXY, document
from nodes.takeover.record import Handover

from .base import REMOVE_REST, REMOVE_SERVICES, Reader, replace_unit

# An API server has closed its port long before it gives up on its watches.
GRACE_SECONDS = {ETCD: 60, API: 5}
STOP_POD = """
running() {
    for comm in $(grep -lsx "$1" /proc/[0-9]*/comm); do
        process=${comm%/comm}
        [ "$(readlink $process/ns/net)" = "$(readlink /proc/1/ns/net)" ] || continue
        [ $process/root -ef / ] || echo ${process##*/}
    done
}
stop_pod() {
    rm -f "$3"
    # The kubelet would start it again until it has seen that.
    sleep 1
    kill $(running "$1") 2>/dev/null || true
    for _ in $(seq $(($2 * 5))); do [ -n "$(running "$1")" ] || return 0; sleep 0.2; done
    while kill -KILL $(running "$1") 2>/dev/null; do sleep 0.2; done
}
"""


class Kubeadm(Reader):
    name = KUBEADM

    def recognises(self) -> bool:
        return any(API in _static_pods(host) for host, _ in self.found.running(API))

    def check(self) -> None:
        for host in self.found.hosts:
            pods = _static_pods(host)
            for process in host.survey.processes:
                if process.name in (*MEMBER_UNITS, KUBELET) and not (process.unit or process.name in pods):
                    remedy = "Run it as a static pod or as a systemd unit."
                    self.report.block(f"Something unknown starts {process.name}.", remedy, host.name)
            runtime = host.node.get("status", {}).get("nodeInfo", {}).get("containerRuntimeVersion", "containerd")
            if not runtime.startswith("containerd"):
                remedy = "Move the node to containerd first."
                self.report.block(f"Its pods run in {runtime.partition(':')[0]}.", remedy, host.name)
            for path in sorted(host.survey.manifests.keys() - pods.values()):
                note = "Moorage does not renew the certificates in /etc/kubernetes that it may use."
                self.report.keep(f"The static pod {path}. {note}", host.name)
                if not host.record.is_node:
                    self.report.block(f"The host is not a node, and runs {path}.", "Remove that pod.", host.name)
        if self.found.running(PROXY) and not self.found.daemon_set("kube-system", PROXY):
            remedy = "Run it as kubeadm does: `kubeadm init phase addon kube-proxy`."
            self.report.block("kube-proxy is not run by the DaemonSet kube-system/kube-proxy.", remedy)
        self.report.change("kubeadm must not be used on the cluster, unless you roll the takeover back.")

    def handover(self, host: FoundHost) -> Handover:
        pods = _static_pods(host)
        copied = ["/etc/kubernetes", "/etc/containerd", "/etc/default/kubelet", "/etc/sysconfig/kubelet"]
        copied += [f"/var/lib/kubelet/{name}" for name in ("config.yaml", "kubeadm-flags.env", "pki")]
        handover = Handover(
            copied=copied, replaced=list(pods.values()), give_back=REMOVE_SERVICES, clean_up=REMOVE_REST
        )
        handover.stop_members = STOP_POD
        for name in reversed(MEMBER_UNITS):
            process = host.survey.process(name)
            if process and process.unit:
                handover.stop_members += replace_unit(process, handover)
            elif process:
                handover.stop_members += (
                    f"stop_pod {name[:15]} {GRACE_SECONDS.get(name, 5)} {shlex.quote(pods[name])}\n"
                )
        if kubelet := host.survey.process(KUBELET):
            handover.stop_node = replace_unit(kubelet, handover)
        return handover


def _static_pods(host: FoundHost) -> dict[str, str]:
    """Return the manifest of each of the control plane's programs."""
    paths = {}
    for path, text in host.survey.manifests.items():
        try:
            program = PurePosixPath(document(text)["spec"]["containers"][0]["command"][0]).name
        except (LookupError, TypeError):
            continue
        if program in MEMBER_UNITS:
            paths[program] = path
    return paths
