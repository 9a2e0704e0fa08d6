from ipaddress import IPv4Network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusters.models import Cluster
from clusters.values.addressing import resolve
from clusters.values.rke import RKEConfig
from tests.support.world import errors


def addressing(cluster):
    services = cluster["spec"]["rkeConfig"]["services"]
    assert services["kubeAPI"]["serviceClusterIPRange"] == services["kubeController"]["serviceClusterIPRange"]
    return (
        services["kubeController"]["clusterCIDR"],
        services["kubeAPI"]["serviceClusterIPRange"],
        services["kubelet"]["clusterDNSServer"],
        services["kubelet"]["clusterDomain"],
    )


def test_defaults_avoid_the_tenants_other_clusters_and_nobody_elses(world):
    first, second = (world.admin.create("clusters/", name, rkeConfig={}) for name in "ab")
    assert addressing(first) == ("10.42.0.0/16", "10.43.0.0/16", "10.43.0.10", "cluster.local")
    assert addressing(second) == ("10.44.0.0/16", "10.45.0.0/16", "10.45.0.10", "cluster.local")
    assert addressing(world.stranger.create("clusters/", "a", rkeConfig={})) == addressing(first)


networks = st.builds(
    lambda b, prefix: IPv4Network((f"10.{b}.0.0", prefix), strict=False), st.integers(0, 255), st.integers(9, 20)
)


@pytest.mark.slow
@given(st.lists(networks, max_size=30))
def test_defaults_never_overlap_what_is_taken(taken):
    chosen = resolve(RKEConfig(), None, taken)
    assert not chosen.pods.overlaps(chosen.services)
    assert not any(chosen.overlapping_range(each) for each in taken)
    assert chosen.dns in chosen.services


def test_settings_as_people_type_them(world):
    services = {
        "kubeApi": {"serviceClusterIpRange": " 172.20.0.0/20 ", "image": ""},
        "kubeController": {"clusterCidr": "172.24.0.0/14", "serviceClusterIPRange": None},
        "kubelet": {"clusterDomain": "Corp.Example.", "clusterDnsServer": ""},
        "etcd": None,
    }
    config = {"hosts": [], "networkPlugin": "", "authType": "X509", "services": services}
    cluster = world.admin.create("clusters/", "c", kubernetesVersion="v1.33", rkeConfig=config)
    assert addressing(cluster) == ("172.24.0.0/14", "172.20.0.0/20", "172.20.0.10", "corp.example")
    assert cluster["spec"]["kubernetesVersion"] == "1.33.4"


@pytest.mark.parametrize(
    ("services", "path", "words"),
    [
        (
            {"kubeAPI": {"serviceClusterIPRange": "10.8.0.0/16"}, "kubeController": {"clusterCIDR": "10.8.0.0/14"}},
            "kubeAPI.serviceClusterIPRange",
            "overlaps the pod range",
        ),
        (
            {
                "kubeAPI": {"serviceClusterIPRange": "10.8.0.0/16"},
                "kubeController": {"serviceClusterIPRange": "10.9.0.0/16"},
            },
            "kubeController.serviceClusterIPRange",
            "must equal",
        ),
        ({"kubelet": {"clusterDNSServer": "10.43.0.1"}}, "kubelet.clusterDNSServer", "is reserved"),
        ({"kubeController": {"clusterCIDR": "10.8.0.0/25"}}, "kubeController.clusterCIDR", "each node takes a /24"),
        ({"etcd": {"image": "etcd 3"}}, "etcd.image", "an image reference"),
    ],
)
def test_settings_are_checked_against_each_other(world, services, path, words):
    refused = errors(world.admin.try_create("clusters/", "c", rkeConfig={"services": services}))
    assert words in refused[f"spec.rkeConfig.services.{path}"]


def test_the_dns_address_and_the_second_range_follow_an_edit(world):
    world.admin.create("clusters/", "c", rkeConfig={})
    edited = world.admin.patch(
        "clusters/c/", rkeConfig={"services": {"kubeAPI": {"serviceClusterIPRange": "10.96.0.0/12"}}}
    )
    assert addressing(edited.json()) == ("10.42.0.0/16", "10.96.0.0/12", "10.96.0.10", "cluster.local")


def test_while_it_is_being_built_its_version_and_ranges_are_fixed(world):
    before = addressing(world.admin.create("clusters/", "c", rkeConfig={}))
    Cluster.objects.update(build_started=True)
    refused = errors(
        world.admin.patch(
            "clusters/c/", kubernetesVersion="1.33", rkeConfig={"services": {"kubelet": {"clusterDomain": "x"}}}
        )
    )
    assert set(refused) == {"spec.kubernetesVersion", "spec.rkeConfig.services.kubelet.clusterDomain"}
    replaced = world.admin.api(
        "PUT", "clusters/c/", {"spec": {"rkeConfig": {"services": {"kubelet": {"infraContainerImage": "pause:3"}}}}}
    )
    assert addressing(replaced.json()) == before
