"""Load balancers and the control plane's range: what is refused, what is planned, and what is reported."""

import json
from datetime import timedelta
from ipaddress import IPv4Address, IPv4Network

import pytest
from django.conf import settings
from django.utils import timezone

from clusters.kube import kubeconfig
from clusters.kube.connection import Connection
from clusters.models import Cluster
from clusters.values.addressing import Addressing
from console.core.formats import yaml
from console.core.outcomes import Failed
from console.core.reconcile import loop
from console.core.resource import status
from nodes.drivers.local.driver import LocalDriver
from nodes.drivers.local.hostctl.network import Bridge
from nodes.drivers.local.hostctl.system import HostError
from nodes.engine.components.balancer import HAPROXY, HAPROXY_SETTINGS, KEEPALIVED, KEEPALIVED_SETTINGS
from nodes.engine.install.build import Build
from nodes.engine.loadbalancer import monitor
from nodes.engine.topology import loader
from nodes.engine.transfer import bundle
from nodes.hostprep import preflight
from nodes.models import Node, NodePool
from nodes.values.balancers.addresses import AddressRequirements
from nodes.values.balancers.record import VIRTUAL_ADDRESS
from nodes.values.configurations import AppliedConfigs
from tests.support.balancers import CLUSTER, offered_address
from tests.support.built import built
from tests.support.world import errors, new_key, reconcile_due

POOLS, NODES = f"{CLUSTER}nodepools/", f"{CLUSTER}nodes/"
VIP, RANGE = "spec.rkeConfig.loadBalancerVip", "spec.rkeConfig.controlPlaneCidr"
ADDRESS = "198.51.100.200"


def own_host(address, **more):
    return {"address": address, "user": "ops", "sshKey": new_key(), **more}


def planned():
    cluster = Cluster.objects.get(name="c")
    run = loop.Run(cluster, None)
    build = Build(cluster, loader.all_nodes(cluster), run)
    build.make_plan()
    return build


def pending():
    return {job.node.name: list(job.plan.pending) for job in planned().jobs if job.plan.pending}


def install():
    for job in planned().jobs:
        status.write(job.node, applied=job.node.applied | job.plan.pending)


def approve():
    """As if the API servers had all been through the plan."""
    cluster = Cluster.objects.get(name="c")
    status.write(cluster, setups=AppliedConfigs.uniform(loader.desired_config(cluster)).stored(()))


@pytest.fixture
def anywhere(monkeypatch):
    """The hosts of `built` are not on the local hosts' network, so their driver must not claim to know theirs."""
    monkeypatch.setattr(LocalDriver, "network", lambda *_: None)


@pytest.fixture
def balanced(world, anywhere):
    """A built cluster whose two workers are load balancers too, though none is installed yet."""
    built(world, rkeConfig={"loadBalancerVip": ADDRESS})
    for node in Node.objects.filter(worker=True):
        place = {"device": "eth0", "interface": f"{node.internal_address}/24", "mac": ""}
        status.write(node, load_balancer=True, facts=node.facts | place)


def observe(name, state, mac, ago=0):
    since = timezone.now() - timedelta(seconds=ago)
    status.write(Node.objects.get(name=name), balancing={"state": state, "mac": mac, "since": since.isoformat()})


@pytest.mark.parametrize(
    ("config", "field", "words"),
    [
        ({"loadBalancerVip": "10.1.0.9/24"}, VIP, "Enter an IPv4 address"),
        ({"loadBalancerVip": "127.0.0.9"}, VIP, "loopback"),
        ({"loadBalancerVip": "10.60.0.9"}, VIP, "inside the pod range"),
        ({"loadBalancerVip": "10.61.0.9"}, VIP, "inside the service range"),
        ({"loadBalancerVip": "10.1.1.9", "controlPlaneCidr": "10.1.0.0/24"}, VIP, "outside the control plane's range"),
        ({"controlPlaneCidr": "10.60.4.0/24"}, RANGE, "overlaps the pod range"),
        ({"controlPlaneCidr": "10.61.0.0/16"}, RANGE, "overlaps the service range"),
    ],
)
def test_an_address_or_a_range_that_cannot_work_is_refused(world, config, field, words):
    ranges = {"kubeController": {"clusterCIDR": "10.60.0.0/16"}, "kubeAPI": {"serviceClusterIPRange": "10.61.0.0/16"}}
    assert words in errors(world.admin.try_create("clusters/", "c", rkeConfig={**config, "services": ranges}))[field]


def test_default_ranges_avoid_the_virtual_address_and_the_control_plane_range(world):
    config = {"loadBalancerVip": "10.43.0.9", "controlPlaneCidr": "10.42.0.0/15"}
    services = world.admin.create("clusters/", "c", rkeConfig=config)["spec"]["rkeConfig"]["services"]
    assert services["kubeController"]["clusterCIDR"] == "10.44.0.0/16"


@pytest.mark.slow
def test_an_address_of_another_cluster_or_host_in_the_tenant_is_refused(world):
    built(world, "first", rkeConfig={"loadBalancerVip": ADDRESS})
    world.root.patch("clusters/first/", rkeConfig={"loadBalancerVip": None})  # it runs with it until the plan is done

    def refusal(address):
        return errors(world.root.try_create("clusters/", "c", rkeConfig={"loadBalancerVip": address}))[VIP]

    assert refusal(ADDRESS) == f"{ADDRESS} is the virtual address of the cluster first."
    assert refusal("198.51.100.1") == "198.51.100.1 is the address of the node first/control-1."
    world.stranger.create("clusters/", "c", rkeConfig={"loadBalancerVip": ADDRESS})


@pytest.mark.slow
def test_local_hosts_are_told_a_free_address_and_the_pool_then_holds_it_in_place(world):
    world.local_cluster("c")
    pool = {"nodeTemplateName": "hosts", "loadBalancer": True}
    refusal = errors(world.root.try_create(POOLS, "lb", **pool))["spec.loadBalancer"]
    address = offered_address(refusal)
    assert "needs the cluster's virtual address" in refusal and address in settings.MOORAGE.local_network
    world.stranger.create("clusters/", "far", rkeConfig={"loadBalancerVip": str(address)})
    assert offered_address(world.root.try_create(POOLS, "lb", **pool).text) == address + 1

    world.root.patch(CLUSTER, rkeConfig={"loadBalancerVip": str(address + 1)})
    assert world.root.create(POOLS, "lb", **pool)["spec"]["worker"] is False
    reconcile_due(NodePool)
    assert world.root.get(f"{NODES}lb-1/")["status"]["rkeNode"]["role"] == ["loadbalancer"]
    for other, words in {None: "needs the cluster's", str(address - 1): f"it must be from {address}"}.items():
        assert words in errors(world.root.patch(CLUSTER, rkeConfig={"loadBalancerVip": other}))[VIP]
    assert "spec.loadBalancer" in errors(world.root.patch(f"{POOLS}lb/", loadBalancer=False))
    assert "workers alone" in errors(world.root.patch(f"{POOLS}lb/", maxQuantity=3))["spec.maxQuantity"]


def test_no_local_host_is_given_a_floating_address(tmp_path):
    bridge, taken = Bridge(IPv4Network("198.51.100.0/24"), tmp_path), set()
    with pytest.raises(HostError, match="All 238 addresses"):
        while True:
            taken.add(bridge.free_address(taken))
    assert bridge.floating_addresses[0] == max(map(IPv4Address, taken)) + 1


def test_a_cloud_cannot_float_an_address_and_its_network_must_meet_the_range(world, cloud):
    world.root.create("clusters/", "c", rkeConfig={"loadBalancerVip": "10.9.0.9", "controlPlaneCidr": "10.9.0.0/24"})
    refused = errors(world.root.try_create(POOLS, "p", nodeTemplateName="small", loadBalancer=True))
    assert "cannot move between machines of the driver 'hetzner'" in refused["spec.loadBalancer"]
    assert "are in 10.0.0.0/16, outside" in refused["spec.nodeTemplateName"]
    world.root.create(POOLS, "workers", nodeTemplateName="small")


def test_an_own_host_is_checked_as_far_as_its_settings_say(world):
    world.root.create("clusters/", "c", rkeConfig={"loadBalancerVip": ADDRESS, "controlPlaneCidr": "198.51.100.0/24"})
    outside = own_host("host.invalid", internalAddress="203.0.113.5")
    refused = errors(world.root.try_create(NODES, "n", customConfig=outside, etcd=True))
    assert "outside the control plane's range" in refused["spec.customConfig.internalAddress"]
    refused = errors(world.root.try_create(NODES, "n", customConfig=own_host(ADDRESS), loadBalancer=True))
    assert "the host's own address" in refused["spec.customConfig.address"]
    world.root.create(NODES, "worker", customConfig=outside)
    world.root.create(NODES, "translated", customConfig=own_host("203.0.113.6"), etcd=True)


@pytest.mark.slow
def test_a_new_range_or_address_must_fit_the_hosts_that_there_are(world, balanced):
    refused = errors(world.root.patch(CLUSTER, rkeConfig={"controlPlaneCidr": "198.51.100.128/25"}))
    assert refused[RANGE].startswith("Node control-1: 198.51.100.1 is outside")
    for address, words in {"198.51.101.9": "outside the host's subnet", "198.51.100.255": "reserved"}.items():
        assert words in errors(world.root.patch(CLUSTER, rkeConfig={"loadBalancerVip": address}))[VIP]


@pytest.mark.slow
def test_the_preflight_names_a_host_outside_the_range_and_an_address_off_its_subnet(world):
    cluster = built(world)
    found = preflight.HostReport(system="Linux", systemd="yes", kernel="6.1", machine="x86_64", skew="0")
    found |= {"addresses": "203.0.113.5", "interfaces": "127.0.0.1/8 203.0.113.5/24"}
    demands = AddressRequirements(IPv4Network("198.51.100.0/24"), IPv4Address(ADDRESS), balances=True)
    addressing = Addressing.of(cluster.rke)
    needs = preflight.Requirements("o", "root", ["loadbalancer"], ("amd64",), addressing, ("203.0.113.5",), demands)
    with pytest.raises(
        Failed, match=r"(?s)outside the control plane's range.*outside the host's subnet 203.0.113.0/24"
    ):
        preflight.require_fit(found, needs)


@pytest.mark.slow
def test_the_address_restarts_only_api_servers_and_only_by_a_plan_and_the_range_nothing(world, anywhere):
    built(world)

    def restarts(**config):
        answer = world.root.api("POST", f"{CLUSTER}plan/", {"spec": {"rkeConfig": config}})
        return [(step["nodes"], step["restart"]) for step in answer.json()["steps"]]

    assert restarts(controlPlaneCidr="198.51.100.0/24") == []
    assert restarts(loadBalancerVip=ADDRESS) == [(["control-1"], ["kube-apiserver"])]
    world.root.patch(CLUSTER, rkeConfig={"loadBalancerVip": ADDRESS})
    assert pending() == {}
    approve()
    [(_, request)] = list(planned().jobs[0].plan.components["kube-apiserver"].certificates.values())[:1]
    assert ADDRESS in request.names


def test_each_balancer_names_its_peers_and_one_alone_does_not_multicast(world, balanced):
    def settings_of(name):
        components = next(job.plan.components for job in planned().jobs if job.node.name == name)
        return components[HAPROXY].files[HAPROXY_SETTINGS] + components[KEEPALIVED].files[KEEPALIVED_SETTINGS]

    assert "server control-1 198.51.100.1:6443" in settings_of("web-1")
    assert "unicast_peer { 198.51.100.3 }" in " ".join(settings_of("web-1").split())
    install()
    status.write(Node.objects.get(name="web-2"), deleted_at=timezone.now())
    assert pending() == {"web-1": [KEEPALIVED]}
    assert f"unicast_peer {{ {ADDRESS} }}" in " ".join(settings_of("web-1").split())


@pytest.mark.slow
def test_a_new_address_waits_for_its_plan_and_no_host_takes_up_the_old_one(world, balanced):
    install()
    status.write(Node.objects.get(name="web-2"), applied={})
    world.root.patch(CLUSTER, rkeConfig={"loadBalancerVip": "198.51.100.201"})
    assert HAPROXY not in pending()["web-2"] and planned().connection.virtual_address == ADDRESS
    approve()
    assert pending()["web-1"] == [KEEPALIVED, VIRTUAL_ADDRESS] and not planned().connection.virtual_address
    install()
    assert planned().connection.virtual_address == "198.51.100.201"


@pytest.mark.slow
def test_an_upgrade_takes_balancers_one_at_a_time_and_leaves_their_units_alone(world):
    built(world, kubernetesVersion="1.33", rkeConfig={"upgradeStrategy": {"maxUnavailable": "100%"}})
    Node.objects.filter(worker=True).update(load_balancer=True)
    steps = world.root.api("POST", f"{CLUSTER}plan/", {"spec": {"kubernetesVersion": "1.34"}}).json()["steps"]
    assert [(step["nodes"], step["restart"]) for step in steps[-2:]] == [
        ([name], ["kubelet", "kube-proxy"]) for name in ("web-1", "web-2")
    ]


def test_kubeconfigs_use_the_virtual_address_and_the_console_does_not():
    direct = Connection(server="https://198.51.100.1:6443", other_hosts=("198.51.100.2",))
    balanced = direct.model_copy(update={"virtual_address": ADDRESS})
    [written] = yaml.load_all(kubeconfig.write("c", balanced.for_kubeconfig(), "ada", {"token": "t"}), "")
    servers = [each["cluster"]["server"] for each in written["clusters"]]
    assert servers == [f"https://{host}:6443" for host in (ADDRESS, "198.51.100.1", "198.51.100.2")]
    assert balanced.columns() | {"stored_connection": ""} == direct.columns() | {"stored_connection": ""}


def test_the_status_names_the_last_host_to_take_the_address(world, balanced):
    def shown():
        found = world.root.get(CLUSTER)["status"]
        return [found[key] for key in ("loadBalancerVip", "loadBalancerMac", "activeLoadBalancer")]

    assert shown() == ["", "", ""] and world.root.get(f"{NODES}web-1/")["status"]["phase"] == "Joining"
    install()
    observe("web-1", "Active", "02:00:00:00:00:01", ago=600)
    observe("web-2", "Active", "02:00:00:00:00:02", ago=300)
    assert shown() == [ADDRESS, "02:00:00:00:00:02", "web-2"]
    assert "Several hosts claim the address" in world.root.pages.get("/clusters/c/").text
    status.write(Node.objects.get(name="web-2"), power="off")
    assert shown() == [ADDRESS, "02:00:00:00:00:01", "web-1"]


def test_a_bundle_keeps_the_role_and_the_address_but_no_observation(world, balanced):
    install()
    before = bundle.pack(Cluster.objects.get())
    observe("web-1", "Active", "02:00:00:00:00:01")
    assert bundle.pack(Cluster.objects.get()) == before
    revived = [bundle.from_row(Node, row) for row in json.loads(before)["Node"]]
    assert [node.virtual_address for node in revived if node.load_balancer] == [ADDRESS] * 2


@pytest.mark.parametrize(
    ("changes", "state"),
    [({}, "Active"), ({"holds": "0"}, "Standby"), ({"haproxy": ""}, "Down"), ({"keepalived": "failed"}, "Down")],
)
def test_a_hosts_report_gives_its_balancer_state(changes, state):
    report = {"mac": "02:00:00:00:00:01", "holds": "1", "keepalived": "active", "haproxy": "active", **changes}
    assert monitor.parse("\n".join(map("=".join, report.items()))).state == state
