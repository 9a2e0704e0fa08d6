from typing import Any

from django.db import migrations


def add_local_driver(apps: Any, schema_editor: Any) -> None:
    defaults = {
        "display_name": "Local hosts",
        "description": "Real systemd and sshd hosts, as containers on the console's own machine.",
        "builtin": True,
        "phase": "Active",
    }
    apps.get_model("nodes", "NodeDriver").objects.get_or_create(name="local", defaults=defaults)


class Migration(migrations.Migration):
    dependencies = [("nodes", "0001_initial")]
    operations = [migrations.RunPython(add_local_driver)]
