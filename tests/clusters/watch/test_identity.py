"""Which of a tenant's records of one cluster is the original, and which are duplicates."""

from clusters.models import Cluster
from clusters.watch import identity
from console.core.reconcile import loop
from tests.support.world import kubeconfig_text


def records(world, **columns_by_name):
    """Each has answered with the same identity, in the order given."""
    for name, columns in columns_by_name.items():
        world.root.create("clusters/", name, importedConfig={"kubeconfig": kubeconfig_text()})
        Cluster.objects.filter(name=name).update(**columns)
        identity.record(Cluster.objects.get(name=name).pk, "same")
    return dict(Cluster.objects.values_list("name", "duplicate_of"))


def test_a_cloud_cluster_that_is_attached_again_is_left_alone_by_the_second_record(world):
    attached = {"provider_name": Cluster.GKE, "gke_config": {"attach": True}}
    assert records(world, first=attached, second=attached) == {"first": "", "second": "first"}
    loop.reconcile(Cluster, Cluster.objects.get(name="second").pk)
    second = Cluster.objects.get(name="second")
    assert (second.phase, second.outcome.reason) == ("Failed", "Duplicate")


def test_the_record_that_owns_the_cluster_is_the_original_even_if_it_answers_later(world):
    assert records(world, imported={}, built={"provider_name": Cluster.ENGINE}) == {"imported": "built", "built": ""}


def test_a_released_cluster_can_be_imported(world):
    released = {"provider_name": Cluster.ENGINE, "custody": "Released"}
    assert records(world, built=released, imported={}) == {"built": "", "imported": ""}
