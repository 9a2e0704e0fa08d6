"""Moorage itself, where the console is lost. The hosts have the same units, and lack two authorities' keys."""

import re
from dataclasses import replace

from clusters.values.inherited import MOORAGE
from clusters.values.rke import DEFAULT_NETWORK
from console.variables import CONDA_FORGE
from nodes.binaries.releases import IMAGES
from nodes.engine.components import balancer, network, policy, resolvers, runtime, watchdog
from nodes.engine.components.base import UNITS
from nodes.engine.install import corefile
from nodes.host_paths import BIN, CONFIG
from nodes.takeover.inspection.found import FoundHost
from nodes.takeover.inspection.survey import API, KUBELET, MEMBER_UNITS, PROXY
from nodes.takeover.record import Handover
from nodes.values.addons.defaults import DEFAULTS
from nodes.values.configurations import HARDENED
from nodes.values.releases.origin import Origin
from nodes.values.releases.versions import first_version_in

from .base import Draft, Reader

#: In the order in which they start.
ALL_UNITS = (
    *(*MEMBER_UNITS, runtime.UNIT, network.UNIT, resolvers.UNIT, policy.UNIT, KUBELET, PROXY),
    *(balancer.HAPROXY, balancer.KEEPALIVED, watchdog.UNIT),
)
DROP_INS = f"{UNITS}/containerd.service.d"
# A template gave containerd these variables, and the node has no template any more.
KEEP_ENVIRONMENT = f"""
[ ! -e {runtime.ENVIRONMENT_PATH} ] ||
    printf '[Service]\\nEnvironmentFile=-%s\\n' {runtime.ENVIRONMENT_PATH} > {DROP_INS}/inherited.conf
"""
GIVE_BACK = f"""
rm -f {DROP_INS}/inherited.conf
tar -x -C / -f $keep/replaced.tar --exclude=etc/moorage/owner
systemctl daemon-reload
for unit in {" ".join(ALL_UNITS)}; do
    ! systemctl is-enabled --quiet $unit 2>/dev/null || systemctl restart $unit
done
"""
RESTORE_MARK = """
rm -f /etc/moorage/owner
tar -x -C / -f $keep/replaced.tar etc/moorage/owner 2>/dev/null || true
"""
WARNING = (
    "Another Moorage built this cluster{}. If that console still runs, the takeover fences it out: its commands are "
    "refused on every host, and it steps down. It keeps its SSH keys, its cloud credentials and the cluster's keys, "
    "and a console of 0.1.0 may still delete the machines that it made. If you can, release the cluster there and "
    "adopt its bundle instead, which also brings its pools, add-ons and snapshots."
)


class Moorage(Reader):
    name = MOORAGE
    may_lack = ("etcd", "front-proxy")

    def recognises(self) -> bool:
        return self.found.first(API).flags.get("client-ca-file", "").startswith(f"{CONFIG}/")

    def check(self) -> None:
        console = self.found.other_console
        self.report.warning = WARNING.format(f", and the console at {console} last claimed it" if console else "")
        for host in self.found.hosts:
            if host.survey.has(f"{CONFIG}/links"):
                remedy = f"Run `sudo sh {CONFIG}/links/remove.sh`, and link the cluster again afterwards."
                self.report.block("The host has tunnels to other clusters.", remedy, host.name)
        self.report.change("Every node becomes a host of your own. Deleting it wipes it, and leaves its machine.")
        self.report.keep("The kubeconfigs that the other console issued. Rotate the keys afterwards to end them.")
        self.report.keep("What its add-ons installed. They are not listed here until you declare them again.")

    def source(self) -> str:
        return CONDA_FORGE if "/kubernetes-server-" in self.found.first(API).words[0] else ""

    def complete(self, draft: Draft, offered: Origin) -> None:
        hosts = self.found.hosts
        if self.found.first(API).flags.get("service-account-extend-token-expiration") == "false":
            draft.revision = HARDENED
        if any(host.survey.has(f"{CONFIG}/network.peers") for host in hosts):
            draft.config["networkPlugin"] = DEFAULT_NETWORK
        if address := re.search(r"([0-9.]+)/32 dev ", "".join(host.survey["keepalived"] for host in hosts)):
            draft.config["loadBalancerVip"] = address[1]
        if self.found.is_dns_ours and (dns := corefile.settings_in(self.found.corefile, self._resolvers())):
            draft.config["dns"] = dns
        draft.origin = replace(draft.origin, **self._components(draft, offered))

    def handover(self, host: FoundHost) -> Handover:
        replaced = [CONFIG, BIN, f"{DROP_INS}/moorage.conf", *(f"{UNITS}/{unit}.service" for unit in ALL_UNITS)]
        return Handover(replaced=replaced, stop_node=KEEP_ENVIRONMENT, give_back=GIVE_BACK, clean_up=RESTORE_MARK)

    def _resolvers(self) -> set[str]:
        return {server for host in self.found.hosts for server in host.record.facts.nameservers}

    def _components(self, draft: Draft, offered: Origin) -> dict[str, str]:
        """Return the version of each component that the cluster runs. It goes on without the others."""
        if offered.is_conda_forge:
            draft.config.pop("defaults")
            return {}
        tags = {image.rpartition(":")[0]: image.rpartition(":")[2].removeprefix("v") for image in self.found.own_images}
        versions = {name: tags.get(image.partition(":")[0], "") for name, image in IMAGES.items()}
        versions["busybox"] = offered.busybox if versions["local_path"] else ""
        versions["coredns"] = tags.get("localhost/moorage/coredns", offered.coredns)
        draft.config["defaults"] = {each.setting: False for each in DEFAULTS if not versions[each.components[0]]}
        if any(host.survey.has(f"{UNITS}/{policy.UNIT}.service") for host in self.found.hosts):
            versions["kube_router"] = offered.kube_router
        for host in self.found.hosts:
            if host.survey["containerd.words"].startswith("/opt/moorage/"):
                draft.config.pop("containerRuntime", None)
                running = first_version_in(host.survey["containerd.version"])
                versions |= {"containerd": running, "runc": offered.runc, "pause": offered.pause}
        return versions
