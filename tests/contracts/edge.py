from clusters.edge.models import Community, EdgeCluster

ADMINISTRATOR_MAY = {"edgeclusters": "change", "communities": "change"}


def examples(world, name):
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
