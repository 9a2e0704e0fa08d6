"""RKE1: Docker containers, whose authorities' keys are only in cluster.rkestate."""

import shlex
from collections.abc import Iterable
from typing import Any

from clusters.values.inherited import RKE
from nodes.takeover.inspection.found import FoundHost
from nodes.takeover.inspection.survey import API, KUBELET, MEMBER_UNITS
from nodes.takeover.record import Handover
from nodes.values.releases.origin import Origin

from .base import REMOVE_REST, REMOVE_SERVICES, Draft, Reader

CERTIFICATES = "/etc/kubernetes/ssl/"
NODE_CONTAINERS = ("kubelet", "kube-proxy", "nginx-proxy")
OTHER_CONTAINERS = ("etcd-rolling-snapshots", "service-sidekick")
FUNCTIONS = """
exists() { docker container inspect "$1" >/dev/null 2>&1; }
stop() { ! exists "$1" || { docker update --restart=no "$1" && docker stop -t "$2" "$1"; } >/dev/null; }
start() { ! exists "$1" || { docker update --restart=always "$1" && docker start "$1"; } >/dev/null; }
pods() { docker ps --all --quiet --filter label=io.kubernetes.pod.uid; }
"""
# An image that cannot be copied is pulled again.
COPY_IMAGES = """
while IFS= read -r image; do
    docker image inspect -- "$image" >/dev/null 2>&1 </dev/null || continue
    docker save -- "$image" </dev/null | ctr --namespace k8s.io images import - >/dev/null || true
done
"""
REMOVE_DOCKER_PODS = "for pod in $(pods); do docker rm --force $pod >/dev/null; done\n"
REMOVE_CONTAINERD_PODS = """
if grep -qs 'installed by Moorage' /etc/systemd/system/kubelet.service; then
    systemctl stop kubelet
    ctr="ctr --namespace k8s.io"
    for task in $($ctr tasks list --quiet); do $ctr tasks delete --force "$task" >/dev/null 2>&1 || true; done
    for container in $($ctr containers list --quiet); do $ctr containers delete "$container"; done
    for namespace in /run/netns/cni-*; do [ ! -e "$namespace" ] || ip netns delete "${namespace##*/}"; done
fi
"""


class Rke(Reader):
    name = RKE
    moves_from_docker = True

    @property
    def state(self) -> dict[str, Any]:
        return self.found.request.rke_state or {}

    def recognises(self) -> bool:
        return self.found.first(API).flags.get("client-ca-file") == f"{CERTIFICATES}kube-ca.pem"

    def _listed(self, key: str) -> list[dict[str, Any]]:
        entries = self.state.get("rkeConfig", {}).get(key)
        return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []

    def check(self) -> None:
        if not self.state:
            remedy = "Give its cluster.rkestate. If that is lost, `rke util get-state-file` reads it from the cluster."
            self.report.block("RKE1 built the cluster, and keeps the keys of its authorities in a file.", remedy)
        listed, applied = self.found.request.rke_addresses, {str(node.get("address")) for node in self._listed("nodes")}
        if self.state and listed and set(listed) != applied:
            remedy = "Run `rke up`, or give the two files of the same run."
            self.report.block("cluster.yml lists other nodes than cluster.rkestate.", remedy)
        if self.found.daemon_set("cattle-system", "cattle-node-agent"):
            remedy = "Delete the DaemonSet cattle-system/cattle-node-agent. Do not delete the cluster in Rancher."
            self.report.block("Rancher manages the hosts, and would start RKE's containers again.", remedy)
        for host in self.found.hosts:
            if "docker" not in host.survey["programs"].split():
                self.report.block("The host lacks the docker command.", "Install it.", host.name)
        self.report.change("Pods move from Docker to containerd, with a copy of their images. Docker stays installed.")
        self.report.change("`rke up` must not be run on the cluster, unless you roll the takeover back.")

    def private_keys(self) -> Iterable[str]:
        entries = self.state.get("certificatesBundle", {}).values()
        return [str(entry.get("keyPEM", "")) for entry in entries if isinstance(entry, dict)]

    def complete(self, draft: Draft, offered: Origin) -> None:
        if image := self.found.first(KUBELET).flags.get("pod-infra-container-image"):
            draft.config["services"]["kubelet"]["infraContainerImage"] = image
        for registry in self._listed("privateRegistries"):
            url = registry.get("url") or "docker.io"
            if registry.get("ecrCredentialPlugin"):
                remedy = "Use imagePullSecrets, and take ecrCredentialPlugin out of cluster.yml."
                self.report.block(f"RKE signs in to {url} through a plug-in.", remedy)
            elif registry.get("user"):
                draft.logins[url] = registry["user"], registry.get("password", "")

    def handover(self, host: FoundHost) -> Handover:
        members = "".join(f"stop {name} {60 if name == 'etcd' else 5}\n" for name in reversed(MEMBER_UNITS))
        node = "".join(f"stop {name} 10\n" for name in NODE_CONTAINERS)
        starts = "".join(f"start {name}\n" for name in (*MEMBER_UNITS, *reversed(NODE_CONTAINERS)))
        every = shlex.join((*MEMBER_UNITS, *NODE_CONTAINERS, *OTHER_CONTAINERS))
        return Handover(
            copied=["/etc/kubernetes", "/etc/docker", "/etc/containerd"],
            copy_images=COPY_IMAGES,
            stop_members=FUNCTIONS + members,
            stop_node=FUNCTIONS + node + REMOVE_DOCKER_PODS,
            give_back=FUNCTIONS + REMOVE_CONTAINERD_PODS + REMOVE_SERVICES + starts,
            clean_up=REMOVE_REST,
            finish=FUNCTIONS + f"for name in {every}; do ! exists $name || docker rm --force $name >/dev/null; done\n",
            needs_drain=True,
        )
