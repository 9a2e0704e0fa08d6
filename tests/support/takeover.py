"""Takes the imported cluster `c` over, and watches an application meanwhile."""

import re
from itertools import pairwise

from nodes.drivers.local.hostctl.image import WEB_IMAGE

from .upgrade import CLUSTER, kubelet_versions, plan, rollout_condition
from .waiting import eventually
from .workloads import QUICK_STOP, deploy_web

TAKEOVER = f"{CLUSTER}takeover/"
CALL = "while sleep 0.2; do timeout 1 wget -qO /dev/null web.default.svc.cluster.local. && cat /proc/uptime; done"


def import_cluster(console, kubectl):
    console.create("clusters/", "c", importedConfig={"kubeconfig": kubectl.path.read_text()})
    console.until_phase(CLUSTER, "Ready")


def inspect(console, hosts, **given):
    """Returns the takeover once it has its report."""
    logins = [{"address": host.address, "sshKey": host.key} for host in hosts]
    post(console, "", **{"ssh": {"user": "moorage"}, "hosts": logins, "releaseSource": "conda-forge", **given})
    return eventually(lambda: (takeover := console.get(TAKEOVER))["phase"] != "Inspecting" and takeover, 180)


def post(console, route, **body):
    answer = console.api.post(f"{TAKEOVER}{route}", json=body)
    assert answer.status_code == 202, answer.text
    return answer.json()


def until(console, phase, seconds=600):
    def reached():
        takeover = console.get(TAKEOVER)
        assert "Traceback" not in console.output, console.output[-4000:]
        assert not takeover["failure"], takeover["failure"]
        assert takeover["phase"] == phase or takeover["phase"] not in ("Blocked", "AwaitingApproval"), takeover
        return takeover["phase"] == phase and takeover

    return eventually(reached, seconds, lambda: (console.get(TAKEOVER)["activity"], console.log_text("c")), max_pause=2)


def until_step(console, host, state="Running"):
    def reached():
        takeover = console.get(TAKEOVER)
        assert not takeover["failure"], takeover["failure"]
        return any((step["host"], step["state"]) == (host, state) for step in takeover["steps"])

    eventually(reached, 400, lambda: console.get(TAKEOVER), max_pause=1)


def finish(console, *nodes):
    assert "wipes its hosts" in post(console, "finish/")["warning"]
    until(console, "Finished")
    console.until_nodes_ready("c", *nodes)


def messages(takeover, part):
    return "\n".join(finding["message"] for finding in takeover["report"][part])


def deploy_application(kubectl, replicas):
    deploy_web(kubectl, replicas)
    kubectl("create", "secret", "generic", "password", "--from-literal=password=correct-horse")


def has_its_secret(kubectl):
    return kubectl.get("secret", "password")["data"] == {"password": "Y29ycmVjdC1ob3JzZQ=="}


def start_caller(kubectl, node):
    """Starts a pod that calls the Service by its name, and prints the time of each answer."""
    container = {"name": "caller", "image": WEB_IMAGE, "command": ["sh", "-c", CALL]}
    spec = {"nodeName": node, "containers": [container], "tolerations": [{"operator": "Exists"}], **QUICK_STOP}
    kubectl.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "caller"}, "spec": spec})
    eventually(lambda: kubectl.attempt("logs", "caller").stdout, 120, lambda: kubectl("describe", "pod", "caller"))


def callers_longest_gap(kubectl):
    now = kubectl("exec", "caller", "--", "cat", "/proc/uptime")
    times = sorted(float(line.split()[0]) for line in (kubectl("logs", "caller") + now).splitlines())
    return max(later - earlier for earlier, later in pairwise(times))


def containers(kubectl):
    """Returns the container of each of the application's pods."""
    pods = kubectl.get("pods")["items"]
    return {pod["metadata"]["name"]: pod["status"]["containerStatuses"][0]["containerID"] for pod in pods}


def configuration(host):
    """What a takeover could change on a host, without the files that running pods write."""
    lines = (
        line
        for line in host.disk()
        if not re.search(r"/var/log/pods|/var/lib/(kubelet/pods|etcd)|mtab|veth|\.sock", line)
    )
    return {line for line in lines if "checkpoint" not in line and "_state" not in line}


def upgrade(console, kubectl, version):
    """Afterwards the plan that hardens the cluster may still wait."""
    console.patch(CLUSTER, kubernetesVersion=version, approvedPlan=plan(console, kubernetesVersion=version)["digest"])

    def is_upgraded():
        condition = rollout_condition(console)
        assert condition["reason"] != "Stopped", condition
        is_over = condition["reason"] in ("UpToDate", "AwaitingApproval")
        return is_over and set(kubelet_versions(kubectl).values()) == {f"v{version}"}

    eventually(is_upgraded, 900, lambda: console.log_text("c")[-3000:], max_pause=3)
