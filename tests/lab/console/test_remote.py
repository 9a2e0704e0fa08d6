"""A pipeline on a host of its own, which has only the wheel, a console's address and a service account's token."""

import shlex
import ssl

import httpx2 as httpx
import pytest

from console.environment import TLS_PORT_OFFSET
from tests.lab.nodes.test_inventory import add_host
from tests.support import service
from tests.support.console import ALL_ROLES, BUILD_SECONDS, Console
from tests.support.foreign import ForeignHosts
from tests.support.kubectl import Kubectl
from tests.support.packaging import wheel_in

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
WORK = "/srv/pipeline"
TEMPLATE = {
    "cluster": {"rkeConfig": {"services": {"kubelet": {"extraArgs": {"max-pods": "50"}}}}},
    "nodePools": {"all": {"nodeTemplateName": "lent", **ALL_ROLES}},
    "variables": [
        {"name": "pods", "path": "cluster.rkeConfig.services.kubelet.extraArgs.max-pods", "choices": ["50", "60"]}
    ],
}
PIPELINE = """
mkdir site
cat > site/cluster.yaml <<END
apiVersion: moorage.io/v1
kind: Cluster
metadata: {name: edge}
spec:
  template: {name: small, variables: {pods: 60}}
END
moorage diff -f site --set site --prune && exit 9 || test $? = 1
moorage apply -f site --set site --prune
moorage wait cluster edge --timeout 6m

cat > site/team.yaml <<END
apiVersion: moorage.io/v1
kind: Project
metadata: {name: shop}
spec:
  clusters: {edge: {hard: {cpu: 1}}}
---
apiVersion: moorage.io/v1
kind: Namespace
metadata: {name: edge-web, namespace: shop}
spec: {clusterName: edge, namespace: web, hard: {cpu: 1}}
END
moorage apply -f site --set site --prune --wait --timeout 2m
moorage diff -f site --set site --prune
moorage get namespaces -o name > team.txt

rm site/team.yaml
moorage apply -f site --set site --prune && exit 9
moorage apply -f site --set site --prune --allow-delete namespace/shop/edge-web --wait --timeout 2m
moorage kubeconfig edge --output-file kubeconfig
"""
ROLLOUT = """
moorage export clustertemplate small | sed 's/max-pods:/v: "1"\\n            &/' | moorage apply -f - --diff
moorage apply -f - <<END
apiVersion: moorage.io/v1
kind: FleetUpdate
metadata: {name: verbose}
spec: {templateName: small, soakSeconds: 5}
END
moorage plan fleetupdate verbose
moorage approve fleetupdate verbose
moorage pause fleetupdate verbose
moorage wait fleetupdate verbose --for phase=Paused
moorage resume fleetupdate verbose --wait --timeout 6m
moorage get fleetupdates,clusters
moorage diff -f site --set site --prune
moorage export cluster edge | moorage diff -f -
"""
UPKEEP = """
sed -i 's/pods: 60/pods: 50/' site/cluster.yaml
moorage apply -f site --set site --prune
moorage plan cluster edge
moorage approve cluster edge --wait --timeout 4m
moorage drain node edge/all-1 --force --ignore-daemon-sets --delete-local-data --wait --wait-timeout 2m
moorage uncordon node edge/all-1
moorage logs node/edge/all-1
moorage delete cluster edge --timeout 3m
"""


@pytest.fixture(scope="module")
def hosts():
    with ForeignHosts() as lab:
        yield dict(zip(("runner", "h1"), lab.boot("runner", "h1"), strict=True))


@pytest.fixture(scope="module")
def console(hosts):
    address = hosts["runner"].gateway
    with Console(MOORAGE_BIND=address) as console:
        console.url = f"https://{address}:{console.port + TLS_PORT_OFFSET}"
        console.start()
        console.authority = httpx.get(f"http://{address}:{console.port}/ca.crt", trust_env=False).text
        console.trust = ssl.create_default_context(cadata=console.authority)
        console.create("locations/", "north")
        add_host(console, "h1", hosts["h1"])
        console.create("nodetemplates/", "lent", driver="inventory")
        console.create("clustertemplates/", "small", **TEMPLATE)
        yield console
        assert "Traceback" not in console.output


@pytest.fixture(scope="module")
def runner(hosts, tmp_path_factory):
    host = hosts["runner"]
    service.install_wheel(host, wheel_in(tmp_path_factory.mktemp("wheel")))
    host.run(f"useradd --create-home --skel /dev/null ci; install -d -o ci {WORK}")
    return host


@pytest.fixture(scope="module")
def script(console, runner):
    """Runs a shell script on the runner, as a user with no privileges, and returns all that it printed."""
    console.create("serviceaccounts/", "ci")
    console.create("platforms/", "default", administrators=["sa:default:ci"])
    token = console.create("tokens/", "", serviceAccountName="ci")["status"]["token"]
    variables = {"MOORAGE_SERVER": console.url, "MOORAGE_TOKEN": token, "MOORAGE_CA": console.authority}
    variables["PATH"] = f"{service.VENV}/bin:/usr/bin:/bin"
    as_ci = ["runuser", "-u", "ci", "--", "env", *(f"{name}={value}" for name, value in variables.items())]

    def run(text):
        command = shlex.join([*as_ci, "timeout", str(2 * BUILD_SECONDS), "sh", "-euxc", text])
        result = runner.attempt(f"cd {WORK}; {command} </dev/null 2>&1")
        print(result.stdout)
        assert result.returncode == 0
        return result.stdout

    return run


def test_a_script_makes_a_cluster_and_a_team_prunes_the_team_and_takes_a_kubeconfig(console, runner, script):
    output = script(PIPELINE)
    kubectl = Kubectl(console.folder / "kubeconfig", runner.run(f"cat {WORK}/kubeconfig"))
    [node] = kubectl.get("nodes")["items"]
    assert (node["status"]["capacity"]["pods"], console.get("hosts/h1/")["status"]["usedBy"]) == ("60", "edge/all-1")
    assert runner.run(f"cat {WORK}/team.txt") == "namespace/shop/edge-web\n"
    assert "allow deleting namespace/shop/edge-web" in output and console.get("projects/")["items"] == []
    assert "web" not in [each["metadata"]["name"] for each in kubectl.get("namespaces")["items"]]
    assert {entry["spec"]["userName"] for entry in console.get("audit/?kind=Project")["items"]} - {""} == {
        "sa:default:ci"
    }
    assert runner.run("ls -A /home/ci") == ""


def test_a_script_takes_a_new_revision_through_a_fleet_update(console, script):
    output = script(ROLLOUT)
    assert "Revision: 1 → 2" in output and console.get("fleetupdates/verbose/")["status"]["phase"] == "Done"
    assert console.get("clusters/edge/")["spec"]["template"]["revision"] == 2


def test_a_script_approves_a_cluster_s_plan_drains_its_node_and_deletes_it(console, script):
    output = script(UPKEEP)
    assert "max-pods: 60 → 50" in output and output.count("all-1 Updated kubelet") == 2
    assert console.get("clusters/")["items"] == []
