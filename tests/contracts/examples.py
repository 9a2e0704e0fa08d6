from clusters.models import AccessGrant, Cluster
from console.core import writes
from console.core.models import Tenant, Token, User
from nodes.models import CloudCredential, Node, NodeDriver, NodePool, NodeTemplate
from tests.support.world import Person, kubeconfig_text, new_key, reconcile_due

EXAMPLE = "example"


def make_examples(world):
    """One object of each kind, by model. A new kind fails the contract until it is added here."""
    world.local_cluster(EXAMPLE, workers=0)
    world.root.create("nodetemplates/", EXAMPLE, driver="local")
    world.root.create(f"clusters/{EXAMPLE}/nodepools/", EXAMPLE, nodeTemplateName="hosts", hostnamePrefix=EXAMPLE)
    reconcile_due(NodePool)
    world.admin.create("clusters/", f"{EXAMPLE}-imported", importedConfig={"kubeconfig": kubeconfig_text()})
    imported = Cluster.objects.get(name=f"{EXAMPLE}-imported")
    world.admin.create("cloudcredentials/", EXAMPLE, driver="ssh", config={"sshKey": new_key()})
    colleague = Person(EXAMPLE, world.tenant, is_administrator=True).user
    return {
        Tenant: writes.save(None, Tenant(name=EXAMPLE)),
        User: colleague,
        Token: writes.save(colleague, Token(tenant=world.tenant, name=EXAMPLE)),
        Cluster: imported,
        AccessGrant: writes.save(None, AccessGrant(cluster=imported, name=EXAMPLE, user=colleague)),
        NodeDriver: NodeDriver.objects.get(name="local"),
        CloudCredential: CloudCredential.objects.get(name=EXAMPLE),
        NodeTemplate: NodeTemplate.objects.get(name=EXAMPLE),
        NodePool: NodePool.objects.get(name=EXAMPLE),
        Node: Node.objects.get(name=f"{EXAMPLE}1"),
    }
