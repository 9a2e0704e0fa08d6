"""Quantities that a form asks about, and container defaults."""

import pytest

from tenancy.models import Namespace
from tests.support.forms import inputs, submit
from tests.support.world import errors
from tests.tenancy.conftest import on

NEW, WEB = "/projects/open/namespaces/_new/", "projects/open/namespaces/prod-web/"


@pytest.fixture
def mel(teams):
    teams.admin.create("projects/", "top", clusters=on())
    teams.admin.create("projects/", "open", parentProjectName="top", members=["mel"], clusters=on())
    return teams.member


def quota(resource, quantity):
    return {"namespace": "web", "hard--resource": resource, "hard--quantity": quantity}


@pytest.mark.parametrize(
    ("resource", "typed", "meant"),
    [
        ("memory", "512", "512Mi"),
        ("Memory", " 8 ", "8Gi"),
        ("limits.memory", "4096", "4096Mi"),
        ("requests.storage", "20", "20Gi"),
        ("ephemeral-storage", "1.5", "1.5Gi"),
        ("gold.storageclass.storage.k8s.io/requests.storage", "50", "50Gi"),
        ("memory", "512m", "512Mi"),
        ("memory", "4GB", "4Gi"),
        ("cpu", "500", "500m"),
        ("limits.cpu", "500M", "500m"),
    ],
)
def test_the_form_questions_a_probable_typo(mel, resource, typed, meant):
    preview = mel.pages.post(NEW, inputs(mel, NEW) | quota(resource, typed), headers={"X-Quota-Preview": "true"})
    assert f"Did you mean {meant}" in preview.text
    assert f"Did you mean {meant}" in submit(mel, NEW, **quota(resource, typed)).context["form"].errors["hard"][0]
    assert not Namespace.objects.exists()


@pytest.mark.slow
def test_a_confirmed_quantity_is_saved_and_not_questioned_again(mel):
    typed = quota(["cpu", "memory", "pods", "requests.storage"], ["500 cores", "1073741824", "512", "0"])
    assert submit(mel, NEW, **typed).status_code == 302
    assert mel.get(WEB)["spec"]["hard"] == {"cpu": "500", "memory": "1Gi", "pods": "512", "requests.storage": "0"}
    assert submit(mel, f"/{WEB}edit/", pod_security="restricted").status_code == 302


def test_the_project_form_questions_a_probable_typo(teams, mel):
    typed = {"clusters-prod-resource": "memory", "clusters-prod-quantity": "512"}
    assert "Did you mean 512Mi?" in submit(teams.admin, "/projects/open/edit/", **typed).text
    typed = {"container_defaults-limits-memory": "512"}
    assert "Did you mean 512Mi?" in submit(teams.admin, "/projects/open/edit/", **typed).text


@pytest.mark.slow
def test_the_nearest_container_default_holds_and_inherited_ones_shrink_to_fit(teams, mel):
    def effective():
        return Namespace.objects.get().effective_defaults()

    mel.create("projects/open/namespaces/", "prod-web", namespace="web", hard={"limits.cpu": 4})
    assert effective() == {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"cpu": "500m"}}
    teams.admin.patch("projects/top/", containerDefaults={"limits": {"cpu": 8, "memory": "1Gi"}})
    assert effective()["limits"] == {"cpu": "4", "memory": "1Gi"}
    teams.admin.patch("projects/open/", containerDefaults={"limits": {"cpu": 2}})
    assert submit(mel, f"/{WEB}edit/", **{"container_defaults-requests-memory": "2Gi"}).status_code == 302
    assert effective() == {"requests": {"cpu": "100m", "memory": "2Gi"}, "limits": {"cpu": "2", "memory": "2Gi"}}
    assert mel.get(WEB)["spec"]["containerDefaults"] == {"requests": {"memory": "2Gi"}}
    exported = teams.admin.api("GET", "projects/top/export/").text
    teams.admin.patch("projects/top/", containerDefaults=None)
    assert teams.admin.api("POST", "apply/", exported).status_code == 200
    assert teams.admin.get("projects/top/")["spec"]["containerDefaults"] == {"limits": {"cpu": "8", "memory": "1Gi"}}


@pytest.mark.parametrize(
    ("given", "field", "words"),
    [
        ({"limit": {"cpu": 1}}, "limit", "limits"),
        ({"limits": {"pods": 1}}, "limits.pods", "can be set for cpu"),
        ({"limits": "1"}, "limits", "Expected an object"),
        ({"requests": {"cpu": 2}, "limits": {"cpu": 1}}, "requests.cpu", "above its limit"),
        ({"limits": {"cpu": 5}}, "limits.cpu", "above the quota of 4"),
    ],
)
def test_container_defaults_that_cannot_work_are_refused(mel, given, field, words):
    answer = mel.try_create("projects/open/namespaces/", "web", hard={"limits.cpu": 4}, containerDefaults=given)
    assert words in errors(answer)[f"spec.containerDefaults.{field}"]
