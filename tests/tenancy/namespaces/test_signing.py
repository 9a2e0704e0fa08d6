"""The credential in a direct kubeconfig, from a real API server."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.waiting import eventually

from .conftest import running_site

pytestmark = pytest.mark.lab
SIGNER = "certificatesigningrequest-signing-controller"


def days_left(answer):
    return round((datetime.fromisoformat(answer.json()["expiresAt"]) - datetime.now(UTC)) / timedelta(days=1))


@pytest.mark.long
def test_without_a_signer_the_kubeconfig_has_a_revocable_service_account_token(tmp_path):
    with running_site(tmp_path, SIGNER) as site:
        route = site.namespace("eks")
        answer = site.mel.post(f"{route}certificate/", json={"validDays": 30})
        assert (answer.json()["method"], days_left(answer)) == ("serviceAccount", 30)
        assert "issues no client certificates" in answer.json()["message"]
        member = site.console.kubectl_from(answer)
        assert member.can_list_pods() and not member.can_list_nodes()
        assert site.mel.delete("projects/eks/namespacegrants/mel.eks/").status_code == 204
        eventually(lambda: "Unauthorized" in member.attempt("get", "pods").stderr)


def test_the_answer_gives_the_real_expiry_and_the_key_is_stored_nowhere(site):
    route, (mel, _) = site.namespace("days"), site.with_token("mel", "--days=3650")
    asked = [mel.post(f"{route}certificate/", json=body) for body in ({}, {"validDays": 1}, {"validDays": "3650"})]
    assert [days_left(each) for each in asked] == [365, 1, 365]
    assert ["allows less" in each.json()["message"] for each in asked] == [False, False, True]
    assert {each.json()["method"] for each in asked} == {"certificate"}
    assert asked[0].json()["keyPem"].splitlines()[1] not in site.console.database_dump() + site.console.output
    assert site.admin.get("csr")["items"] == []
    cut_short = site.mel.post(f"{route}certificate/")
    assert (days_left(cut_short), "outlive the API token" in cut_short.json()["message"]) == (90, True)
