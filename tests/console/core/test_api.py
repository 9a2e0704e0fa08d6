import json
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from clusters.models import Cluster
from console.core.models import Token
from console.core.resource import status
from console.core.values.conditions import Condition
from nodes.models import NodePool
from tests.support.world import errors, kubeconfig_text, reconcile_due


def names(listing):
    return [each["metadata"]["name"] for each in listing["items"]]


@pytest.fixture
def labelled(world):
    for name, labels in {"a": {"team": "web"}, "b": {"team": "db", "tier": "1"}, "c": {}}.items():
        world.admin.api("POST", "clusters/", {"metadata": {"name": name, "labels": labels}, "spec": {"rkeConfig": {}}})


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("labelSelector=team=web", "a"),
        ("labelSelector=team!=web", "bc"),
        ("labelSelector=team in (web, db),!tier", "a"),
        ("labelSelector=team notin (db)", "ac"),
        ("labelSelector=tier==1,team", "b"),
        ("search=B", "b"),
        ("ordering=-name", "cba"),
        ("ordering=-creationTimestamp&limit=2", "cb"),
    ],
)
def test_lists_filter_and_sort(world, labelled, query, expected):
    assert names(world.admin.get(f"clusters/?{query}")) == list(expected)


def test_lists_page(world, labelled):
    first = world.admin.get("clusters/?limit=2")
    assert (first["count"], first["previous"], set(first)) == (3, None, {"count", "next", "previous", "items"})
    assert names(world.admin.get(first["next"].partition("/api/v1/")[2])) == ["c"]


@pytest.mark.parametrize(
    "query",
    [
        "limit=0",
        "limit=1001",
        "limit=x",
        "offset=-1",
        "ordering=kubeconfig",
        "labelSelector=a in b",
        "labelSelector=%25s=(",
    ],
)
def test_bad_list_parameters_are_named(world, query):
    assert list(errors(world.admin.api("GET", f"clusters/?{query}"))) == [query.partition("=")[0]]


@pytest.mark.parametrize("route", ["clusters/", "nodes/", "users/", "clusters/lab/nodepools/", "events/"])
def test_a_list_takes_a_fixed_number_of_queries(world, route, django_assert_max_num_queries):
    world.local_cluster(workers=20)
    reconcile_due(NodePool)
    world.root.get(route)
    with django_assert_max_num_queries(5):
        world.root.get(route)
    with django_assert_max_num_queries(12):
        world.root.pages.get(f"/{route}")


def test_patch_merges_and_null_removes(world, labelled):
    patched = world.admin.api("PATCH", "clusters/b/", {"metadata": {"labels": {"tier": None, "new": "x"}}}).json()
    assert patched["metadata"]["labels"] == {"team": "db", "new": "x"}
    assert (patched["metadata"]["resourceVersion"], patched["metadata"]["generation"]) == ("2", 1)
    assert world.admin.patch("clusters/b/", description="new").json()["metadata"]["generation"] == 2
    assert world.admin.patch("clusters/b/", description=None).json()["spec"]["description"] == ""


def test_status_alone_never_makes_a_version_stale(world, labelled):
    read = world.admin.get("clusters/a/")
    status.write(Cluster.objects.get(name="a"), Condition("Ready", False, "Down"))
    read["spec"]["description"] = "mine"
    assert world.admin.api("PUT", "clusters/a/", read).status_code == 200
    assert world.admin.api("PUT", "clusters/a/", read).status_code == 409


def test_put_keeps_a_secret_that_is_left_out(world):
    world.admin.create("clusters/", "far", importedConfig={"kubeconfig": kubeconfig_text()})
    assert (
        world.admin.api("PUT", "clusters/far/", {"spec": {"importedConfig": {}, "description": "d"}}).status_code == 200
    )
    assert Cluster.objects.get().connection.token == "a-token"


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
    ("body", "code", "words"),
    [
        ("{", 400, "not valid JSON"),
        ("[]", 400, "must be a JSON object"),
        ('{"spec": {}, "spec": {}}', 400, "appears twice"),
        ('{"spec": {"description": "\\u0000"}}', 400, "null character"),
        ('{"spec": {"description": "\\ud800"}}', 400, "not valid Unicode"),
        (b'{"a": "\xff"}', 400, "not valid Unicode"),
        ('{"a":' * 50 + "1" + "}" * 50, 400, "nested more than 32"),
        ("[" * 500_000, 400, "nested more than 32"),
        (json.dumps({"a": "x" * 9_000_000}), 413, "larger than 8 MiB"),
    ],
    ids=range(9),
)
def test_bodies_that_cannot_be_read(world, body, code, words):
    response = world.admin.api("POST", "clusters/", body)
    assert (response.status_code, response.json()["errors"]) == (code, [])
    assert words in response.json()["detail"]


def test_json_as_windows_saves_it(world):
    body = '\ufeff{\r\n"metadata": {"name": "w"},\r\n"spec": {"rkeConfig": {}, "description": "Zoë"}}'
    assert world.admin.api("POST", "clusters/", body.encode()).json()["spec"]["description"] == "Zoë"


@pytest.mark.parametrize(
    "route", ["nothing/", "clusters", "clusters/a%00/", "events/not-a-uid/", "clusters/?search=%00"]
)
def test_wrong_routes_answer_in_json(world, route):
    response = world.admin.api("GET", route)
    assert response.status_code in (400, 404)
    assert set(response.json()) == {"detail", "errors"}


def test_tokens_are_shown_once_expire_and_can_be_revoked(world):
    secret = world.member.create("tokens/", "ci", ttlDays=2)["status"]["token"]
    assert not world.member.get("tokens/ci/")["status"]["token"]

    def answer(scheme="Bearer"):
        return Client(SERVER_NAME="localhost").get("/api/v1/tokens/", headers={"Authorization": f"{scheme} {secret}"})

    assert [answer(scheme).status_code for scheme in ("Bearer", "Token", "bearer", "Basic")] == [200, 200, 200, 401]
    assert world.member.get("tokens/ci/")["status"]["lastUsedAt"]
    Token.objects.filter(name="ci").update(created_at=timezone.now() - timedelta(days=3))
    assert answer().json()["detail"] == "This token has expired."
    assert names(world.member.get("tokens/?phase=expired")) == ["ci"]
    assert world.member.api("DELETE", "tokens/ci/").status_code == 204
    assert "revoked" in answer().json()["detail"]


def test_a_session_is_no_api_credential(world):
    assert world.root.pages.get("/api/v1/clusters/").status_code == 401
