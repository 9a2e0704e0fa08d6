"""What a person does to hosts before Kubernetes: programs, images and a pod network."""

import base64
import io
import json
import os
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from clusters.helm import program as helm
from console.environment import Environment
from nodes.binaries.images import Link, write_image
from nodes.binaries.releases import CNI_PLUGINS
from tests.support.waiting import eventually

PODS = "10.244.0.0/16"
REPOSITORY = "localhost/by-hand"
# conda-forge builds position-independent programs, which need a loader though they use no library.
LOADER = "lib64/ld-linux-x86-64.so.2"
IMPORT = "ctr --namespace k8s.io images import -"
IPTABLES = (
    "/usr/sbin/xtables-nft-multi /usr/lib/*/xtables/* /etc/protocols "
    "$(ldd /usr/sbin/xtables-nft-multi | grep -o '/[^ ]*') /lib/x86_64-linux-gnu/libm.so.6"
)
IPTABLES_NAMES = [f"{tool}{verb}" for tool in ("iptables", "ip6tables") for verb in ("", "-save", "-restore")]


def at_once(work, items):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(work, items))


def source(release, name):
    return release.binary(name).source(Environment.read().cache)


def put_program(host, path, target):
    host.feed(f"mkdir -p {Path(target).parent}; cat > {target}; chmod 755 {target}", path)


def prepare(host, release):
    host.run("apt-get install --yes --quiet iptables; echo 1 > /proc/sys/net/ipv4/ip_forward")
    for plugin in CNI_PLUGINS:
        put_program(host, source(release, plugin), f"/opt/cni/bin/{plugin}")


def files_of(host, paths):
    packed = base64.b64decode(host.run(f"tar -c --dereference --hard-dereference {paths} 2>/dev/null | base64"))
    with tarfile.open(fileobj=io.BytesIO(packed)) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar if member.isfile()}


def iptables_of(host):
    links = {f"usr/bin/{name}": Link("/usr/sbin/xtables-nft-multi") for name in IPTABLES_NAMES}
    return files_of(host, IPTABLES) | links


def image(folder, name, programs, other_files=None):
    """Writes an image with programs, given by their paths on this machine, and returns its archive."""
    files = {f"usr/local/bin/{path.name}": path.read_bytes() for path in programs}
    archive = folder / f"{name.rpartition('/')[2]}.tar"
    write_image(archive, name, {LOADER: Path("/", LOADER).read_bytes(), **files, **(other_files or {})}, ["/none"])
    return archive


class Routes:
    """A pod network that is only a bridge on each host, and a route to every other."""

    def prepare(self, host, load=IMPORT):
        pass

    def install(self, kubectl):
        pass

    def connect(self, kubectl, hosts):
        nodes = {node["metadata"]["name"]: node["spec"]["podCIDR"] for node in kubectl.get("nodes")["items"]}
        for name, subnet in nodes.items():
            ipam = {"type": "host-local", "subnet": subnet}
            bridge = {"type": "bridge", "bridge": "cni0", "isDefaultGateway": True, "hairpinMode": True, "ipam": ipam}
            settings = {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}
            hosts[name].write("/etc/cni/net.d/10-pods.conflist", json.dumps(settings))
            routes = (f"ip route replace {nodes[peer]} via {hosts[peer].address}" for peer in nodes if peer != name)
            hosts[name].run("\n".join(["true", *routes]))


class Flannel:
    """flannel's own chart and images, from a mirror."""

    def __init__(self, mirror):
        self.images = sorted(mirror.glob("ghcr.io/flannel-io/*/*/linux-amd64.tar"))
        [self.chart] = mirror.glob("github.com/flannel-io/flannel/releases/download/*/flannel.tgz")

    def prepare(self, host, load=IMPORT):
        for archive in self.images:
            host.feed(load, archive)

    def install(self, kubectl):
        command = [helm.fetch(Environment.read().cache), "template", "flannel", self.chart, "--namespace=kube-system"]
        kubectl("apply", "-f", "-", stdin=subprocess.check_output([*command, f"--set=podCidr={PODS}"], text=True))

    def connect(self, kubectl, hosts):
        """Waits for its routes, or a test would take them for a change that Moorage made."""
        for host in hosts.values():
            eventually(lambda host=host: host.run("ip route").count("flannel.1") == len(hosts) - 1, 240)


def network():
    """flannel is in no package of Debian or conda-forge, so it is used only where a mirror has it."""
    mirror = os.environ.get("TEST_MIRROR")
    return Flannel(Path(mirror)) if mirror else Routes()


def give_default_route(host):
    """flannel and kubeadm look for one. Its gateway forwards nothing."""
    host.run(f"ip route replace default via {host.gateway}")
