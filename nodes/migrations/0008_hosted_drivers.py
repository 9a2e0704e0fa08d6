from typing import Any

from django.db import migrations

# Not google and azure, which are the names of those clouds' docker-machine plug-ins.
DRIVERS = {
    "gke": ("Google Cloud", "Service account keys for GKE clusters."),
    "aks": ("Microsoft Azure", "Service principals for AKS clusters."),
}


def add_drivers(apps: Any, schema_editor: Any) -> None:
    """A plug-in that already has one of these names keeps it."""
    for name, (display_name, description) in DRIVERS.items():
        defaults = {"display_name": display_name, "description": description, "builtin": True, "phase": "Active"}
        apps.get_model("nodes", "NodeDriver").objects.get_or_create(name=name, defaults=defaults)


class Migration(migrations.Migration):
    dependencies = [("nodes", "0007_snapshots_and_add_ons")]
    operations = [migrations.RunPython(add_drivers, migrations.RunPython.noop)]
