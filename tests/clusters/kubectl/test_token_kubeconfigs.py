"""Kubectl tokens and their kubeconfigs, as far as they need no cluster."""

import base64
from dataclasses import replace

import pytest
import yaml

from clusters.models import Cluster
from clusters.pki import certificates, console_keys
from console.environment import Environment, StartupError
from tests.support.world import kubeconfig_text


@pytest.fixture
def cluster(world):
    world.admin.create("clusters/", "prod", importedConfig={"kubeconfig": kubeconfig_text()})
    return Cluster.objects.get()


def test_a_kubeconfig_trusts_the_configured_ca(world, cluster, settings, monkeypatch, tmp_path):
    def trusted(setting):
        monkeypatch.setenv("MOORAGE_KUBECONFIG_CA", str(setting))
        settings.MOORAGE = replace(settings.MOORAGE, kubeconfig_ca=Environment.read().kubeconfig_ca)
        console_keys.check_settings()
        token = world.admin.create("kubectltokens/", "", clusterName="prod")
        assert world.admin.get(f"kubectltokens/{token['metadata']['name']}/")["status"]["kubeconfig"] == ""
        entry = yaml.safe_load(token["status"]["kubeconfig"])["clusters"][0]["cluster"]
        return base64.b64decode(entry.get("certificate-authority-data", "")).decode()

    proxy = certificates.new_authority("proxy")
    (tmp_path / "proxy.pem").write_text(proxy.key + proxy.certificate)
    assert (trusted(""), trusted(" System")) == (console_keys.trust_anchor(), "")
    assert trusted(tmp_path / "proxy.pem") == proxy.certificate
    with pytest.raises(StartupError, match="MOORAGE_KUBECONFIG_CA"):
        trusted(tmp_path / "absent")


@pytest.mark.parametrize("limit", [{"readOnly": True}, {"projectName": "shop"}])
def test_a_limited_token_makes_no_kubectl_token(world, cluster, limit):
    world.admin.create("projects/", "shop", clusters={"prod": {}})
    secret = world.admin.create("tokens/", "limited", **limit)["status"]["token"]
    body, headers = {"spec": {"clusterName": "prod"}}, {"Authorization": f"Bearer {secret}"}
    assert (
        world.admin.pages.post("/api/v1/kubectltokens/", body, "application/json", headers=headers).status_code == 403
    )


def test_the_token_list_can_filter_for_expired_tokens(world):
    assert "Expired</option>" in world.admin.pages.get("/tokens/").text
