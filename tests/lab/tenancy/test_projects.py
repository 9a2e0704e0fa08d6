"""Projects on a cluster that Moorage built, with pods that really run."""

import os
import signal
from datetime import UTC, datetime

import pytest

from nodes.drivers.local.hostctl.image import WEB_IMAGE
from tenancy.models.emigrations import STAGES
from tests.support.console import CONTROL, Console, require_local_hosts
from tests.support.stopping import stopped_at
from tests.support.waiting import eventually

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long]
LIMITS = {"c": {"hard": {"cpu": 1, "pods": 5}}}
#: Where the worker is stopped: as it leaves each phase, and as it records each of its two writes to the cluster.
MOMENTS = [
    *(("nsemigration", f"OLD.stage = '{stage}' AND NEW.stage <> OLD.stage", stage) for stage in STAGES[:-1]),
    ("namespace", "NEW.detached AND NEW.fingerprints <> OLD.fingerprints", "OldOneLocked"),
    ("namespace", "OLD.fingerprints = '{}' AND NEW.fingerprints <> '{}'", "NewOneCreated"),
]


@pytest.fixture(scope="module")
def console():
    require_local_hosts()
    with Console() as shared:
        shared.start().add_cluster("c", {"all": {**CONTROL, "worker": True}})
        shared.until_nodes_ready("c", "all-1")
        shared.create("users/", "mel")
        yield shared


def add_namespace(console, project, name):
    console.create(f"projects/{project}/namespaces/", name, hard={"cpu": "250m", "pods": 2})
    console.until_phase(route := f"projects/{project}/namespaces/{name}/", "Available", 60)
    return route


def run_pod(kubectl, name):
    eventually(lambda: kubectl.attempt("run", name, f"--image={WEB_IMAGE}").returncode == 0)
    kubectl("wait", f"pod/{name}", "--for=condition=Ready", "--timeout=120s")


def test_a_members_kubeconfig_runs_pods_in_their_namespace_and_nothing_else(console):
    console.create("projects/", "shop", members=["mel"], clusters=LIMITS)
    console.create("projects/", "bank", clusters=LIMITS)
    route, _ = add_namespace(console, "shop", "web"), add_namespace(console, "bank", "vault")
    lasting = {"Authorization": f"Bearer {console.run('token', 'mel', '--days=3650').stdout.strip()}"}
    answer = console.api.post(f"{route}certificate/", json={"validDays": 3650}, headers=lasting)
    member = console.kubectl_from(answer)
    left = datetime.fromisoformat(answer.json()["expiresAt"]) - datetime.now(UTC)
    assert (left.days, answer.json()["message"]) == (3649, "")

    run_pod(member, "one")
    assert member("exec", "one", "--", "hostname").strip() == "one"
    member("run", "two", f"--image={WEB_IMAGE}")
    assert "exceeded quota" in member.refusal("run", "three", f"--image={WEB_IMAGE}")
    assert "forbidden" in member.refusal("-n", "vault", "get", "pods")
    assert "forbidden" in member.refusal("get", "nodes")
    eventually(lambda: console.get(route)["status"]["used"] == {"cpu": "50m", "memory": "256Mi", "pods": "2"})
    assert "does not enforce" in console.api.patch("projects/shop/", json={"spec": {"networkIsolation": True}}).text

    console.patch("projects/shop/", members=[])
    eventually(lambda: not member.can_list_pods(), 10)
    rules = member("auth", "can-i", "--list", "--no-headers").splitlines()
    assert {rule.split()[0] for rule in rules if not rule.startswith(" ")} <= {
        "selfsubjectaccessreviews.authorization.k8s.io",
        "selfsubjectrulesreviews.authorization.k8s.io",
        "selfsubjectreviews.authentication.k8s.io",
    }
    console.delete("projects/shop/")
    assert "NotFound" in console.kubectl("c").refusal("get", "namespace", "web")


def test_an_emigration_that_is_killed_in_each_phase_finishes(console):
    def pods():
        found = member.get("pods")["items"]
        return [(pod["metadata"]["uid"], pod["status"]["containerStatuses"]) for pod in found]

    def totals(project):
        return console.get(f"projects/{project}/")["status"]["clusters"]["c"]

    source, destination = "east", "west"
    for name in (source, destination):
        console.create("projects/", name, members=["mel"], clusters=LIMITS)
    member = console.kubectl_from(console.client("mel").post(f"{add_namespace(console, source, 'app')}certificate/"))
    run_pod(member, "app")
    before, nothing = pods(), {"cpu": "0", "pods": "0"}
    held = {
        "used": {"cpu": "250m", "memory": "0", "pods": "2"},
        "consumed": {"cpu": "25m", "memory": "128Mi", "pods": "1"},
    }
    eventually(lambda: totals(source) == held)

    for number, (table, condition, phase) in enumerate(MOMENTS):
        route = f"projects/{source}/nsemigrations/move-{number}/"
        with stopped_at(console, f"tenancy_{table}", condition) as is_stopped:
            console.create(
                f"projects/{source}/nsemigrations/", f"move-{number}", namespace="app", destination=destination
            )
            eventually(is_stopped)
            os.kill(console.pid("worker"), signal.SIGKILL)
            assert console.get(route)["status"]["phase"] == phase
            assert [totals(destination)["used"][name] for name in ("cpu", "pods")] == ["250m", "2"]
        console.until_phase(route, "Finished", 120)
        assert pods() == before, phase
        assert (totals(source), totals(destination)) == ({"used": nothing, "consumed": nothing}, held), phase
        assert console.get(f"projects/{source}/namespaces/")["items"] == []
        source, destination = destination, source
