"""GKE and AKS clusters under a whole console, whose worker is killed in each operation."""

import os
import signal

import pytest

from tests.support.aks import Aks
from tests.support.api_server import ApiServer
from tests.support.console import Console
from tests.support.gke import Gke
from tests.support.waiting import eventually

pytestmark = [pytest.mark.lab, pytest.mark.long]


@pytest.fixture(scope="module")
def console():
    with Console() as shared:
        yield shared.start()


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("hosted")) as server, server.controllers("node-lifecycle-controller"):
        yield server


@pytest.mark.parametrize("stand_in", [Gke, Aks])
def test_a_cluster_lives_its_life_with_the_worker_killed_in_each_operation(console, kubernetes, stand_in):
    name, killed = stand_in.title.lower(), []
    route = f"clusters/{name}/"

    def kill_worker():
        killed.append(console.pid("worker"))
        os.kill(killed[-1], signal.SIGKILL)

    def until_nodes(count, version):
        def seen():
            nodes = console.nodes(name).values()
            return [(each["status"]["phase"], f"'v{version}" in str(each["status"])) for each in nodes]

        eventually(lambda: seen() == [("Ready", True)] * count, 120, lambda: console.log_text(name))
        eventually(lambda: (now := console.get(route))["status"]["observedGeneration"] == now["metadata"]["generation"])
        console.until_phase(route, "Ready", 60)

    with stand_in(kubernetes) as cloud:
        console.create("cloudcredentials/", name, driver=cloud.driver, config=cloud.credential)
        # The worst moment: the cloud has begun, and the worker never hears of it.
        cloud.on_start = kill_worker
        console.create("clusters/", name, kubernetesVersion="1.33", **cloud.spec(cloudCredentialName=name))
        until_nodes(2, "1.33.5")

        cloud.on_start = kill_worker
        console.patch(route, **cloud.resized(3))
        until_nodes(3, "1.33.5")

        # And while it polls.
        cloud.paused = True
        console.patch(route, kubernetesVersion="1.34")
        eventually(lambda: "is upgrading the control plane" in console.log_text(name))
        kill_worker()
        cloud.tokens.clear()
        cloud.paused = False
        until_nodes(3, "1.34.3")
        assert "finished upgrading the control plane" in console.log_text(name)

        console.create("projects/", name, clusters={name: {"hard": {"cpu": 2}}})
        console.create(f"projects/{name}/namespaces/", name, hard={"cpu": "500m"})
        console.until_phase(f"projects/{name}/namespaces/{name}/", "Available", 60)
        [quota] = console.kubectl(name).get("resourcequotas", "-n", name)["items"]
        assert "500m" in quota["spec"]["hard"].values()
        assert console.api.delete(route).status_code == 409
        console.delete(f"projects/{name}/namespaces/{name}/")
        console.delete(f"projects/{name}/")

        kept = console.database_dump() + console.output
        assert not [each for each in (cloud.secret, *cloud.tokens) if each in kept]
        cloud.on_start = kill_worker
        console.delete(route)

    # GKE does not report a pool's size, so the resize whose answer was lost is sent again.
    resizes = [f"resize {cloud.pool}"] * (2 if stand_in is Gke else 1)
    assert cloud.started == ["create", *resizes, "upgrade control plane", f"upgrade {cloud.pool}", "delete"]
    assert (len(set(killed)), cloud.conflicts) == (4, 0)
    assert "Traceback" not in console.output
