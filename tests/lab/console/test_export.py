"""A tenant is exported from one console and applied to another."""

import pytest

from console.core.formats import yaml
from tests.console.site.apply.helpers import manifest
from tests.support.console import Console
from tests.support.world import PASSWORD, kubeconfig_text, new_key

pytestmark = [pytest.mark.lab, pytest.mark.long]
SECRETS = {
    "User": {"password": PASSWORD},
    "CloudCredential": {"config": {"sshKey": new_key()}},
    "AddOn": {"secretValues": "password: hush\n"},
}


def objects(kubeconfig):
    limits = {"far": {"hard": {"cpu": 4, "memory": "4Gi"}}}
    host = {"address": "host.invalid", "user": "ops", "sshCredential": "ops"}
    services = {"kubelet": {"extraArgs": {"max-pods": "50"}}}
    return [
        manifest("User", "kim", displayName="Kim Ó", **SECRETS["User"]),
        manifest("Platform", "staff", administrators=["kim"]),
        manifest("CloudCredential", "ops", driver="ssh", **SECRETS["CloudCredential"]),
        manifest("NodeTemplate", "small", driver="local", engineEnv={"A": "1.10"}),
        manifest("Cluster", "far", importedConfig={"kubeconfig": kubeconfig}),
        manifest("Cluster", "own", kubernetesVersion="1.33", rkeConfig={"services": services}),
        manifest("NodePool", "web", "own", nodeTemplateName="small", quantity=0, nodeLabels={"tier": "web"}),
        manifest("Node", "one", "own", worker=True, customConfig=host),
        manifest("AddOn", "ingress", "own", preset="ingress", values="a: 1\n", **SECRETS["AddOn"]),
        manifest("Project", "retail", clusters=limits, members=["kim"]),
        manifest("Project", "cart", clusters=limits, parentProjectName="retail"),
        manifest("Namespace", "web", "cart", clusterName="far", hard={"cpu": "500m", "memory": "1Gi"}),
        manifest("ImageNamespace", "images", "cart"),
        manifest("ChartGroup", "charts", "cart"),
        "---\n{apiVersion: moorage.io/v1, kind: ConfigMap, metadata: {name: c}, data: {version: 1.30}}\n",
    ]


def test_an_export_gives_the_same_objects_on_an_empty_console(console, tmp_path):
    kubeconfig, file = kubeconfig_text(), tmp_path / "team.yaml"
    api = console.start().api
    console.create("tenants/", "team")
    api.post("apply/?tenant=team", content="".join(objects(kubeconfig))).raise_for_status()
    exported = api.get("tenants/team/export/").text
    console.stop()
    documents = yaml.load_all(exported, "")
    assert len(documents) == len(objects(kubeconfig)) + 2  # the tenant, and the cluster's etcd

    with Console() as empty:
        file.write_text(exported)
        refused = empty.start().run("apply", "-f", file)
        assert (refused.returncode, empty.get("tenants/")["count"]) == (1, 1)
        assert "spec.importedConfig.kubeconfig" in refused.stderr and "spec.config.sshKey" in refused.stderr

        for document in documents:
            document["spec"] = document.get("spec", {}) | SECRETS.get(document["kind"], {})
            if document["metadata"]["name"] == "far":
                document["spec"]["importedConfig"]["kubeconfig"] = kubeconfig
        file.write_text("---\n".join(map(yaml.dump, documents)))
        applied = empty.run("apply", "-f", file)
        assert applied.returncode == 0, applied.stderr
        assert [line for line in applied.stderr.splitlines() if "end of life" not in line] == []
        assert empty.run("export", "--tenant", "team").stdout == exported
