"""What needs no cluster: tokens' kubeconfigs, and apps when their cluster is released or restored."""

import base64
from dataclasses import replace

import pytest
import yaml

from clusters.models import Cluster
from clusters.pki import certificates, console_keys
from console.core.resource import status
from console.environment import Environment, StartupError
from tenancy import helm_apps
from tenancy.models import App
from tests.support.world import kubeconfig_text, reconcile_due


@pytest.fixture
def cluster(world):
    world.admin.create("clusters/", "prod", importedConfig={"kubeconfig": kubeconfig_text()})
    return Cluster.objects.get()


@pytest.fixture
def app(world, cluster):
    world.admin.create("projects/", "shop", clusters={"prod": {}})
    world.admin.create("projects/shop/namespaces/", "web")
    world.admin.create("projects/shop/chartgroups/", "stock")
    world.admin.create("projects/shop/apps/", "a", namespace="web", chartGroup="stock", chart="a", version="1.0.0")
    return App.objects.get()


def test_a_kubeconfig_trusts_what_the_operator_says(world, cluster, settings, monkeypatch, tmp_path):
    def trusted(typed):
        monkeypatch.setenv("MOORAGE_KUBECONFIG_CA", str(typed))
        settings.MOORAGE = replace(settings.MOORAGE, kubeconfig_ca=Environment.read().kubeconfig_ca)
        console_keys.check_settings()
        made = world.admin.create("kubectltokens/", "", clusterName="prod")
        assert world.admin.get(f"kubectltokens/{made['metadata']['name']}/")["status"]["kubeconfig"] == ""
        entry = yaml.safe_load(made["status"]["kubeconfig"])["clusters"][0]["cluster"]
        return base64.b64decode(entry.get("certificate-authority-data", "")).decode()

    proxy = certificates.new_authority("proxy")
    (tmp_path / "proxy.pem").write_text(proxy.key + proxy.certificate)
    assert (trusted(""), trusted(" System")) == (console_keys.anchor(), "")
    assert trusted(tmp_path / "proxy.pem") == proxy.certificate
    with pytest.raises(StartupError, match="MOORAGE_KUBECONFIG_CA"):
        trusted(tmp_path / "absent")


@pytest.mark.parametrize("limit", [{"readOnly": True}, {"projectName": "shop"}])
def test_a_limited_token_makes_no_kubectl_token(world, app, limit):
    secret = world.admin.create("tokens/", "limited", **limit)["status"]["token"]
    body, headers = {"spec": {"clusterName": "prod"}}, {"Authorization": f"Bearer {secret}"}
    assert (
        world.admin.pages.post("/api/v1/kubectltokens/", body, "application/json", headers=headers).status_code == 403
    )


def test_the_list_offers_the_expired(world):
    assert "Expired</option>" in world.admin.pages.get("/tokens/").text


def test_an_app_is_left_alone_once_its_cluster_is_released(app, cluster):
    status.write(cluster, custody="Released", tenure="one")
    reconcile_due(App)
    assert App.objects.get().outcome.reason == "Released"


def test_a_restore_has_apps_installed_again(app, cluster):
    App.objects.update(installed_generation=1, due_at=None)
    helm_apps.install_again(cluster, None)
    assert App.objects.filter(installed_generation=0).exclude(due_at=None).count() == 1
