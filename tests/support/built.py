"""The rows of a built cluster, for tests that dial none of its hosts."""

import json

from clusters.models import Cluster
from console.core.net import ssh
from console.core.resource import status
from console.core.values.conditions import Condition
from nodes.binaries.releases import Origin
from nodes.engine.install import plan
from nodes.engine.topology import survey
from nodes.engine.topology.facts import Facts
from nodes.engine.topology.keys import ClusterKeys
from nodes.engine.topology.registry_route import Routes
from nodes.models import NodePool

from .world import reconcile_due

FACTS = Facts(
    shares_kernel=False,
    cgroup_v2=True,
    can_lower_oom_score=True,
    containerd="/usr/bin/containerd",
    pause_image="pause:3",
    mtu=1500,
    resolv_conf="/etc/resolv.conf",
    nameservers=(),
)


def built(world, name="c", workers=2, origin=None, **spec):
    world.local_cluster(name, workers, **spec)
    reconcile_due(NodePool)
    cluster = Cluster.objects.get(name=name)
    for number, node in enumerate(survey.all_nodes(cluster), 1):
        status.write(
            node,
            *(Condition(type, True) for type in ("Initialized", "Provisioned", "Saved", "Registered", "Ready")),
            **node.template.snapshot(),
            **dict.fromkeys(("address", "internal_address"), f"198.51.100.{number}"),
            driver_state=json.dumps({}),
            ssh_key=ssh.new_key(),
            facts=FACTS.model_dump(mode="json"),
            pod_cidr=f"10.42.{number}.0/24",
            power="on",
            standing="Serving" * node.is_member,
            has_been_ready=True,
        )
    status.write(
        cluster, build_started=True, provider_secrets=ClusterKeys.generate(origin or Origin()).model_dump_json()
    )
    setups, nodes = survey.setups_of(cluster), survey.all_nodes(cluster)
    status.write(cluster, Condition("Provisioned", True), Condition("Ready", True), setups=setups.stored(()))
    layout = survey.layout_of(cluster, nodes, setups, Routes())
    for node, host in zip(nodes, layout.hosts, strict=True):
        status.write(node, applied=plan.for_host(layout, host, {}).pending)
    return Cluster.objects.get(pk=cluster.pk)
