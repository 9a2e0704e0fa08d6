import pytest

from console.core.values.problems import MAX_PROBLEMS
from tests.support.world import errors


@pytest.mark.parametrize(
    ("body", "field", "words"),
    [
        ({"kind": "Node"}, "kind", "Must be 'Cluster'"),
        ({"apiVersion": "v1"}, "apiVersion", "Must be 'moorage.io/v1'"),
        ({"metadata": {"name": "z"}}, "metadata.name", "cannot be changed"),
        ({"metadata": {"labels": {"a b": "c"}}}, "metadata.labels", "not a valid key"),
        ({"metadata": {"labels": {"a": ["c"]}}}, "metadata.labels.a", "Not a valid string"),
        ({"spec": "x"}, "spec", "Expected an object"),
        ({"spec": {"descripton": "x"}}, "spec.descripton", "Did you mean 'description'?"),
        (
            {"spec": {"rkeConfig": {"services": {"kublet": {}}}}},
            "spec.rkeConfig.services.kublet",
            "Did you mean 'kubelet'?",
        ),
        ({"spec": {"rkeConfig": None}}, "spec", "exactly one of"),
        ({"spec": {"importedConfig": {"kubeconfig": "x"}}}, "spec", "exactly one of"),
        ({"spec": {"gkeConfig": {"zone": "a"}}}, "spec", "exactly one of"),
        (
            {"spec": {"rkeConfig": {"networkPlugin": "weave"}}},
            "spec.rkeConfig.networkPlugin",
            "'weave' is not supported",
        ),
        ({"spec": {"rkeConfig": {"authType": "webhook"}}}, "spec.rkeConfig.authType", "'webhook' is not supported"),
        ({"spec": {"tenantID": "other"}}, "spec.tenantID", "no tenant named 'other'"),
    ],
)
def test_errors_name_their_field(world, labelled, body, field, words):
    assert words in errors(world.admin.api("PATCH", "clusters/a/", body))[field]


@pytest.mark.parametrize(
    "route", ["nothing/", "clusters", "clusters/a%00/", "events/not-a-uid/", "clusters/?search=%00"]
)
def test_wrong_routes_answer_in_json(world, route):
    response = world.admin.api("GET", route)
    assert response.status_code in (400, 404)
    assert set(response.json()) == {"detail", "errors"}


@pytest.mark.parametrize("place", [["spec"], ["spec", "rkeConfig"], []])
def test_errors_are_capped(world, place):
    body = {f"key{number}": 1 for number in range(5000)}
    for key in reversed(place):
        body = {key: body}
    answer = world.admin.api("POST", "clusters/", {"metadata": {"name": "c"}, **body})
    assert len(answer.json()["errors"]) == MAX_PROBLEMS + 1
    assert answer.json()["errors"][-1]["message"] == f"There are more than these {MAX_PROBLEMS}."


def test_a_long_unknown_key_is_not_sent_back_whole(world):
    assert len(world.admin.api("POST", "clusters/", {"k" * 2**20: 1}).content) < 2000
