"""Whatever writes to a cluster goes through `clusters.kube.ownership`, or says here which mark it checks instead."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
USES_A_CLUSTER = re.compile(
    r"^from (clusters\.kube\.|\.)(client|calls|session) import .*\b(Api|call_api|Session)\b", re.M
)
WRITES = re.compile(r"\b(api\.(apply|replace|patch|remove|delete|deletecollection)|http\.(patch|put|delete|request))\(")
MARKS = {
    "clusters/kube/ownership.py": "the label",
    "clusters/helm/program.py": "the release's label",
    "clusters/providers/clusterapi/management.py": "the label with the cluster's uid",
    "nodes/engine/addons/reconciler.py": "ownership.is_ours",
    "nodes/engine/snapshots/restoring.py": "a restore is consent to restart pods",
    "nodes/check/optional_steps.py": "the volume that was made for its own claim",
    "nodes/check/reconciler.py": "ownership.is_ours",
    "nodes/engine/install/host_images.py": "the node's own kubelet made the object",
    "nodes/drain/eviction.py": "a cordon is asked for by the node's name",
    "nodes/engine/install/cluster_objects.py": "ownership.is_ours",
    "nodes/engine/operations/stale_objects.py": "an approved rotation, or a restore, is consent to renew them",
    "nodes/engine/phases/hosts.py": "the node's own kubelet made the object",
    "nodes/machines/removal.py": "ownership.is_ours, or the machine's address",
    "nodes/scheduling/metadata.py": "the keys that the node's record owns",
    "nodes/takeover/conversion/hosts.py": "the pods' owner is the DaemonSet that was inspected",
    "nodes/takeover/conversion/kube_proxy.py": "the uid of the DaemonSet that was inspected, and a label of its own",
    "nodes/takeover/conversion/procedure.py": "the claim's epoch",
    "tenancy/namespaces/calls.py": "the namespace's claim",
    "tenancy/namespaces/removal.py": "the namespace's claim",
    "tenancy/namespaces/renewal.py": "the namespace's claim",
    "tenancy/namespaces/signing.py": "the request that it has just made",
}


def test_no_module_changes_or_deletes_objects_without_a_mark():
    sources = (path for app in ("console", "clusters", "nodes", "tenancy") for path in (ROOT / app).rglob("*.py"))
    texts = {str(path.relative_to(ROOT)): path.read_text() for path in sources}
    assert {name for name, text in texts.items() if USES_A_CLUSTER.search(text) and WRITES.search(text)} == set(MARKS)
