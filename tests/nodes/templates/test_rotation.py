"""A credential cannot be rotated away from the account that holds its machines."""

import json

import pytest

from console.core.resource import writes
from console.site.apply import batch
from console.site.apply.documents import Options
from nodes.models import CloudCredential, Node, NodePool, NodeTemplate
from tests.support.forms import submit
from tests.support.hetzner import Hetzner
from tests.support.world import conditions, errors, reconcile_due

pytestmark = [pytest.mark.lab, pytest.mark.django_db(transaction=True)]
KEY, NODE = "cloudcredentials/key/", "clusters/c/nodes/n/"


def settle():
    reconcile_due(CloudCredential, NodeTemplate, NodePool, Node)


@pytest.fixture
def other(world, cloud):
    """Another project, beside one that holds a node's machine."""
    world.root.create("clusters/", "c", rkeConfig={})
    world.root.create("clusters/c/nodes/", "n", nodeTemplateName="small")
    settle()
    with Hetzner() as project:
        yield project


def result_of_test(world):
    return conditions(world.root.api("POST", f"{KEY}test/").json())["Ready"]["message"]


def test_a_rotation_to_another_account_is_refused_until_the_machines_are_gone(world, cloud, other):
    assert "machines of c/n" in errors(world.root.patch(KEY, config=other.credential))["spec.config"]
    given = {f"config_{key}": value for key, value in other.credential.items()}
    refused = submit(world.root, f"/{KEY}edit/", **given)
    assert refused.status_code == 400 and "another account" in refused.text
    submit(world.root, f"/admin/nodes/cloudcredential/{CloudCredential.objects.get().pk}/change/", **given)
    assert "another account" in world.root.pages.get("/admin/").text
    document = {"kind": "CloudCredential", "metadata": {"name": "key"}, "spec": {"config": other.credential}}
    result = batch.apply(world.root.user, json.dumps({"apiVersion": "moorage.io/v1", **document}).encode(), Options())
    assert not result.is_saved and "another account" in result.report.errors[0].message
    assert CloudCredential.objects.get().config == {"endpoint": cloud.url}
    world.root.api("DELETE", NODE)
    settle()
    assert world.root.patch(KEY, config=other.credential).status_code == 200


def test_a_rotation_that_was_not_checked_first_does_not_reach_the_machines(world, cloud, other):
    def rotate(config):
        writes.edit(
            world.root.user, CloudCredential.objects.get(), lambda credential: setattr(credential, "config", config)
        )

    rotate(other.credential)
    settle()
    ready = conditions(world.root.get(KEY))["Ready"]
    assert (ready["reason"], "earlier settings" in ready["message"]) == ("OtherAccount", True)
    world.root.api("DELETE", NODE)
    settle()
    assert not Node.objects.exists()
    rotate(cloud.credential)
    assert "has 0 servers" in result_of_test(world)


def test_a_mistyped_secret_leaves_the_machines_in_reach(world, cloud, other):
    assert world.root.patch(KEY, config={**cloud.credential, "apiToken": "c" * 64}).status_code == 200
    settle()
    assert "unable to authenticate" in conditions(world.root.get(KEY))["Ready"]["message"]
    assert Node.objects.get().machine.account.credential.api_token == cloud.token


def test_a_rotation_within_the_account_forgets_the_earlier_secret(world, cloud, other):
    cloud.token = "b" * 64
    assert world.root.patch(KEY, config=cloud.credential).status_code == 200
    settle()
    assert (CloudCredential.objects.get().earlier_settings, world.root.get(KEY)["status"]["phase"]) == ("", "Active")
