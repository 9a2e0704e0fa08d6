from typing import Any

from django.db import migrations

DRIVERS = {
    "ssh": ("Your own hosts", "SSH keys for hosts that you already have."),
    "amazonec2": ("Amazon EC2", "Instances in an AWS account, in a VPC that you choose."),
    "hetzner": ("Hetzner Cloud", "Servers in a Hetzner Cloud project, on a private network."),
}


def add_drivers(apps: Any, schema_editor: Any) -> None:
    for name, (display_name, description) in DRIVERS.items():
        defaults = {"display_name": display_name, "description": description, "builtin": True, "phase": "Active"}
        apps.get_model("nodes", "NodeDriver").objects.get_or_create(name=name, defaults=defaults)


def trust_local_hosts(apps: Any, schema_editor: Any) -> None:
    """Only a superuser could have made them."""
    apps.get_model("nodes", "NodeTemplate").objects.filter(superuser_only=True).update(trusted=True)
    apps.get_model("nodes", "Node").objects.filter(template__superuser_only=True).update(trusted=True)


class Migration(migrations.Migration):
    dependencies = [("nodes", "0003_machines_from_anywhere")]
    operations = [
        migrations.RunPython(add_drivers, migrations.RunPython.noop),
        migrations.RunPython(trust_local_hosts, migrations.RunPython.noop),
    ]
