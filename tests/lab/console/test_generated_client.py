"""A client that is generated from the console's own schema builds a real cluster."""

import json

import pytest

from tests.support.console import BUILD_SECONDS
from tests.support.generated_client import GeneratedClient
from tests.support.kubectl import Kubectl
from tests.support.schemas import mismatches

pytestmark = [pytest.mark.lab, pytest.mark.long, pytest.mark.hosts]


def follow(generated, client, kind, route, cursor):
    """Yield each changed object. The streams are short, so that the watch resumes many times."""
    for _ in range(BUILD_SECONDS // 3):
        query = {"watch": True, "resourceVersion": cursor, "timeoutSeconds": 3}
        with client.get_httpx_client().stream("GET", f"/api/v1/{route}", params=query) as response:
            for line in map(json.loads, response.raise_for_status().iter_lines()):
                assert mismatches(generated.schema, {"$ref": f"#/components/schemas/{kind}WatchEvent"}, line) == []
                event = getattr(generated.models, f"{kind}WatchEvent").from_dict(line)
                cursor = event.resource_version
                if event.type_ != "BOOKMARK":
                    yield event.object_
    pytest.fail("The watch timed out.")


def test_a_generated_client_creates_a_cluster_and_follows_it_to_ready(console, tmp_path):
    with GeneratedClient(console.start().get("schema/?format=json"), tmp_path) as generated:
        models, client = generated.models, generated.connect(console.url, console.token("admin"))

        def call(method, route, *names, **arguments):
            operation = generated.operation(method, route)
            answer = operation.sync_detailed(*names, client=client, **arguments)
            assert answer.status_code < 300, answer.content
            if answer.headers["content-type"] == "application/json":
                declared = generated.schema["paths"][f"/api/v1/{route}"][method]["responses"]
                schema = declared[str(answer.status_code.value)]["content"]["application/json"]["schema"]
                assert mismatches(generated.schema, schema, json.loads(answer.content)) == []
            return answer.parsed

        cursor = call("get", "clusters/").metadata.resource_version
        spec = models.ClusterSpecRequest(rke_config=models.RKEConfig())
        call("post", "clusters/", body=models.ClusterRequest(metadata=models.MetadataRequest(name="lab"), spec=spec))
        spec = models.NodePoolSpecRequest(node_template_name="this-machine", etcd=True, control_plane=True, worker=True)
        pool = models.NodePoolRequest(metadata=models.MetadataRequest(name="all"), spec=spec)
        call("post", "clusters/{parent}/nodepools/", "lab", body=pool)

        phases = []
        for cluster in follow(generated, client, "Cluster", "clusters/", cursor):
            phases.append(cluster.status.phase)
            assert not cluster.status.halted, cluster.status.conditions
            if cluster.status.phase == "Ready":
                break
        assert phases[0] != "Ready"

        kubeconfig = call("post", "clusters/{name}/kubeconfig/", "lab").kubeconfig
        assert "all-1" in Kubectl(tmp_path / "kubeconfig", kubeconfig).attempt("get", "nodes").stdout
        [node] = call("get", "clusters/{parent}/nodes/", "lab").items
        assert node.status.internal_node_status.node_info.kubelet_version.lstrip("v") in cluster.status.version
        for route in ("nodepools", "snapshots", "addons", "accessgrants"):
            call("get", f"clusters/{{parent}}/{route}/", "lab")
        call("get", "clusters/{name}/publicendpoints/", "lab")
        for action in ("log", "certificates"):
            assert call("get", f"clusters/{{name}}/{action}/", "lab").items
        assert call("post", "clusters/{name}/supportbundle/", "lab").payload.read(2) == b"\x1f\x8b"
        body = models.ClusterRequest.from_dict(call("get", "clusters/{name}/", "lab").to_dict())
        assert call("put", "clusters/{name}/", "lab", body=body).metadata.generation == cluster.metadata.generation
