"""The access that is removed from a real API server after a restore, or when a token expires."""

from datetime import timedelta

import pytest
from django.utils import timezone

from clusters.access import grants
from clusters.models import AccessGrant, Cluster
from console.core.models import Token
from console.core.reconcile import loop
from console.core.resource import writes
from console.core.resource.queue import wake
from tenancy.models import Namespace
from tenancy.namespaces import removal
from tenancy.namespaces.manifests import CLAIM, POD_SECURITY, PROJECT
from tests.support.world import reconcile_due
from tests.tenancy.conftest import on

pytestmark = pytest.mark.lab


@pytest.fixture
def cluster(world, api_server):
    world.root.create("clusters/", "prod", importedConfig={"kubeconfig": api_server.kubeconfig()})
    return Cluster.objects.get()


def test_a_deleted_namespace_that_a_restore_brings_back_loses_its_access_and_claim(world, cluster, api_server):
    world.root.create("projects/", "shop", clusters=on())
    world.root.create("projects/shop/namespaces/", "known")
    kubectl, guarded = api_server.kubectl, {f"{POD_SECURITY}/enforce": "baseline"}
    for name, claim in (("known", str(Namespace.objects.get().claim)), ("revived", "gone")):
        labels, role = {CLAIM: claim}, {"kind": "ClusterRole", "name": "edit"}
        inside = {"name": "ours", "namespace": name, "labels": labels}
        kubectl.create(
            {
                "apiVersion": "v1",
                "kind": "Namespace",
                "metadata": {"name": name, "labels": labels | guarded | {PROJECT: "p"}},
            },
            {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": inside, "roleRef": role},
            {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": inside},
            {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "theirs", "namespace": name}},
        )
    wake(cluster)
    removal.revoke_restored(cluster, loop.claim(Cluster, cluster.pk))
    left = [kubectl.get("-n", name, "rolebindings,quota")["items"] for name in ("known", "revived")]
    assert [[each["metadata"]["name"] for each in items] for items in left] == [["ours", "ours", "theirs"], ["theirs"]]
    assert kubectl.get("namespace", "revived")["metadata"]["labels"] == guarded | {
        "kubernetes.io/metadata.name": "revived"
    }


def test_an_expired_token_is_removed_from_the_role_binding(world, cluster, api_server):
    def subjects():
        grants.recheck_ended_tokens()
        reconcile_due(AccessGrant)
        return [each["name"] for each in api_server.kubectl.get("clusterrolebinding", grant.binding_name)["subjects"]]

    grant = AccessGrant(cluster=cluster, name="ada", user=world.admin.user, token_uids=[world.admin.token.pk])
    writes.save(None, grant)
    assert len(subjects()) == 2
    Token.objects.filter(user=world.admin.user).update(created_at=timezone.now() - timedelta(days=91))
    assert subjects() == [grant.binding_name]
