"""A console as a team would have it after a while: a real cluster, projects, pods, and a few things wrong."""

import json

from nodes.drivers.local.hostctl.image import WEB_IMAGE

from . import oci
from .console import CONTROL
from .waiting import eventually
from .world import PASSWORD, new_key

NAMESPACE = "projects/shop/namespaces/storefront/"
ORDERS = 'n=4100; while sleep 0.3; do n=$((n+1)); echo "$(date -u +%T) order $n accepted, $((n % 5 + 1)) items"; done'


def furnish(console, folder):
    """Returns kubectl for the namespace."""
    for name in ("mel", "vic", "olga", "aud"):
        console.create("users/", name, password=PASSWORD)
    _add_a_cluster_from_a_template(console)
    console.create("platforms/", "main", auditors=["aud"], auditorGroups=["security"])
    console.create("cloudcredentials/", "ops", driver="ssh", config={"sshKey": new_key()})
    console.api.post("configmaps/", json={"metadata": {"name": "motd"}, "data": {"text": "Welcome"}})
    hook = {"url": f"{console.url}/healthz", "enabled": False}
    console.create("notificationchannels/", "on-call", type="slack", **hook)
    console.create(
        "identityproviders/", "staff", issuer=console.url, clientID="moorage", allowedGroups=["staff"], enabled=False
    )
    _add_a_site_and_a_mesh(console)
    console.until_nodes_ready("harbour", "control-1", "worker-1", "worker-2")
    console.create("clusters/harbour/snapshots/", "first")
    console.kubectl("harbour")

    def limits(cpu, memory):
        return {"harbour": {"hard": {"cpu": cpu, "memory": memory}}}

    console.create("projects/", "retail", clusters=limits(4, "8Gi"), owners=["olga"])
    people = {"members": ["mel"], "viewers": ["vic"]}
    console.create("projects/", "shop", parentProjectName="retail", clusters=limits(2, "4Gi"), **people)
    console.create("projects/shop/namespaces/", "storefront", hard={"cpu": 1, "memory": "2Gi"})
    console.create("projects/shop/imagenamespaces/", "shop")
    console.until_phase(NAMESPACE, "Available")
    _install_a_chart(console, folder)

    console.create("serviceaccounts/", "deploy", projectName="shop", description="The shop's pipeline")
    console.create("tokens/", "pipeline", serviceAccountName="deploy")
    console.patch(
        "clustertemplates/standard/", cluster={"rkeConfig": {"services": {"scheduler": {"extraArgs": {"v": 2}}}}}
    )
    console.create("fleetupdates/", "verbose-scheduler", templateName="standard")

    mel = console.client("mel")
    request = {"spec": {"hard": {"cpu": 3}, "reason": "The spring sale doubles our orders."}}
    mel.post("projects/shop/quotarequests/", json=request).raise_for_status()
    mel.post(f"{NAMESPACE}certificate/").raise_for_status()
    kubectl = console.proxied(mel, clusterName="harbour")
    for name, replicas, command in (("web", 3, []), ("orders", 1, ["sh", "-c", ORDERS]), ("mailer", 1, ["false"])):
        kubectl("create", "deployment", name, f"--image={WEB_IMAGE}", f"--replicas={replicas}", "--", *command)
    kubectl("create", "cronjob", "report", f"--image={WEB_IMAGE}", "--schedule=0 3 * * *")
    kubectl("expose", "deployment", "web", "--port=80", "--target-port=8080", "--type=NodePort")
    kubectl("create", "ingress", "web", "--rule=shop.example.org/=web:80")
    kubectl("create", "secret", "generic", "database", "--from-literal=password=not a real one")
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    kubectl.create(
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "orders"}, "spec": claim},
        {
            "apiVersion": "networking.k8s.io/v1",
            "kind": "NetworkPolicy",
            "metadata": {"name": "open"},
            "spec": {"ingress": [{}]},
        },
    )
    for name in ("web", "orders"):
        kubectl("rollout", "status", f"deployment/{name}", "--timeout=180s")
    return kubectl


def pod_page(kubectl, app):
    [pod, *_] = kubectl.get("pods", f"--selector=app={app}")["items"]
    return f"/{NAMESPACE}resources/pods/storefront/{pod['metadata']['name']}/"


def _add_a_cluster_from_a_template(console):
    hosts = {"nodeTemplateName": "this-machine"}
    pools = {"control": {**hosts, **CONTROL}, "worker": {**hosts, "quantity": 1}}
    variables = [
        {"name": "workers", "type": "integer", "path": "nodePools.worker.quantity", "minimum": 1, "maximum": 5}
    ]
    console.create("clustertemplates/", "standard", cluster={"rkeConfig": {}}, nodePools=pools, variables=variables)
    template = {"name": "standard", "variables": {"workers": 2}}
    console.create("clusters/", "harbour", template=template, description="Production", viewers=["olga"])


def _add_a_site_and_a_mesh(console):
    console.create("locations/", "north")
    console.create("groups/", "shops", location="north")
    console.create("hostclusters/", "rack-1", location="north")
    console.create("hosts/", "r1-01", location="north", hostClusterName="rack-1", fqdn="127.0.0.1")
    console.create("edgeclusters/", "inland", cidrs=["10.101.0.0/16"])
    console.create("communities/", "connectors", members=["inland.connector"])


def _install_a_chart(console, folder):
    console.create("projects/shop/chartgroups/", "stock")
    path = console.until_phase("projects/shop/chartgroups/stock/", "Available")["status"]["path"]
    authority, token = console.api.get(f"{console.url}/ca.crt").text, console.api.headers["Authorization"].split()[1]
    machine = oci.Workstation(folder, authority, path.partition("/")[0], token)
    objects = json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "prices"}})
    oci.output(machine.helm("push", machine.package("prices", "1.2.0", objects), f"oci://{path}"))
    console.create(
        "projects/shop/apps/", "prices", namespace="storefront", chartGroup="stock", chart="prices", version="1.2.0"
    )
    eventually(lambda: console.get("projects/shop/apps/prices/")["status"]["phase"] == "Ready")
