"""Which objects are applied when, and that no manifest that passes validation breaks the planner."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusters.providers.clusterapi import manifest, plan, template
from clusters.providers.clusterapi.objects import walk
from clusters.providers.clusterapi.observation import Observed
from clusters.providers.clusterapi.settings import ClusterApiConfig
from clusters.providers.clusterapi.state import Machines
from console.core.values.problems import Invalid
from tests.support import cluster_api_kinds as kinds

CONFIG = ClusterApiConfig.model_validate({"managementCluster": "hub"})
VALUES = {**manifest.DEFAULTS, "CLUSTER_NAME": "shop", "KUBERNETES_VERSION": "v1.33.4"}
VALID = [json.dumps(template.fill(text, VALUES, "").documents) for text in (kinds.template(), kinds.topology())]


def desired(text, version, first_digests):
    return plan.with_ownership(manifest.build(text, CONFIG, "shop", version), "owner", first_digests)


@pytest.mark.parametrize("pool_kind", ["MachineDeployment", "MachinePool"])
@pytest.mark.parametrize(
    ("running", "present", "is_held"), [("v1.33.4", 1, True), ("v1.34.3", 2, True), ("v1.34.3", 1, False)]
)
def test_a_pool_is_upgraded_only_once_the_control_plane_has_settled(pool_kind, running, present, is_held):
    text = kinds.template().replace("MachineDeployment", pool_kind)
    first = plan.template_digests(manifest.build(text, CONFIG, "shop", "1.33.4"))
    plane = Machines(name="", kind="", version="v1.34.3", wanted=1, present=present, ready=1, up_to_date=1)
    observed = Observed(
        {}, plane, running, {"shop-md-0": Machines(name="shop-md-0", kind=pool_kind, version="v1.33.4")}
    )
    due = plan.objects_to_apply(desired(text, "1.34.3", first), desired(text, "1.33.4", first).objects, observed, {})
    assert [ref.kind for ref in due] == ["LabMachineTemplate", "KubeadmControlPlane", *([] if is_held else [pool_kind])]


@pytest.mark.slow
@given(st.sampled_from(VALID), st.sampled_from([None, "", "x", 1, True, [], [1], {}, {"a": []}]), st.data())
def test_an_altered_manifest_is_refused_or_applies_its_cluster_first(valid, value, data):
    documents = json.loads(valid)
    part, key = data.draw(
        st.sampled_from([(each, key) for each in walk(documents) if isinstance(each, dict) for key in each])
    )
    part[key] = value
    with suppress(Invalid):
        built = desired("\n---\n".join(map(json.dumps, documents)), "1.34.3", {})
        assert plan.objects_to_apply(built, {}, None, {})[0] == built.cluster
