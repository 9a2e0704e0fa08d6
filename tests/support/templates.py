"""A cluster template whose hosts come from the inventory."""

CONTROL = {"nodeTemplateName": "lent", "etcd": True, "controlPlane": True}
SMALL = {
    "cluster": {"rkeConfig": {"renewCertificates": True, "services": {"kubeAPI": {"extraArgs": {"v": "1"}}}}},
    "nodePools": {"control": CONTROL, "web": {"nodeTemplateName": "lent", "quantity": 2}},
    "variables": [
        {"name": "workers", "type": "integer", "path": "nodePools.web.quantity", "minimum": 1, "maximum": 5},
        {"name": "verbosity", "path": "cluster.rkeConfig.services.kubeAPI.extraArgs.v", "choices": ["1", "4"]},
        {"name": "renew", "type": "boolean", "path": "cluster.rkeConfig.renewCertificates"},
    ],
}


def add_template(world, name="small", **spec):
    if world.admin.api("GET", "nodetemplates/lent/").status_code == 404:
        world.admin.create("nodetemplates/", "lent", driver="inventory")
    return world.admin.try_create("clustertemplates/", name, **{**SMALL, **spec})


def use(name="small", **variables):
    return {"name": name, "variables": variables}
