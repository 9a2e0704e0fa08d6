"""One example of each kind, which the contract tests visit."""

from clusters.edge.models import Community, EdgeCluster
from clusters.models import AccessGrant, Cluster, ClusterTemplate, KubectlToken
from console.core.models import IdentityProvider, Tenant, Token, User
from console.core.resource import status, writes
from console.core.values.conditions import Condition
from console.site.models import NotificationChannel
from nodes.inventory.models import Group, Host, HostCluster, Location
from nodes.models import (
    AddOn,
    CloudCredential,
    ClusterCheck,
    EtcdCluster,
    FleetUpdate,
    KubernetesRelease,
    Node,
    NodeDriver,
    NodePool,
    NodeTemplate,
    Operation,
    ReleaseSource,
    Snapshot,
    Takeover,
)
from tenancy.models import (
    App,
    ChartGroup,
    ConfigMap,
    ImageNamespace,
    Namespace,
    NamespaceGrant,
    NsEmigration,
    Platform,
    Project,
    QuotaRequest,
    ServiceAccount,
)
from tests.support.world import Person, kubeconfig_text, new_key, reconcile_due

EXAMPLE = "example"


def make_examples(world, driver="local"):
    """One object of each kind, by model. A new kind fails the contract until it is added here."""
    world.root.create("nodetemplates/", "hosts", driver=driver)
    world.local_cluster(EXAMPLE, workers=0)
    world.root.create("nodetemplates/", EXAMPLE, driver=driver)
    world.root.create(f"clusters/{EXAMPLE}/nodepools/", EXAMPLE, nodeTemplateName="hosts", hostnamePrefix=EXAMPLE)
    reconcile_due(NodePool)
    world.admin.create("clusters/", f"{EXAMPLE}-imported", importedConfig={"kubeconfig": kubeconfig_text()})
    imported = Cluster.objects.get(name=f"{EXAMPLE}-imported")
    Takeover.objects.create(cluster=imported)
    world.admin.create("cloudcredentials/", EXAMPLE, driver="ssh", config={"sshKey": new_key()})
    world.root.create(f"clusters/{EXAMPLE}/snapshots/", EXAMPLE)
    world.root.create(f"clusters/{EXAMPLE}/checks/", EXAMPLE)
    world.root.create(f"clusters/{EXAMPLE}/operations/", EXAMPLE, action="RotateKeys", keys=["encryption"])
    world.root.create("releasesources/", EXAMPLE, location="/srv/mirror")
    world.root.create(
        "kubernetesreleases/", EXAMPLE, version="1.99.1", endOfLife="2099-01-31", components={"runc": "1.9.0"}
    )
    world.root.create(f"clusters/{EXAMPLE}/addons/", EXAMPLE, preset="ingress", values="a: 1\n", secretValues="b: 2")
    world.root.create(
        "identityproviders/",
        EXAMPLE,
        issuer="https://sso.invalid",
        clientID="id",
        clientSecret="s",
        allowedGroups=["staff, all"],
    )
    world.admin.create("notificationchannels/", EXAMPLE, type="slack", url="https://chat.invalid/hook")
    colleague = Person(EXAMPLE, world.tenant, is_administrator=True).user
    return {
        Tenant: writes.save(None, Tenant(name=EXAMPLE)),
        User: colleague,
        IdentityProvider: IdentityProvider.objects.get(name=EXAMPLE),
        Token: writes.save(colleague, Token(tenant=world.tenant, name=EXAMPLE)),
        Cluster: imported,
        AccessGrant: writes.save(None, AccessGrant(cluster=imported, name=EXAMPLE, user=colleague)),
        KubectlToken: writes.save(
            colleague, KubectlToken(tenant=world.tenant, name=EXAMPLE, cluster_name=imported.name)
        ),
        NodeDriver: NodeDriver.objects.get(name="local"),
        CloudCredential: CloudCredential.objects.get(name=EXAMPLE),
        NodeTemplate: NodeTemplate.objects.get(name=EXAMPLE),
        EtcdCluster: EtcdCluster.objects.get(name=EXAMPLE),
        Snapshot: Snapshot.objects.get(name=EXAMPLE),
        AddOn: AddOn.objects.get(name=EXAMPLE),
        **{
            model: model.objects.get(name=EXAMPLE)
            for model in (ClusterCheck, Operation, ReleaseSource, KubernetesRelease)
        },
        NodePool: NodePool.objects.get(name=EXAMPLE),
        Node: Node.objects.get(name=f"{EXAMPLE}1"),
        NotificationChannel: NotificationChannel.objects.get(name=EXAMPLE),
        **_of_fleets(world),
        **_of_tenancy(world, imported, colleague),
        **_of_inventory(world, EXAMPLE),
        **_of_edge_networks(world, EXAMPLE),
    }


def _of_fleets(world):
    world.admin.create("nodetemplates/", "lent", driver="inventory")
    world.admin.create(
        "clustertemplates/",
        EXAMPLE,
        cluster={"rkeConfig": {"networkPlugin": "none"}},
        nodePools={
            "all": {"nodeTemplateName": "lent", "etcd": True, "controlPlane": True, "worker": True, "quantity": 1}
        },
        addOns={"metallb": {"preset": "metallb", "values": "a: 1\n"}},
        variables=[{"name": "nodes", "type": "integer", "path": "nodePools.all.quantity", "choices": ["1", "3"]}],
    )
    world.admin.create("fleetupdates/", EXAMPLE, clusterSelector="env=prod", patch=True)
    return {model: model.objects.get(name=EXAMPLE) for model in (ClusterTemplate, FleetUpdate)}


def _of_tenancy(world, cluster, colleague):
    project, limits = f"projects/{EXAMPLE}/", {cluster.name: {"hard": {"cpu": 4, "memory": "4Gi"}}}
    for name in (EXAMPLE, "elsewhere"):
        world.admin.create("projects/", name, clusters=limits, members=[colleague.name])
    for name in (EXAMPLE, "leaving"):
        world.admin.create(f"{project}namespaces/", name, hard={"cpu": "500m", "memory": "1Gi"})
    status.write(Namespace.objects.get(name="leaving"), Condition("Ready", True))
    world.admin.create(f"{project}nsemigrations/", EXAMPLE, namespace="leaving", destination="elsewhere")
    for route in (f"{project}imagenamespaces/", f"{project}chartgroups/", "platforms/"):
        world.admin.create(route, EXAMPLE)
    chart = {"chartGroup": EXAMPLE, "chart": "web", "version": "1.0.0", "values": "a: 1\n", "secretValues": "b: 2"}
    world.admin.create(f"{project}apps/", EXAMPLE, namespace=EXAMPLE, **chart)
    entries = {"data": {"a.conf": "\n one\r\ntwo\n"}, "binaryData": {"b": "/wA="}}
    world.admin.api("POST", "configmaps/", {"metadata": {"name": EXAMPLE}, **entries})
    record = Namespace.objects.get(name=EXAMPLE)
    writes.save(None, NamespaceGrant(project=record.project, name=EXAMPLE, namespace=record, user=colleague))
    models = (Project, Namespace, NamespaceGrant, NsEmigration, ImageNamespace, ChartGroup, App, Platform, ConfigMap)
    world.admin.create(f"{project}quotarequests/", EXAMPLE, hard={"cpu": 8}, reason="A launch")
    world.admin.create("serviceaccounts/", EXAMPLE, projectName=EXAMPLE)
    models += (QuotaRequest, ServiceAccount)
    return {model: model.objects.get(name=EXAMPLE) for model in models}


def _of_inventory(world, name):
    world.admin.create("locations/", name, tags={"region": "north"})
    world.admin.create("groups/", name, location=name)
    world.admin.create("hostclusters/", name, location=name, fqdn="rack.invalid")
    where = {"location": name, "hostClusterName": name}
    world.admin.create("hosts/", name, fqdn="host.invalid", port=45000, sshCredential=name, tags={"a": "b c"}, **where)
    return {model: model.objects.get(name=name) for model in (Location, Group, HostCluster, Host)}


def _of_edge_networks(world, name):
    connector = {
        "name": f"{name}.connector",
        "id": f"C=CN, O=example.org, CN={name}.connector",
        "publicAddresses": ["192.0.2.1", "vpn.example.org"],
        "subnets": ["10.100.0.0/16", "10.101.0.0/16"],
        "nodeSubnets": ["192.168.7.1"],
        "port": 4500,
    }
    world.admin.create("edgeclusters/", name, cidrs=connector["subnets"], endpoints=[connector], token="t" * 20)
    world.admin.create("communities/", name, members=["later.connector", connector["name"]])
    return {model: model.objects.get(name=name) for model in (EdgeCluster, Community)}
