"""A file changes only the objects that it means, and the preview says what it would destroy."""

import pytest

from nodes.models import NodePool
from tests.support.built import built
from tests.support.world import kubeconfig_text

from .helpers import assert_problems, by_api, by_page, manifest

NODES = "nodes:\n- {address: 192.0.2.1, user: ops, role: [etcd, controlplane, worker]}\n"


@pytest.mark.slow
def test_a_cluster_yml_never_changes_a_cluster_whose_name_only_normalizes_alike(world, key):
    assert by_api(world.admin, f"cluster_name: Malmö\n{NODES}", **key).actions["malmo"] == "create"
    assert by_api(world.admin, f"cluster_name: Malmö\n{NODES}", **key).actions["malmo"] == "unchanged"
    assert_problems(
        by_api(world.admin, f"cluster_name: Malmø\n{NODES}", **key).errors, (1, "would both be named 'malmo'")
    )
    assert by_api(world.admin, f"cluster_name: Malmø\n{NODES}", name="malmo", **key).actions["malmo"] == "unchanged"


def test_contexts_that_end_alike_are_not_one_cluster(world):
    def kubeconfig(region):
        return kubeconfig_text(f"https://{region}.invalid").replace("far", f"{region}:cluster/prod")

    assert by_api(world.admin, kubeconfig("north")).actions == {"prod": "create"}
    assert_problems(by_api(world.admin, kubeconfig("south")).errors, (None, "would both be named 'prod'"))
    assert by_api(world.admin, kubeconfig("south"), name="south").actions == {"south": "create"}


def test_an_option_that_the_file_does_not_use_is_refused(world, way):
    assert_problems(
        way(world.admin, manifest("Project", "shop"), name="other").errors, (None, "only for a cluster.yml")
    )
    assert world.admin.get("projects/")["items"] == []


def test_an_upload_with_windows_line_ends_is_applied(world):
    assert by_page(world.admin, manifest("Project", "shop").replace("\n", "\r\n")).actions == {"shop": "create"}
    assert world.admin.get("projects/shop/")["metadata"]["name"] == "shop"


@pytest.mark.slow
def test_the_preview_names_the_machines_that_would_be_deleted(world):
    built(world, workers=3)
    page = world.root.pages.post("/import/", {"text": manifest("NodePool", "web", "c", quantity=2)})
    assert page.context["losses"] == ["the node web-3 and its machine"] and "Applying removes" in page.text
    assert NodePool.objects.get(name="web").quantity == 3
