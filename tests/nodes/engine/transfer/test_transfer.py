"""Bundles, and which of two consoles manages a cluster."""

import json
import subprocess
import uuid

import pytest
from asgiref.sync import async_to_sync
from lightkube.models.meta_v1 import ObjectMeta
from lightkube.resources.core_v1 import Secret

from clusters.kube import kubeconfig
from clusters.kube.client import call_api
from clusters.models import Cluster
from console.core.reconcile import loop
from console.core.reconcile.run import Run
from console.core.resource import status
from console.core.values.problems import Invalid
from nodes.engine.install.build import Build
from nodes.engine.snapshots import restoring
from nodes.engine.transfer import bundle, claims, envelope, pivot
from nodes.models import Node, NodePool, NodeTemplate
from tests.support.built import built
from tests.support.world import conditions, errors, new_key

CLUSTER, PASSPHRASE = "clusters/c/", "café by the harbour"
#: Made when the format was new. Every later release must open it.
FIRST_FORMAT = """moorage-bundle/1
xK4hy1IrIIzOW0Qk/jywEtiz1dUcuL0Ik2+onmBG4yR/Vff8Yqo0PLDPOIDq1tjVhl8iAWj7Y2yX
+RQgUSJIsBtEV5WCeStrlQTlsoaIwcuj2PXDrG4Go3s00/orRvwMeCIf+ZlwGIfBzJeeRQV8
"""


def release(world):
    answer = world.root.api("POST", f"{CLUSTER}release/", {"passphrase": PASSPHRASE})
    assert answer.status_code == 200, answer.text
    return answer.json()["bundle"]


def adopt(world, text, query="", **more):
    return world.root.api("POST", f"clusters/_adopt/{query}", {"bundle": text, "passphrase": PASSPHRASE, **more})


@pytest.mark.slow
def test_a_bundle_opens_however_it_was_saved():
    for text in (FIRST_FORMAT, f"\ufeff{FIRST_FORMAT}".replace("\n", "\r\n"), f"\n  {' '.join(FIRST_FORMAT.split())}"):
        assert envelope.decrypt(text, " cafe\u0301 by the harbour\n") == {"Cluster": []}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not a bundle"),
        ("moorage-bundle/2 AAAA", "newer"),
        ("moorage-bundle/1", "cut short"),
        (FIRST_FORMAT[:-7], "cut short"),
        ("moorage-bundle/1 é", "altered"),
    ],
)
def test_a_damaged_bundle_says_so(text, words):
    with pytest.raises(Invalid, match=words):
        envelope.decrypt(text, PASSPHRASE)


@pytest.mark.slow
def test_release_and_adoption_preserve_a_clusters_state(world):
    cluster = built(world, rkeConfig={"privateRegistries": [{"url": "r.example", "user": "u", "password": "p"}]})
    world.root.create("cloudcredentials/", "ops", driver="ssh", config={"sshKey": new_key()})
    world.root.create(f"{CLUSTER}nodes/", "own", customConfig={"address": "host.invalid", "sshCredential": "ops"})
    world.root.create(f"{CLUSTER}addons/", "ingress", preset="ingress", secretValues="a: b")
    assert "Wait for own" in world.root.api("POST", f"{CLUSTER}release/", {"passphrase": PASSPHRASE}).text
    Node.objects.filter(name="own").update(halted=True)
    NodePool.objects.update(created_at=cluster.created_at.replace(microsecond=500))  # a bundle keeps milliseconds
    text, before = release(world), json.loads(bundle.pack(cluster))
    assert "no longer manages" in world.root.patch(CLUSTER, description="x").text
    assert "forget it first" in adopt(world, text).text
    assert world.root.api("DELETE", CLUSTER).status_code == 204 and not Node.objects.exists()

    world.root.patch("cloudcredentials/ops/", config={"sshKey": new_key()})
    assert "passphrase" in errors(adopt(world, text, passphrase="wrong"))
    assert adopt(world, text).status_code == 201
    after, own = json.loads(bundle.pack(cluster)), Node.objects.get(name="own")
    assert own.custom_config["sshCredential"] == own.credential.name != "ops"
    assert own.credential.secret_config == before["CloudCredential"][0]["secret_config"]
    assert NodeTemplate.objects.count() == 1
    for rows in (before, after):
        rows["Cluster"][0].pop("tenure")
        del rows["CloudCredential"]
        rows["Node"] = [row for row in rows["Node"] if row["name"] != "own"]
    assert after == before


@pytest.mark.slow
def test_only_a_superuser_may_release_adopt_or_pivot_a_cluster(world):
    world.admin.create("clusters/", "c", rkeConfig={})
    assert world.admin.api("POST", f"{CLUSTER}release/", {"passphrase": PASSPHRASE}).status_code == 403
    assert world.admin.api("POST", "clusters/_adopt/", {}).status_code == 403
    assert (
        "Adopt" not in world.admin.pages.get("/clusters/").text and "Adopt" in world.root.pages.get("/clusters/").text
    )
    pivoted = {"managementStrategy": "Pivoted", "recoveryPassphrase": PASSPHRASE}
    assert "superuser" in errors(world.admin.patch(CLUSTER, **pivoted))["spec.managementStrategy"]
    assert "12" in errors(world.root.patch(CLUSTER, managementStrategy="Pivoted"))["spec.recoveryPassphrase"]
    assert (
        world.root.patch(CLUSTER, **pivoted).status_code
        == world.admin.patch(CLUSTER, description="d").status_code
        == 200
    )


@pytest.mark.lab
@pytest.mark.django_db(transaction=True)
def test_of_two_consoles_that_adopt_one_bundle_the_second_steps_down(world, api_server):
    connection = kubeconfig.read(api_server.kubeconfig())[1].model_copy(update={"trusted": True})
    status.write(built(world), **connection.columns())
    text = release(world)
    world.root.api("DELETE", CLUSTER)
    assert adopt(world, text).status_code == 201
    rival = claims.Claim.after("1-x").epoch
    assert async_to_sync(claims._claim_in_cluster)(rival, connection)[0].epoch == rival

    world.root.patch(f"{CLUSTER}nodepools/web/", quantity=0)
    loop.reconcile(NodePool, NodePool.objects.get(name="web").pk)
    assert conditions(world.root.get(CLUSTER))["Managed"]["reason"] == "Superseded"
    assert not Node.objects.exclude(deleted_at=None).exists()
    assert world.root.api("POST", f"{CLUSTER}reclaim/").status_code == 409
    assert world.root.api("POST", f"{CLUSTER}reclaim/", {"force": True}).status_code == 202
    assert claims.Claim(Cluster.objects.get().tenure).number == 3
    release(world)

    world.root.api("DELETE", CLUSTER)
    assert "use force" in adopt(world, text).text
    assert adopt(world, text, "?tenant=other", force=True).status_code == 201
    loop.reconcile(Cluster, Cluster.objects.get().pk)
    assert Cluster.objects.get(tenant__name="other").outcome.reason == "TakingOver"
    assert async_to_sync(claims.read_claim)(connection).supersedes(rival)


@pytest.mark.lab
@pytest.mark.django_db(transaction=True)
def test_a_restore_leaves_no_old_copy_of_the_state_in_a_cluster_that_is_no_longer_pivoted(world, api_server):
    connection = kubeconfig.read(api_server.kubeconfig())[1].model_copy(update={"trusted": True})
    status.write(built(world), **connection.columns(), tenure="1-a")
    cluster = Cluster.objects.get()
    status.write(cluster, **restoring.after_restore(cluster), lease=(lease := uuid.uuid4()))
    run = Run(cluster, lease)
    old = Secret(metadata=ObjectMeta(name=pivot.NAME, namespace=claims.NAMESPACE), stringData={pivot.KEY: "old"})
    call_api(run, connection, lambda api: api.apply(old, force=True))

    build = Build(cluster, None, run)
    assert pivot.has_copy_to_sync(build)
    pivot.sync_copy(build)
    assert call_api(run, connection, pivot.read_copy) == Cluster.objects.get().copied_digest == ""


def test_a_host_keeps_the_first_claim_of_the_highest_epoch(tmp_path):
    script = claims.CLAIM_HOST.replace(claims.EPOCH_FILE, str(tmp_path / "tenure"))

    def winner(epoch):
        return subprocess.check_output(["sh", "-ec", f"ours={epoch}\n{script}"], text=True).split()[1]

    winners = [winner(epoch) for epoch in ("1-a", "2-b", "2-c", "1-a", "10-d", "9-e")]
    assert winners == ["1-a", "2-b", "2-b", "2-b", "10-d", "10-d"]
