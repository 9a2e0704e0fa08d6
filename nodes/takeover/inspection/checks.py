"""The reasons for which a cluster cannot be taken over as it is. To add one, put its function in CHECKS."""

from collections import Counter
from urllib.parse import urlsplit

from nodes.engine.components.etcd import CLIENT_PORT, DATA, peer_url
from nodes.engine.topology.layout import API_PORT
from nodes.host_paths import TAKEOVER
from nodes.hostprep.preflight import MAX_SKEW_SECONDS, MIN_FREE_GIB
from nodes.values.etcd.members import Members

from .found import Found
from .survey import API, CONTROLLER, DOCKER, ETCD, KUBELET, PROXY, SCHEDULER, document

#: For each program, the flags that may have only these values, if they are given at all.
REQUIRED_VALUES: dict[str, dict[str, tuple[str, ...]]] = {
    API: {"secure-port": (str(API_PORT),), "etcd-prefix": ("/registry",), "bind-address": ("0.0.0.0", "::")},
    KUBELET: {"root-dir": ("/var/lib/kubelet",)},
}
#: The flags that cannot be kept, with what to do.
REFUSED = {
    ETCD: {
        "config-file": "Give etcd those settings as flags.",
        "wal-dir": f"Move the log into {DATA}.",
        "peer-cert-allowed-cn": "Remove it. Each member's certificate will bear its node's name.",
        "discovery": "Remove it. etcd reads it only at its first start.",
    },
    API: {
        "authorization-config": "Use --authorization-mode, and --authorization-webhook-config-file for a webhook.",
        "etcd-servers-overrides": "Move those objects into the main etcd. Snapshots would not hold them.",
        "service-account-signing-endpoint": "Sign tokens with a key file.",
    },
    KUBELET: {"config-dir": "Move those settings into the kubelet's one file."},
}


def run(found: Found) -> None:
    for check in CHECKS:
        check(found)


def etcd_members(found: Found, members: Members) -> None:
    hosts = {host.record.internal_address for host, _ in found.running(ETCD)}
    for member in members.all:
        if member.address not in hosts:
            remedy = "Add its host to the takeover, or remove it with `etcdctl member remove`."
            found.report.block(f"The etcd member {member} at {member.address} is on none of the hosts.", remedy)
        elif not member.is_healthy or member.is_learner or member.alarms:
            state = ", ".join(member.alarms) or member.status.lower()
            found.report.block(f"The etcd member {member} is not a healthy voter: {state}.", "Repair it first.")
    for host, _ in found.running(ETCD):
        if not members.at(host.record.internal_address):
            found.report.block("Its etcd is not a member of the cluster's.", "Stop that etcd.", host.name)


def _nodes(found: Found) -> None:
    covered = {host.name for host in found.hosts}
    for node in found.nodes:
        name, info = node["metadata"]["name"], node["status"]["nodeInfo"]
        conditions = {entry["type"]: entry["status"] for entry in node["status"].get("conditions", ())}
        if info["operatingSystem"] != "linux":
            found.report.block("Moorage manages only Linux hosts.", "Remove the node from the cluster.", name)
        elif name not in covered:
            found.report.block("None of the hosts is this node.", "Give its address, or delete the node.", name)
        elif conditions.get("Ready") != "True":
            found.report.block("The node is not ready.", "Repair it, or delete it.", name)
        if "cluster.x-k8s.io/machine" in node["metadata"].get("annotations", {}):
            remedy = "Add its management cluster to Moorage instead, which would otherwise replace the machine."
            found.report.block("Cluster API manages the node.", remedy, name)


def _hosts(found: Found) -> None:
    for host in found.hosts:
        survey, block = host.survey, found.report.block
        for program in {"ip", "tar", "setpriv"} - set(survey["programs"].split()):
            block(f"The host lacks {program}.", "Install iproute2, tar and util-linux.", host.name)
        if any(int(kib) < MIN_FREE_GIB << 20 for kib in survey["free"].split() if kib.isdecimal()):
            block(
                "The host's disk is nearly full.", f"Make room for {MIN_FREE_GIB} GiB in /var/lib and /opt.", host.name
            )
        if abs(survey.skew) > MAX_SKEW_SECONDS:
            block("The host's clock differs from the console's.", "Run `timedatectl set-ntp true`.", host.name)
        for name, count in Counter(process.name for process in survey.processes).items():
            if count > 1 and name != DOCKER:
                block(f"{name} runs more than once on the host's network.", "Stop the other one.", host.name)
        running = [unit for unit in (API, CONTROLLER, SCHEDULER) if survey.process(unit)]
        if 0 < len(running) < 3 or (running and not host.record.is_node):
            remedy = "A control-plane node must run the API server, the controller manager and the scheduler."
            block(f"Of the control plane, the host runs only {' and '.join(running)}.", remedy, host.name)
        if host.record.is_node and not survey.process(KUBELET):
            block("No kubelet runs on the host.", "Start it.", host.name)
        if host.record.is_node and found.running(PROXY) and not survey.process(PROXY):
            block("kube-proxy runs on other nodes, and not on this one.", "Start it here too.", host.name)
        if survey.has(TAKEOVER) and not survey["owner"]:
            block("An earlier takeover was left unfinished.", f"Run `sudo sh {TAKEOVER}/rollback.sh`.", host.name)


def _versions(found: Found) -> None:
    for title, units in (("Kubernetes", (API, CONTROLLER, SCHEDULER, KUBELET)), ("etcd", (ETCD,))):
        usual = found.first(units[0]).version
        for unit in units:
            for host, process in found.running(unit):
                if not process.version:
                    found.report.block(f"{unit} does not tell its version.", "Let any user execute it.", host.name)
                elif process.version != usual:
                    message = f"{unit} is at {process.version}, and {title} at {usual}."
                    found.report.block(message, "Finish that upgrade first.", host.name)


def _flags(found: Found) -> None:
    for unit in (ETCD, API, KUBELET):
        for host, process in found.running(unit):
            flags = process.flags
            for flag, allowed in REQUIRED_VALUES.get(unit, {}).items():
                if flags.get(flag, allowed[0]).rstrip("/") not in allowed:
                    found.report.block(f"{unit} has --{flag}={flags[flag]}.", f"Moorage needs {allowed[0]}.", host.name)
            for flag in REFUSED[unit].keys() & flags.keys():
                found.report.block(f"--{flag} of {unit} cannot be kept.", REFUSED[unit][flag], host.name)
    for host, process in found.running(API):
        if "anonymous" in document(process.file("authentication-config")):
            remedy = "Take it out of that file, and use --anonymous-auth."
            found.report.block("`anonymous` in --authentication-config cannot be kept.", remedy, host.name)
        if process.flags.get("advertise-address", host.record.internal_address) != host.record.internal_address:
            remedy = f"Set the kubelet's --node-ip to {process.flags['advertise-address']}."
            found.report.block("The API server and the kubelet announce different addresses.", remedy, host.name)
    for unit in (KUBELET, PROXY):
        for host, process in found.running(unit):
            if "config" in process.flags and not document(process.file("config")):
                found.report.block(f"The settings of {unit} cannot be read.", "Check the file of --config.", host.name)


def _etcd(found: Found) -> None:
    addresses = {host.record.internal_address for host, _ in found.running(ETCD)}
    for host, process in found.running(ETCD):
        wanted = peer_url(host.record.internal_address)
        if process.flags.get("initial-advertise-peer-urls") != wanted:
            remedy = f"Change it to {wanted}, in its flags and with `etcdctl member update`."
            found.report.block("Its etcd has another peer URL than Moorage would give it.", remedy, host.name)
        if not host.survey.has_usual_data_folder:
            remedy = f"Stop it, move the folder or mount its disk at {DATA}, and start it from there."
            found.report.block(f"Its etcd keeps its data in {process.flags.get('data-dir')}.", remedy, host.name)
    for host, process in found.running(API):
        for url in map(urlsplit, process.flags.get("etcd-servers", "").split(",")):
            known = addresses | ({"127.0.0.1", "localhost"} if host.record.etcd else set())
            if url.geturl() not in {f"https://{address}:{CLIENT_PORT}" for address in known}:
                remedy = f"Add that etcd's hosts to the takeover, and name each as https://ADDRESS:{CLIENT_PORT}."
                found.report.block(f"The API server uses the etcd at {url.geturl()}.", remedy, host.name)


def _ranges(found: Found) -> None:
    if not any(process.flags.get("cluster-cidr") for _, process in found.running(CONTROLLER)):
        remedy = "Give the controller managers --cluster-cidr, with the range that your pod network uses."
        found.report.block("The cluster does not say which range its pods have.", remedy)
    for unit, flag in ((CONTROLLER, "cluster-cidr"), (API, "service-cluster-ip-range")):
        ranges = {process.flags.get(flag, "") for _, process in found.running(unit)}
        if len(ranges) > 1:
            found.report.block(f"--{flag} differs between the hosts.", "Make it the same on all.")
        elif ":" in "".join(ranges):
            found.report.block("The cluster uses IPv6.", "Moorage builds only IPv4 clusters. Leave it imported.")


CHECKS = (_nodes, _hosts, _versions, _flags, _etcd, _ranges)
