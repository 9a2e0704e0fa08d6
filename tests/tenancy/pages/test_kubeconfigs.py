"""A project's tab of kubeconfigs."""

import pytest

from clusters.models import Cluster, KubectlToken
from console.core.resource import writes
from tenancy.models import Namespace, NamespaceGrant
from tests.tenancy.conftest import on, work

TAB, REVOKE = "/projects/shop/namespacegrants/", "/projects/shop/revokekubectltoken/"


@pytest.fixture
def held(shop):
    """Each person has a token for `prod`, and mel a direct kubeconfig too."""
    shop.admin.create("projects/shop/namespaces/", "web", hard={"cpu": 1})
    work()
    Namespace.objects.update(real_uid="1")
    record = Namespace.objects.get()
    writes.save(None, NamespaceGrant(project=record.project, name="mel.web", namespace=record, user=shop.member.user))
    for name, person, cluster, namespace in (
        ("of-mel", shop.member, "prod", "web"),
        ("of-vic", shop.viewer, "prod", ""),
        ("of-ada", shop.admin, "prod", "web"),
        ("whole-cluster", shop.admin, "prod", ""),
        ("elsewhere", shop.member, "test", "web"),
    ):
        place = {"cluster": Cluster.objects.get(name=cluster), "cluster_name": cluster, "namespace": namespace}
        KubectlToken.objects.create(tenant=shop.tenant, name=name, digest=name, user=person.user, **place)
    return shop


def listed(person, query=""):
    return {each["object"].name: each["may_revoke"] for each in person.pages.get(TAB + query).context["entries"]}


def revoke(person, name):
    uid = KubectlToken.objects.get(name=name).pk
    return person.pages.post(REVOKE, {"token": uid}, headers={"HX-Request": "true"}).status_code


@pytest.mark.slow
def test_one_list_has_the_direct_kubeconfigs_and_those_through_the_console(held):
    assert listed(held.admin) == dict.fromkeys(("of-ada", "mel.web", "of-mel", "of-vic"), True)
    assert listed(held.member) == {"of-ada": False, "mel.web": True, "of-mel": True, "of-vic": True}
    assert listed(held.viewer) == {"of-ada": False, "mel.web": False, "of-mel": False, "of-vic": True}
    assert list(listed(held.admin, "?search=mel")) == ["mel.web", "of-mel"]
    assert [revoke(held.viewer, "of-mel"), revoke(held.member, "of-ada"), revoke(held.member, "of-vic")] == [
        409,
        409,
        204,
    ]
    assert list(listed(held.admin)) == ["of-ada", "mel.web", "of-mel"]


def test_a_member_cannot_revoke_a_token_that_also_opens_another_teams_namespace(held):
    held.admin.create("projects/", "bank", members=["vic"], clusters=on())
    held.admin.create("projects/bank/namespaces/", "vault")
    Namespace.objects.update(real_uid="1")
    assert [revoke(held.member, "of-vic"), revoke(held.admin, "of-vic")] == [409, 204]
