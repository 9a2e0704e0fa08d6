"""Hosts, components and plans, for tests of the engine that contact no host."""

import re
from ipaddress import IPv4Network

from clusters.models import Cluster
from clusters.values.addressing import resolve
from clusters.values.rke import RKEConfig
from console.core.reconcile import loop
from nodes.binaries.conda_forge import VERSIONS
from nodes.binaries.releases import Release
from nodes.engine import components
from nodes.engine.install.build import Build
from nodes.engine.rehearsal.procedure import rehearse
from nodes.engine.topology import facts, loader
from nodes.engine.topology.keys import ClusterKeys
from nodes.engine.topology.layout import Host, Layout
from nodes.engine.upgrade.progress import Progress
from nodes.releases import sources
from nodes.values.configurations import CONFIG_REVISIONS, AppliedConfig
from nodes.values.releases.origin import Origin

CLUSTER = "clusters/c/"
KEYS = ClusterKeys.generate()
REPORT = """architecture=x86_64
container=
cgroup=cgroup2fs
capabilities=000001ffffffffff
containerd=/usr/bin/containerd
pause=registry.k8s.io/pause:3.8
mtu=1500
resolv=/etc/resolv.conf
nameservers=127.0.0.53 198.51.100.53 fe80::1%eth0
"""
FACTS = facts.parse(REPORT, "198.51.100.1", ("amd64",))


def host(number, roles, name=None):
    """`roles` holds e for etcd, c for control plane and w for worker."""
    address, pods = f"198.51.100.{number}", IPv4Network(f"10.42.{number}.0/24")
    return Host(name or f"n{number}", address, address, "e" in roles, "c" in roles, "w" in roles, pods, FACTS)


def units(service, extra_args, version=VERSIONS[0], etcd="3.4.16"):
    """The components of a one-node cluster in which one service has these `extraArgs`."""
    release = Release(version, Origin("upstream", etcd))
    layout = Layout("uid", release, resolve(RKEConfig(), None, []), "", KEYS, (host(1, "ec"),))
    settings = {"services": {service: {"extraArgs": extra_args}}}
    config = AppliedConfig(version=version, edition=len(CONFIG_REVISIONS), config=settings)
    return components.for_host(layout.with_config(config), layout.hosts[0])


def values_of(flag, component):
    unit = component.files[f"/etc/systemd/system/{component.unit}.service"]
    return re.findall(rf'--{flag.replace("-", "[-_]")}=([^\s"]*)', unit)


def layout_of(cluster, configs=None):
    configs = configs or loader.applied_configs(cluster)
    return loader.load_layout(cluster, loader.all_nodes(cluster), configs, loader.Routes(), sources.release_of(cluster))


def plan(world, route=CLUSTER, **spec):
    response = world.root.api("POST", f"{route}plan/", {"spec": spec})
    assert response.status_code == 200, response.text
    return response.json()


def steps(plan):
    return [(" ".join(step["nodes"]), " ".join(step["restart"]), " ".join(step["drain"])) for step in plan["steps"]]


def advance():
    """Run only the phase that plans an upgrade and starts its next step."""
    run = loop.claim(Cluster, Cluster.objects.get().pk)
    build = Build(run.obj, loader.all_nodes(run.obj), run)
    build.make_plan()
    Progress(build, rehearse).advance()
    run.leased_row.update(lease=None, lease_until=None)
