import pytest

from clusters.models import Cluster
from console.core.models import Event
from console.core.resource import status
from nodes.engine.phases import machines
from nodes.releases import sources
from nodes.values.releases.catalogue import Catalogue
from nodes.values.releases.origin import Origin
from tests.console.site.apply.helpers import post
from tests.support.built import built
from tests.support.engine import CLUSTER, plan
from tests.support.imported_cluster import open_item_titles
from tests.support.world import errors

pytestmark = pytest.mark.usefixtures("default_source")
NEWEST = Catalogue().entries[0].version
PLAIN_FILE = "nodes:\n- {address: 192.0.2.1, user: ops, role: [etcd, controlplane, worker]}\n"


def settled(world):
    machines._settle_release(Cluster.objects.get())
    spec = world.root.get(CLUSTER)["spec"]
    return spec["rkeConfig"].get("releaseSource"), spec["kubernetesVersion"]


def dry_run(world, text=PLAIN_FILE, **options):
    answer = post(world.admin, text, dryRun=True, **options).json()
    return answer["items"][0]["object"]["spec"]


@pytest.mark.parametrize(("options", "minor"), [({}, "1.37"), ({"kubernetesVersion": "1.36"}, "1.36")])
def test_a_plain_cluster_yml_gets_a_supported_version(world, options, minor):
    assert dry_run(world, **options)["kubernetesVersion"] == Catalogue().get(minor).version


def test_provider_none_leaves_a_default_out(world):
    spec = dry_run(world, f"{PLAIN_FILE}ingress: {{provider: none}}\nmonitoring: {{provider: metrics-server}}\n")
    assert spec["rkeConfig"]["defaults"] == {"ingress": False}


def test_a_cluster_with_no_hosts_yet_settles_on_upstream(world):
    assert world.root.create("clusters/", "c", rkeConfig={})["spec"]["kubernetesVersion"] == ""
    assert settled(world) == ("upstream", NEWEST)


@pytest.mark.parametrize(
    ("named", "outcome"),
    [("", ("conda-forge", "1.34.3")), ("1.33", ("conda-forge", "1.33.4")), ("1.37", ("upstream", NEWEST))],
)
def test_local_hosts_get_conda_forge_if_it_has_their_version(world, named, outcome):
    world.local_cluster("c", 1, kubernetesVersion=named)
    assert settled(world) == outcome


def test_the_consoles_setting_stays_the_default(world, default_source):
    default_source("/srv/mirror")
    world.local_cluster("c", 1)
    assert settled(world) == (None, NEWEST)
    assert sources.release_of(Cluster.objects.get()).origin.source == "/srv/mirror"


@pytest.mark.parametrize("given", ["https://mirror.example.org", "/srv/mirror", "../etc", "nowhere"])
def test_a_source_is_only_the_name_of_one_that_is_set_up(world, given):
    refused = errors(world.admin.try_create("clusters/", "c", rkeConfig={"releaseSource": given}))
    assert "release source" in refused["spec.rkeConfig.releaseSource"]


@pytest.mark.parametrize("location", ["", "mirror", "ftp://a", "https://me:secret@a.example", "https://a.example/?k=v"])
def test_a_source_needs_a_url_or_an_absolute_folder(world, location):
    refused = errors(world.root.try_create("releasesources/", "corp", location=location))
    assert list(refused) == ["spec.location"] and "secret" not in refused["spec.location"]


def test_a_source_in_use_or_built_in_is_not_deleted(world):
    world.root.create("releasesources/", "corp", location="/srv/mirror")
    world.admin.create("clusters/", "c", rkeConfig={"releaseSource": "CORP"})
    assert [world.root.api("DELETE", f"releasesources/{name}/").status_code for name in ("corp", "upstream")] == [
        409
    ] * 2


def test_an_old_version_is_accepted_with_a_warning(world):
    assert "reached its end of life" in post(world.admin, PLAIN_FILE, dryRun=True, kubernetesVersion="1.33").text
    world.admin.create("clusters/", "c", rkeConfig={}, kubernetesVersion="1.33")
    assert Event.objects.get(reason="EndOfLife", is_warning=True).message.startswith("Kubernetes 1.33 reached its end")


@pytest.mark.slow
def test_a_cluster_past_its_end_of_life_is_raised(world):
    cluster = built(world, workers=0, kubernetesVersion="1.34.3")
    status.write(cluster, running_version="v1.34.3")
    assert "Cluster c runs a Kubernetes past its end of life" in open_item_titles()
    world.root.create("kubernetesreleases/", "later", version="1.34.99", endOfLife="2099-01-01")
    assert not [title for title in open_item_titles() if "Kubernetes" in title]


@pytest.mark.slow
def test_a_mirror_can_move_without_a_plan(world):
    world.root.create("releasesources/", "corp", location="/srv/a")
    built(world, workers=0, origin=Catalogue().get(NEWEST).origin("/srv/a"), rkeConfig={"releaseSource": "corp"})
    world.root.patch("releasesources/corp/", location="/srv/b")
    assert (sources.release_of(Cluster.objects.get()).origin.source, plan(world)["steps"]) == ("/srv/b", [])


@pytest.mark.slow
def test_a_cluster_cannot_go_back_to_conda_forge_or_to_its_hosts_containerd(world):
    origin = Catalogue().get("1.34").origin("upstream")
    built(world, workers=0, origin=origin, kubernetesVersion="1.34.3", rkeConfig={"releaseSource": "upstream"})
    for key, value in (("releaseSource", "conda-forge"), ("containerRuntime", "host")):
        refused = world.root.api("PATCH", CLUSTER, {"spec": {"rkeConfig": {key: value}}})
        assert f"spec.rkeConfig.{key}" in errors(refused)


@pytest.mark.slow
def test_an_upgrade_waits_for_a_hosts_own_containerd(world):
    settings = {"releaseSource": "upstream", "containerRuntime": "host"}
    cluster = built(
        world, workers=0, origin=Origin("upstream", "3.6.5"), kubernetesVersion="1.34.3", rkeConfig=settings
    )
    status.write(cluster.nodes.get(), internal_status={"nodeInfo": {"containerRuntimeVersion": "containerd://1.7.24"}})
    refused = errors(world.root.api("PATCH", CLUSTER, {"spec": {"kubernetesVersion": "1.35"}}))
    assert "control-1 runs its own containerd 1.7.24" in refused["spec.kubernetesVersion"]


def test_only_an_added_source_has_a_delete_button(world):
    world.root.create("releasesources/", "lab", location="/srv/mirror")
    assert "/releasesources/lab/delete/" in world.root.pages.get("/releasesources/lab/").text
    assert "/releasesources/upstream/delete/" not in world.root.pages.get("/releasesources/upstream/").text
