from typing import Any

from django.db import migrations


def add_driver(apps: Any, schema_editor: Any) -> None:
    """A plug-in that already has this name keeps it."""
    words = {"display_name": "Inventory", "description": "Lends the hosts of your locations, and wipes them after."}
    drivers = apps.get_model("nodes", "NodeDriver").objects
    drivers.get_or_create(name="inventory", defaults={**words, "builtin": True, "phase": "Active"})


class Migration(migrations.Migration):
    dependencies = [("inventory", "0001_initial")]
    operations = [migrations.RunPython(add_driver, migrations.RunPython.noop)]
