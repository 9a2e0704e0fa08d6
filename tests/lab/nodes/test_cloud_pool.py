"""A real console and the real Hetzner driver, on a stand-in cloud whose servers are local hosts."""

import pytest

from tests.support.console import CONTROL
from tests.support.hetzner import Hetzner
from tests.support.hetzner_hosts import LocalMachines
from tests.support.workloads import assert_pods_reach_each_other, deploy_web

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long]


def test_a_cloud_pool_reaches_ready_and_its_deletion_leaves_nothing(console):
    console.start()
    with LocalMachines() as hosts, Hetzner(hosts) as cloud:
        console.create("cloudcredentials/", "project", driver="hetzner", config=cloud.credential)
        console.create("nodetemplates/", "small", driver="hetzner", cloudCredentialName="project")
        console.add_cluster("c", {"control": {"worker": True, **CONTROL}, "web": {}}, template="small")
        console.until_nodes_ready("c", "control-1", "web-1")
        kubectl = console.kubectl("c")
        deploy_web(kubectl, 2)
        assert_pods_reach_each_other(kubectl, ["control-1", "web-1"])
        assert (len(cloud.servers), len(cloud.firewalls), len(cloud.networks)) == (2, 1, 1)
        for server in cloud.servers:
            assert hosts.host(server).run("nft list table ip moorage_metadata").count("reject") == 2
        shown = console.log_text("c") + console.output + str(console.get("events/"))
        assert cloud.token not in shown and "PRIVATE KEY" not in shown

        console.delete("clusters/c/")
        assert cloud.holdings() == hosts.folders() == []
