import pytest

from tests.console.site.apply.helpers import assert_problems, by_api


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("apiVersion: k0sctl.k0sproject.io/v1beta1\nkind: Cluster\nspec: {hosts: [{role: worker}]}", "a k0sctl"),
        ("apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration", "a kubeadm"),
        ("apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\nnodes: [{role: worker}]", "a kind"),
        ("apiVersion: v2\nname: shop\nversion: 1.0.0", "Chart.yaml"),
        ("version: v1alpha1\nmachine: {type: worker}", "Talos"),
        ('{"version": 4, "terraform_version": "1.9.0"}', "Terraform"),
        ("cni: calico\ntls-san: [api.example.org]", "RKE2"),
        ("all: {children: {kube_node: {}}}", "Ansible"),
        ("services: {web: {image: shop}}", "Compose"),
    ],
)
def test_another_tools_file_is_named_for_what_it_is(world, text, name):
    assert_problems(by_api(world.admin, text).errors, (1, name))


def test_a_cluster_file_with_only_services_is_no_compose_file(world):
    assert "Compose" not in str(by_api(world.admin, "services: {kube-api: {image: mine}}", dryRun="true").errors)
