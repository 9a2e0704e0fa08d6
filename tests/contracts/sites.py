from nodes.inventory.models import Group, Host, HostCluster, Location

ADMINISTRATOR_MAY = dict.fromkeys(("locations", "groups", "hostclusters", "hosts"), "change")


def examples(world, name):
    world.admin.create("locations/", name, tags={"region": "north"})
    world.admin.create("groups/", name, location=name)
    world.admin.create("hostclusters/", name, location=name, fqdn="rack.invalid")
    where = {"location": name, "hostClusterName": name}
    world.admin.create("hosts/", name, fqdn="host.invalid", port=45000, sshCredential=name, tags={"a": "b c"}, **where)
    return {model: model.objects.get(name=name) for model in (Location, Group, HostCluster, Host)}
